// The label of a byte that is computed from other labelled bytes.
#pragma once

#include "sim/flow/tracker.h"
#include "sim/products/follow.h"

namespace tcsim::sim::products {

/// Where results of MMAs meet, it also notes in the trace what became of each accumulator.
class LabelRules {
 public:
  /// `reuse` is that of an earlier trace of the same cluster, or is empty.
  LabelRules(Trace& trace, const Reuse& reuse) : trace_(trace), follower_(trace), reuse_(reuse) {}

  Label derive(const flow::ResultByte<Label>& result);
  /// Notes that a value is used, but is followed no further. Only results are noted.
  void absorb(Origin origin);

 private:
  Label combine(Operation operation, Label x, Label y);
  Label merge_inputs(Label x, Origin of_x, Label y, Origin of_y);
  Label merge_results(Operation operation, Origin x, Origin y);
  u32 sum_of(u32 first, u32 second);

  Trace& trace_;
  Follower follower_;
  const Reuse& reuse_;
  std::map<std::pair<u32, u32>, u32> sums_;  ///< The accumulator that is the sum of two others.
  std::vector<u32> pending_;                 ///< Scratch space for absorb().
};

}  // namespace tcsim::sim::products
