#pragma once

#include "sim/isa/decoder.h"
#include "sim/machine/float_rules.h"
#include "sim/machine/reduction.h"

namespace tcsim::sim {

/// The step of tcgen05.ld.red. For f32 it is min or max, and takes .abs and .NaN.
inline std::function<u64(u64, u64)> take_reduction_step(Decoder& d, std::string_view operation,
                                                        Type type) {
  if (!type.is_float())
    return [reduction = Reduction(operation, type)](u64 a, u64 b) {
      return reduction.combine(a, b, 0, false);
    };
  d.require(ref::kDatacenterBlackwell);
  return [kept = low_bits(d.take("abs") ? 31 : 32), nan_wins = d.take("NaN"),
          greatest = operation == "max"](u64 a, u64 b) {
    return FloatRules{}.extremum(a & kept, b & kept, greatest, nan_wins);
  };
}

}  // namespace tcsim::sim
