// How Rubin's spcompress and tcgen05.ld.spcompress choose two of four elements.
#pragma once

#include <array>

#include "ref/number/format.h"

namespace tcsim::ref {

/// Which elements a 2:4 compression keeps.
struct Selection {
  Format format = Format::f32;
  bool smallest = false;
  bool by_magnitude = false;

  /// Decodes spcompress's descriptor for elements of `bits` bits. Throws an InputError that names
  /// the field if one is illegal.
  static Selection decode(u32 descriptor, int bits);

  /// The indices of the two elements to keep, in rising order. NaNs are always kept, and -0 is
  /// below +0. The ISA leaves ties open; here the lower index wins.
  std::array<int, 2> choose(const std::array<u32, 4>& elements) const;
};

}  // namespace tcsim::ref
