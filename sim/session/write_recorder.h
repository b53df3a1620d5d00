// What must be known of a launch whose checks are skipped, so that other work can still be checked.
#pragma once

#include <set>

#include "sim/machine/grid.h"

namespace tcsim::sim {

/// Whether a kernel can order other work, or wait for it, through memory. Only the checks can
/// follow that, so without them correct programs would seem to race.
bool can_use_flags(const Program& program);

/// Records which bytes of global memory a run writes, and which allocations it reads.
class WriteRecorder {
 public:
  explicit WriteRecorder(const GlobalMemory& memory) : memory_(memory) {}

  ListenerFactory listeners();

  Footprint footprint;
  std::set<const Allocation*> allocations_read;

 private:
  class OfCluster;

  const GlobalMemory& memory_;
  std::mutex mutex_;
};

}  // namespace tcsim::sim
