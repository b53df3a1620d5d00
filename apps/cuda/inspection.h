// A launch under `--coverage`, `--trace` and `--dump`.
#pragma once

#include "sim/inspect/instruments.h"

namespace tcsim::cuda {

/// Launches through `launcher`, and gathers what the settings' Inspection asks for.
sim::LaunchResult inspect_launch(sim::Session& session, const sim::Dispatch& dispatch,
                                 const RunOptions& options,
                                 const sim::Instruments::Launcher& launcher);

}  // namespace tcsim::cuda
