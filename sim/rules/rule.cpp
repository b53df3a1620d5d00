#include "sim/rules/rule.h"

#include <stdexcept>

#include "base/base.h"
#include "sim/rules/rule_id.h"
#include "sim/rules/table.h"

namespace tcsim::sim {
namespace {

const Rule& existing_rule(std::string_view id) {
  const Rule* rule = find_rule(id);
  if (rule == nullptr) throw std::logic_error(fmt::format("the table has no rule '{}'", id));
  return *rule;
}

}  // namespace

std::string_view name(Level level) {
  return level == Level::error ? "error" : level == Level::warning ? "warning" : "note";
}

std::span<const Rule> all_rules() { return table::kRules; }

const Rule* find_rule(std::string_view id) {
  const auto* found = std::ranges::find(table::kRules, id, &Rule::id);
  return found == std::end(table::kRules) ? nullptr : found;
}

const Rule& rule_of(const Finding& finding) { return existing_rule(finding.rule); }

RuleId::RuleId(const char* id) : rule_(&existing_rule(id)) {}

Finding make_finding(RuleId rule, std::string message, std::vector<Site> sites, std::string help) {
  return {rule->kind,
          rule->level == Level::error ? Severity::error : Severity::warning,
          message.empty() ? std::string(rule->summary) : std::move(message),
          help.empty() ? std::string(rule->help) : std::move(help),
          std::move(sites),
          std::string(rule->id)};
}

}  // namespace tcsim::sim
