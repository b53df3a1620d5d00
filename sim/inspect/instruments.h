// What `--coverage` and `--trace` gather from the runs whose results a program gets.
#pragma once

#include "sim/inspect/coverage.h"
#include "sim/inspect/trace.h"
#include "sim/session/session.h"

namespace tcsim::sim {

struct Instruments {
  /// Launches a dispatch in its session, with listeners.
  using Launcher = std::function<LaunchResult(const Dispatch&, const ListenerFactory&)>;

  /// Launches through `launcher`, and adds the launch to the coverage and the trace. `ptx_file` is
  /// as for CoverageCounter::coverage.
  LaunchResult launch(Session& session, const Dispatch& dispatch, const Launcher& launcher,
                      const std::string& ptx_file = "");

  std::optional<Coverage> coverage;  ///< Set it to have it gathered.
  std::optional<Trace> trace;
};

}  // namespace tcsim::sim
