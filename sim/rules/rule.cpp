#include "sim/rules/rule.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <stdexcept>

#include "base/edit_distance.h"
#include "sim/rules/rule_id.h"
#include "sim/rules/table.h"

namespace tcsim::sim {
namespace {

const Rule& existing_rule(std::string_view id) {
  const Rule* rule = find_rule(id);
  if (rule == nullptr) throw std::logic_error(fmt::format("the table has no rule '{}'", id));
  return *rule;
}

/// Compares the part after the kind too, since users often leave the kind out or get it wrong.
std::vector<std::string_view> nearest_ids(std::string_view text) {
  constexpr std::size_t kSuggestions = 3;
  const auto short_name = [](std::string_view id) { return id.substr(id.find('/') + 1); };
  std::vector<std::pair<std::size_t, std::string_view>> ranked;
  for (const Rule& rule : table::kRules) {
    const bool has_text = rule.id.find(short_name(text)) != std::string_view::npos;
    ranked.emplace_back(has_text ? 0 : edit_distance(short_name(text), short_name(rule.id)),
                        rule.id);
  }
  std::ranges::sort(ranked);
  std::vector<std::string_view> ids;
  for (const auto& [distance, id] : std::span(ranked).first(kSuggestions)) ids.push_back(id);
  return ids;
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

std::vector<const Rule*> rules_matching(const std::string& pattern) {
  std::vector<const Rule*> found;
  for (const Rule& rule : table::kRules) {
    const std::string id(rule.id);
    if (id.starts_with(pattern + '/') || fnmatch(pattern.c_str(), id.c_str(), 0) == 0)
      found.push_back(&rule);
  }
  if (found.empty())
    bad_input("there is no rule '{}'; the nearest are {}", pattern,
              fmt::join(nearest_ids(pattern), ", "));
  return found;
}

const Rule& rule_of(const Finding& finding) { return existing_rule(finding.rule); }

const Finding* fault_among(const std::vector<Finding>& findings) {
  return !findings.empty() && rule_of(findings.back()).stops_launch() ? &findings.back() : nullptr;
}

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

namespace tcsim {

std::string_view name(FindingKind kind) {
  constexpr std::array<std::string_view, 11> kNames{
      "race",     "deadlock", "out-of-bounds", "misaligned", "uninitialized", "divergence",
      "protocol", "leak",     "layout",        "trap",       "compiler"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string_view name(Severity severity) {
  return severity == Severity::error ? "error" : "warning";
}

}  // namespace tcsim
