// `tcsim rules`: the table of rules as a list, an explanation, JSON or the reference page.
#include "apps/cli/commands.h"
#include "base/json.h"
#include "base/terminal.h"
#include "sim/rules/rule.h"

namespace tcsim::cli {
namespace {

using sim::Rule;

constexpr std::string_view kPageOpening = R"(# Rules

<!-- Made from sim/rules/table.h by `tcsim rules --markdown`. -->

Each finding names its rule. `tcsim rules` lists them, and `tcsim rules ID` explains one.

An **error** can give a wrong result, a hang or a fault on a card. A **warning** breaks the letter of
the ISA in a way that cards tolerate. A **note** says that something was not checked. A rule with a
CUDA status stops the launch, and the program gets that status. [Checks](checks.md) says how tcsim decides.
)";

std::string severity_of(const Rule& rule) {
  return rule.stops_launch()
             ? fmt::format("{}, CUDA status {}", name(rule.level), static_cast<int>(rule.status))
             : std::string(name(rule.level));
}

void print_json(const std::vector<const Rule*>& rules, bool is_one) {
  auto all = nlohmann::ordered_json::array();
  for (const Rule* rule : rules) {
    all.push_back({{"id", rule->id},
                   {"kind", name(rule->kind)},
                   {"severity", name(rule->level)},
                   {"cuda_status", static_cast<int>(rule->status)},
                   {"source", rule->source},
                   {"summary", rule->summary},
                   {"details", rule->details},
                   {"help", rule->help}});
  }
  io::print("{}", io::to_text(is_one ? all[0] : all));
}

void print_page(const std::vector<const Rule*>& rules) {
  io::print("{}", kPageOpening);
  std::string_view section;
  for (const Rule* rule : rules) {
    const std::string_view own = rule->level == sim::Level::note ? "Notes" : name(rule->kind);
    if (std::exchange(section, own) != own) io::print("\n## {}\n", section);
    io::print("\n### `{}`\n\n**{}**: {}. {}\n\n", rule->id, severity_of(*rule), rule->summary,
              rule->details);
    if (!rule->help.empty()) io::print("- Help: {}\n", rule->help);
    io::print("- Source: {}\n", rule->source);
  }
}

}  // namespace

int rules(const RulesFlags& flags) {
  const std::vector<const Rule*> rules = sim::rules_matching(flags.pattern);
  const Rule* one = sim::find_rule(flags.pattern);
  if (flags.json) {
    print_json(rules, one != nullptr);
  } else if (flags.markdown) {
    print_page(rules);
  } else if (one != nullptr) {
    io::print("{} ({}): {}\n\n{}\n\n", one->id, severity_of(*one), one->summary, one->details);
    if (!one->help.empty()) io::print("help: {}\n", one->help);
    io::print("source: {}\n", one->source);
  } else {
    for (const Rule* rule : rules)
      io::print("{:<39} {:<7} {}\n", rule->id, name(rule->level), rule->summary);
  }
  return kDone;
}

}  // namespace tcsim::cli
