#pragma once

#include "sim/ir/instruction.h"

namespace tcsim::sim {

/// The lane that a shfl reads, or -1 if that is out of range.
constexpr int shuffled_lane(ir::ShuffleMode mode, int lane, u32 offset, u32 bounds) {
  using enum ir::ShuffleMode;
  const auto b = static_cast<int>(offset & 31);
  const auto segment = static_cast<int>(bounds >> 8 & 31);
  const int bound = (lane & segment) | (static_cast<int>(bounds & 31) & ~segment);
  const int from = mode == up          ? lane - b
                   : mode == down      ? lane + b
                   : mode == butterfly ? lane ^ b
                                       : (lane & segment) | (b & ~segment);
  return (mode == up ? from >= bound : from <= bound) ? from : -1;
}

}  // namespace tcsim::sim
