// Findings that explain why a cluster cannot go on.
#pragma once

#include "sim/machine/cluster.h"

namespace tcsim::sim {

/// A finding that says where every warp is, and what it waits for.
Finding deadlock(const Cluster& cluster, RuleId rule, std::string message = "",
                 std::string help = "");

/// The finding for a cluster in which nothing can move. It picks the wait that is most likely the
/// cause: for registers, for missing lanes, or for an mbarrier.
Finding explain_standstill(const Cluster& cluster);

}  // namespace tcsim::sim
