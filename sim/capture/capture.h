// Turns a launch in a running program into one that stands alone: its pointers become references
// to buffers, and the buffers get types, shapes and names. All of that comes from running it.
#pragma once

#include "sim/capture/pointer_tracker.h"
#include "sim/session/session.h"

namespace tcsim::sim {

struct CaptureRequest {
  Session& session;
  const Dispatch& dispatch;
  /// Given for memory that is a card's. Its allocations may be pools, of which only the arrays that
  /// the launch uses are kept.
  InitialBytes initial{};
  std::vector<std::string> parameter_names{};  ///< Where the PTX does not lead to them.
};

struct Capture {
  Launch launch;
  std::vector<u64> addresses;  ///< Where each of its buffers is in the program.
  std::vector<bool> written;   ///< Whether the run stored to each.
  LaunchResult result;
};

/// Launches the kernel in its session, which keeps the results.
Capture run_and_capture(const CaptureRequest& request, const RunOptions& options);

}  // namespace tcsim::sim
