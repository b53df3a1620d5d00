// Runs one cluster of a launch, and records its trace.
#pragma once

#include "sim/products/infer.h"
#include "sim/products/trace.h"

namespace tcsim::sim::products {

/// The program must have been built as observed. The trace ends early if the cluster faults, waits
/// for another, starts on further tiles or does too much.
Trace record_cluster(const Program& program, const ClusterRun& run, u64 cluster,
                     const Reuse& reuse = {});

/// Whether a cluster makes the same accesses as a traced one, but for where its tiles start. That
/// costs far less than a trace.
bool repeats_trace(const Trace& trace, const ClusterRun& run, u64 cluster);

}  // namespace tcsim::sim::products
