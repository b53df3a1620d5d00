#include "sim/debug/debugged_launch.h"

namespace tcsim::sim {

DebuggedLaunch::DebuggedLaunch(const Launch& launch, const RunOptions& options, const Judge& judge)
    : observed(launch, options) {
  RunResult result = tcsim::run(launch, options);
  report = std::move(result.report);
  printed = std::move(result.printed);
  std::vector<Finding> judged;
  for (Finding& finding : std::exchange(report.findings, {})) {
    if (options.check && !report.finished &&
        one_of(finding.kind, {FindingKind::divergence, FindingKind::deadlock}))
      playback.tracking.emplace();
    if (const std::optional<Severity> severity = judge(finding, kernel()))
      judged.emplace_back(std::move(finding)).severity = *severity;
  }
  findings = time_findings(observed, playback, judged);
  for (const ir::Function& function : observed.program().functions) {
    for (const ir::Instruction& instruction : function.instructions) {
      for (const ir::Operand& operand : instruction.operands) {
        for (int word = 0; operand.is_register() && word < operand.words(); ++word)
          register_names_.try_emplace(operand.slot + word, operand.name);
      }
    }
  }
}

std::string_view DebuggedLaunch::register_name(u64 slot) const {
  return register_names_.contains(slot) ? register_names_.at(slot) : "a register";
}

std::string DebuggedLaunch::describe(const Place& place) const {
  return observed.describe(place, place.in_register ? register_name(place.at) : "");
}

const DebugInfo& DebuggedLaunch::debug_info() {
  return debug_info_ ? *debug_info_ : debug_info_.emplace(observed.module().text);
}

}  // namespace tcsim::sim
