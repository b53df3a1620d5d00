// The listeners that look for faults which a GPU lets pass. README.md says how the parts fit
// together.
//
#pragma once

#include "sim/machine/events.h"

namespace tcsim::sim {

class LaunchState;

/// All the checks of one cluster.
std::unique_ptr<Listener> make_cluster_checker(Cluster& cluster, LaunchState& launch);

/// Adds each event of the mbarrier at a shared address to the cluster's printf output.
std::unique_ptr<Listener> make_timeline(Cluster& cluster, u32 address);

}  // namespace tcsim::sim
