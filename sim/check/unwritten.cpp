#include "sim/check/unwritten.h"

#include "sim/check/wording.h"
#include "sim/rules/rule_id.h"

namespace tcsim::sim {

std::optional<std::byte> UnwrittenReads::note(const Actor& actor, u64 address) {
  if (noted_.insert(actor.op).second) {
    cluster_.unwritten_reads.push_back(make_finding(
        "uninitialized/never-written",
        fmt::format("a result depends on {} that was never written", describe_memory(address)),
        {site_of(actor, "first at " + describe_bytes(*actor.warp, address, 1))}));
  }
  if (!poison_.lines.contains(actor.instruction().line)) return std::nullopt;
  return poison_.byte;
}

void confirm_unwritten_reads(Outcome& outcome,
                             const std::function<bool(const Poison&)>& changes_result) {
  const std::map<int, Finding>& reads = outcome.unwritten_reads;
  const auto is_error = [](const Finding& finding) { return finding.severity == Severity::error; };
  if (reads.empty() || std::any_of(outcome.findings.begin(), outcome.findings.end(), is_error))
    return;
  // A NaN or -1 in every format, and then a large number, for what a NaN loses to.
  for (const std::byte byte : {std::byte{0xff}, std::byte{0x7b}}) {
    Poison poison{{}, byte};
    for (const auto& [line, read] : reads) poison.lines.insert(line);
    if (!changes_result(poison)) continue;
    if (changes_result({})) return;  // It is not deterministic, so nothing follows.
    while (poison.lines.size() > 1) {
      const auto middle = std::next(poison.lines.begin(), std::ssize(poison.lines) / 2);
      const Poison first_half{{poison.lines.begin(), middle}, byte};
      poison = changes_result(first_half) ? first_half : Poison{{middle, poison.lines.end()}, byte};
    }
    outcome.findings.insert(outcome.findings.begin(), reads.at(*poison.lines.begin()));
    return;
  }
}

}  // namespace tcsim::sim
