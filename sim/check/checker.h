// The listeners that look for faults which a GPU lets pass. docs/checks.md has their rules.
#pragma once

#include <set>

#include "sim/machine/events.h"

namespace tcsim::sim {

/// What the instructions on some lines find where nothing was written.
struct Poison {
  std::set<int> lines;
  std::byte byte{};
};

/// Everything within one cluster. `poison` must outlive it.
std::unique_ptr<Listener> make_cluster_checker(Cluster& cluster, const Poison& poison);

/// Races in global memory between clusters. Its listeners must all run on one host thread.
ListenerFactory make_grid_checker();

/// Prints each event of the mbarrier at a shared address, as if the kernel had.
std::unique_ptr<Listener> make_timeline(Cluster& cluster, u32 address);

/// One listener that tells all of these, or null if there is none.
std::unique_ptr<Listener> join(std::vector<std::unique_ptr<Listener>> listeners);

}  // namespace tcsim::sim
