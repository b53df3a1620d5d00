// Runs the first cluster of a launch for its trace.
#pragma once

#include "sim/machine/grid.h"
#include "sim/products/trace.h"

namespace tcsim::sim::products {

/// The program must have been built as observed. Global memory is left as it was. The trace ends
/// early if the cluster faults, waits for another, starts on further tiles or does too much.
Trace record_first_cluster(const Dispatch& dispatch, const RunOptions& options);

}  // namespace tcsim::sim::products
