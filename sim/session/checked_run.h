// Runs a launch as often as its checks need.
#pragma once

#include "sim/session/replay.h"

namespace tcsim::sim {

struct CheckedRun {
  Outcome outcome;
  std::shared_ptr<LaunchState> checks;  ///< Of the run that gave the findings.
};

/// Replays the launch with finer tracking until every race is decided, and then with poison if it
/// read memory that was never written. The `listeners` hear one whole run. Memory is left with the
/// results of that run.
CheckedRun run_checked(Replay& replay, const ListenerFactory& listeners);

}  // namespace tcsim::sim
