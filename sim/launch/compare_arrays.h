// `tcsim compare`: two arrays that may differ in type and shape, as well as in their values.
#pragma once

#include "tcsim/launch.h"

namespace tcsim::sim {

struct Comparison {
  bool equal = false;
  std::string text;  ///< Whole lines.
};

/// Arrays of one type are compared bit for bit, and so is raw data against any type of its width.
/// Two float types are compared by value. `factors` are the inputs of the product, if known.
/// Throws InputError if the numbers of elements differ, or if raw data has the wrong width.
Comparison compare_arrays(Buffer expected, Buffer actual, std::span<const Buffer> factors);

/// Whether a buffer is unsigned or opaque, and so may hold the bits of any type.
bool holds_raw_bits(const Buffer& buffer);

}  // namespace tcsim::sim
