// Saves a program's launches as launch folders.
#pragma once

#include "apps/cuda/module.h"
#include "sim/capture/capture.h"

namespace tcsim::cuda {

/// Runs a launch and saves it, if the settings ask for this one. Otherwise it does neither.
std::optional<sim::LaunchResult> run_and_save(sim::Session& session, Kernel& kernel,
                                              const sim::Dispatch& dispatch,
                                              const RunOptions& options,
                                              const sim::ListenerFactory& listeners);

}  // namespace tcsim::cuda
