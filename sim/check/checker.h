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

/// Tiles that TMA writes in one layout and an MMA reads in another.
std::unique_ptr<Listener> make_layout_checker(Cluster& cluster);

/// Those of the above that the options ask for, and the extra ones.
ListenerFactory listeners_for(const RunOptions& options, const Poison& poison,
                              std::vector<ListenerFactory> extra = {});

}  // namespace tcsim::sim
