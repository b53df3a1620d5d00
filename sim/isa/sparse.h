// The 2:4 compression that spcompress and tcgen05.ld.spcompress share.
#pragma once

#include "ref/mma/compression.h"
#include "sim/isa/lanewise.h"

namespace tcsim::sim {

/// The two results of a compression: the elements that it keeps, and their indices.
struct CompressedVector {
  std::vector<Slot> indices;
  std::vector<Slot> values;
  int index_bits = 2;
  int element_bits = 32;

  /// Compresses one lane's `dense` words into its registers. Returns the position in `dense` of
  /// each element that is kept.
  std::vector<int> write(Warp& warp, int lane, const ref::Selection& selection,
                         std::span<const u32> dense) const;
};

}  // namespace tcsim::sim
