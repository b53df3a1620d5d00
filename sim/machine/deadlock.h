// Saying why a cluster cannot go on.
#pragma once

#include "sim/machine/cluster.h"

namespace tcsim::sim {

/// A finding that says where every warp is, and what it waits for.
Finding deadlock(const Cluster& cluster, std::string message, std::string help);

/// For a cluster in which nothing can move: part of a warp is missing, or else it is a deadlock.
Finding explain_standstill(const Cluster& cluster);

}  // namespace tcsim::sim
