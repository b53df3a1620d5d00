#pragma once

#include "sim/machine/warp.h"

namespace tcsim::sim {

/// Whether a collective op can run by its handler, with no wait: it has one, and `lanes` and every
/// lane's member mask are the whole warp.
bool is_for_whole_warp(const Warp& warp, const Op& op, LaneMask lanes);

/// Handles the arrival of `lanes` at a collective op, such as a shfl.sync. The op runs for each
/// member mask whose lanes have all arrived. The remaining lanes wait at the op.
void arrive_at_collective(Warp& warp, const Op& op, LaneMask lanes);

}  // namespace tcsim::sim
