// Labels what is computed from several results, and notes in the trace what became of each.
#pragma once

#include "sim/products/follow.h"

namespace tcsim::sim::products {

class ResultMerger {
 public:
  explicit ResultMerger(Trace& trace) : trace_(trace) {}

  /// The same cell of two accumulators makes a sum of the two, or else a gate. Anything else makes
  /// a summary.
  Label merge(Operation operation, Origin x, Origin y);
  /// For a value that is used, but not followed any further. It may be no result.
  void absorb(Origin origin);

 private:
  u32 sum_of(u32 first, u32 second);

  Trace& trace_;
  std::map<std::pair<u32, u32>, u32> sums_;
  std::vector<u32> pending_;  ///< Kept for its capacity.
};

}  // namespace tcsim::sim::products
