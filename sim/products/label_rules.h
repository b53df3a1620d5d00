// The label of a byte that is computed from other labelled bytes.
#pragma once

#include "sim/flow/tracker.h"
#include "sim/products/follow.h"

namespace tcsim::sim::products {

/// Where results of MMAs meet, it also notes in the trace what became of each accumulator.
class LabelRules {
 public:
  explicit LabelRules(Trace& trace) : trace_(trace), follower_(trace) {}

  Label derive(const flow::ResultByte<Label>& result);
  /// Notes that a value is used, but is followed no further. Only results are noted.
  void absorb(Origin origin);

 private:
  Label combine(Operation operation, Label x, Label y);
  Label merge_results(Operation operation, Origin x, Origin y);
  u32 sum_of(u32 first, u32 second);

  Trace& trace_;
  Follower follower_;
  std::map<std::pair<u32, u32>, u32> sums_;  ///< The accumulator that is the sum of two others.
  std::vector<u32> pending_;                 ///< Scratch space for absorb().
};

}  // namespace tcsim::sim::products
