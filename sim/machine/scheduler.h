// Shares a grid's clusters among the host's threads.
#pragma once

#include "ref/catalogue/variant.h"
#include "sim/machine/grid.h"

namespace tcsim::sim {

struct Outcome {
  std::vector<Finding> findings;
  std::string printed;
  std::vector<ref::Variant> variants;
  std::map<int, Finding> undefined_reads;  ///< By PTX line. Each holds only if its value matters.
  u64 steps = 0;
  bool finished = true;
  std::vector<std::string> unchecked{};
};

/// Runs a launch. A host thread runs a cluster to its end, unless the cluster waits on global
/// memory: then the thread takes another, up to as many as the chip holds at once. Of several
/// faults, the lowest cluster's is reported, so that the outcome does not depend on the host's
/// threads.
Outcome run_grid(Grid& grid);

}  // namespace tcsim::sim
