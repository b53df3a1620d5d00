// Whether the order of a kernel's atomics, which is free on a card, explains a difference.
#pragma once

#include "gpu/diff.h"
#include "sim/machine/grid.h"

namespace tcsim::gpu {

/// The values that a float sum can have, whatever the order of its terms.
class SumBounds {
 public:
  SumBounds(Format format, u64 start) : format_(format) { add(start); }

  void add(u64 term);
  bool allows(u64 bits) const;

 private:
  Format format_;
  u64 terms_ = 0;  ///< The count of terms that are not zero.
  long double positive_ = 0;
  long double negative_ = 0;                       ///< As a magnitude.
  int quantum_ = std::numeric_limits<int>::max();  ///< Every term is a multiple of 2 to this.
};

/// One array after the launch, on both sides.
struct Output {
  u64 address;
  std::span<const std::byte> model;
  std::vector<std::byte> card;
};

/// Returns `reordered`, `not_comparable` or `different`. The launch's memory must be as it was
/// before the launch, and stays so.
Difference::Verdict judge_order(const sim::Dispatch& dispatch, const RunOptions& options,
                                std::vector<Output> outputs);

}  // namespace tcsim::gpu
