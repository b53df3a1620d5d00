// Turns a launch in a running program into one that stands alone: its pointers become references
// to buffers, and the buffers get types, shapes and names. All of that is learnt by running the
// launch.
#pragma once

#include "sim/capture/pointer_tracker.h"
#include "sim/session/session.h"

namespace tcsim::sim {

struct CaptureRequest {
  Session& session;
  const Dispatch& dispatch;
  /// Set if the memory mirrors a card's. Its allocations may then be pools, of which only the
  /// arrays that the launch uses are kept.
  InitialBytes initial{};
  /// If empty, the names are taken from the PTX or its source file.
  std::vector<std::string> parameter_names{};
  ListenerFactory listeners{};  ///< They hear the run too.
};

struct Capture {
  Launch launch;
  std::vector<u64> addresses;  ///< Each buffer's address in the running program.
  std::vector<bool> written;   ///< Whether the run stored to each buffer.
  LaunchResult result;
};

/// Launches the kernel in its session, which keeps the results.
Capture run_and_capture(const CaptureRequest& request, const RunOptions& options);

}  // namespace tcsim::sim
