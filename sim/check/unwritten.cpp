#include "sim/check/unwritten.h"

namespace tcsim::sim {

void confirm_suspicions(Outcome& outcome,
                        const std::function<bool(const Poison&)>& changes_result) {
  const std::map<int, Finding>& suspicions = outcome.suspicions;
  const auto is_error = [](const Finding& finding) { return finding.severity == Severity::error; };
  if (suspicions.empty() || std::any_of(outcome.findings.begin(), outcome.findings.end(), is_error))
    return;
  // A NaN or -1 in every format, and then a large number, for what a NaN loses to.
  for (const std::byte byte : {std::byte{0xff}, std::byte{0x7b}}) {
    Poison poison{{}, byte};
    for (const auto& [line, suspicion] : suspicions) poison.lines.insert(line);
    if (!changes_result(poison)) continue;
    if (changes_result({})) return;  // It is not deterministic, so nothing follows.
    while (poison.lines.size() > 1) {
      const auto middle = std::next(poison.lines.begin(), std::ssize(poison.lines) / 2);
      const Poison first_half{{poison.lines.begin(), middle}, byte};
      poison = changes_result(first_half) ? first_half : Poison{{middle, poison.lines.end()}, byte};
    }
    outcome.findings.insert(outcome.findings.begin(), suspicions.at(*poison.lines.begin()));
    return;
  }
}

}  // namespace tcsim::sim
