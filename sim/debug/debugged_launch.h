// A launch that is loaded for debugging: its report, and its replay.
#pragma once

#include "sim/debug/dwarf.h"
#include "sim/debug/finding_times.h"

namespace tcsim::sim {

/// Applies a policy: returns the finding's severity, or nothing if the finding is allowed.
using Judge = std::function<std::optional<Severity>(const Finding&, std::string_view kernel)>;

class DebuggedLaunch {
 public:
  /// Runs the launch once, with the checks that the options ask for.
  DebuggedLaunch(const Launch& launch, const RunOptions& options, const Judge& judge);

  std::string_view kernel() const { return observed.program().kernel().source->name; }
  /// "%r5 of lane 3, bit 16", "shared 0x400" or "a[3,5]".
  std::string describe(const Place& place) const;
  std::string_view register_name(u64 slot) const;
  /// Read on first use.
  const DebugInfo& debug_info();

  ObservedLaunch observed;
  Playback playback{observed};
  Report report;                       ///< Its findings are in `findings`.
  std::string printed;                 ///< By the kernel's printf.
  std::vector<TimedFinding> findings;  ///< In the order of time.

 private:
  std::unordered_map<u64, std::string_view> register_names_;  ///< By slot.
  std::optional<DebugInfo> debug_info_;
};

}  // namespace tcsim::sim
