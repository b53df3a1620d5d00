// How code names a rule, and makes a finding from it.
#pragma once

#include "sim/rules/rule.h"

namespace tcsim::sim {

/// A row of the table, named by a string literal. To choose at run time, write
/// `condition ? RuleId("a") : RuleId("b")`.
class RuleId {
 public:
  RuleId(const char* id);  // NOLINT(*-explicit-*): call sites pass the literal

  const Rule& operator*() const { return *rule_; }
  const Rule* operator->() const { return rule_; }

 private:
  const Rule* rule_;
};

/// An empty `message` stands for the rule's summary, and an empty `help` for the rule's help.
Finding make_finding(RuleId rule, std::string message, std::vector<Site> sites = {},
                     std::string help = "");

/// An entry of Report::unchecked: what was left out, and the id of the note that says so.
inline std::string make_note(RuleId rule, const std::string& text) {
  return text + " [" + std::string(rule->id) + "]";
}

/// Whether a finding was made from `rule`.
inline bool breaks(const Finding& finding, RuleId rule) { return finding.rule == rule->id; }

}  // namespace tcsim::sim
