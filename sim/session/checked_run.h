// Runs a launch as often as its checks need.
#pragma once

#include "sim/session/replay.h"
#include "sim/session/undefined_results.h"

namespace tcsim::sim {

struct CheckedRun {
  Outcome outcome;
  std::shared_ptr<LaunchState> checks;  ///< Of the run that gave the findings.
  /// If the first finding is an undefined read that only changes the values of some stored bytes,
  /// those bytes.
  std::optional<AllocatedBytes> undefined_results{};
};

/// Adds to the help of a finding that it may be the result of an earlier error.
void mark_as_consequence(Finding& finding, const Finding& cause);

/// Replays the launch with finer tracking until every race is decided; with other values, to see
/// which doubtful reads matter; and in another order, if locks or tickets ordered its threads. The
/// `listeners` hear one whole run, and memory is left with the results of that run.
/// `harmful_races` has the races that earlier launches proved to matter, and gains this one's.
CheckedRun run_checked(Replay& replay, const ListenerFactory& listeners,
                       std::set<std::string>& harmful_races);

}  // namespace tcsim::sim
