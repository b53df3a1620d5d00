// The listeners that look for faults which a GPU lets pass. docs/checks.md has their rules.
//
// happens_before.h, async_order.h and flags.h follow what orders threads. shadow.h remembers
// accesses, access_order.h compares two of them, and race_detector.h puts those together. The
// checkers of on-chip and global memory feed it, less repeated_accesses.h; the others each watch
// one protocol.
#pragma once

#include "sim/machine/events.h"

namespace tcsim::sim {

class LaunchState;

/// All the checks of one cluster.
std::unique_ptr<Listener> make_cluster_checker(Cluster& cluster, LaunchState& launch);

/// Prints each event of the mbarrier at a shared address, as if the kernel had.
std::unique_ptr<Listener> make_timeline(Cluster& cluster, u32 address);

}  // namespace tcsim::sim
