#include "apps/render/findings.h"

#include <map>

#include "sim/rules/finding_set.h"

namespace tcsim::render {

void apply_warning_policy(std::string_view policy, Report& report) {
  if (policy == "off")
    std::erase_if(report.findings,
                  [](const Finding& finding) { return finding.severity == Severity::warning; });
  for (Finding& finding : report.findings) {
    if (policy == "error") finding.severity = Severity::error;
  }
}

std::string to_text(const std::vector<Finding>& findings, std::string_view policy) {
  // Without line info, each instruction of an unrolled loop is a finding of its own.
  constexpr int kMostOfOnePattern = 4;
  std::string text;
  std::map<std::string, int> seen;
  std::map<std::string_view, int> left_out;
  for (const Finding& finding : findings) {
    const int count = ++seen[sim::pattern_of(finding)];
    if (finding.severity == Severity::error || finding.kind == FindingKind::layout ||
        policy == "full" || finding.sites.empty()) {
      if (count <= kMostOfOnePattern) {
        text += tcsim::to_text(finding);
      } else {
        ++left_out[finding.rule];
      }
    } else if (count == 1) {
      const Site& site = finding.sites[0];
      text +=
          fmt::format("warning[{}]: {} ({}{}ptx {}) [{}]\n", name(finding.kind), finding.message,
                      site.source, site.source.empty() ? "" : ", ", site.ptx_line, finding.rule);
    }
  }
  for (const auto& [rule, count] : left_out)
    text += fmt::format("and {} more of {}, which --report lists\n", count, rule);
  return text;
}

}  // namespace tcsim::render
