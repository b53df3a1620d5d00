// Reading and naming the elements of an Array.
#pragma once

#include <string>

#include "base/base.h"

namespace tcsim {

/// The bits of element `index`. The array's elements must have 1, 2, 4 or 8 bytes.
inline u64 element_bits(const Array& array, std::size_t index) {
  const auto load = [&]<class T>(T word) -> u64 {
    std::memcpy(&word, array.bytes().data() + index * sizeof word, sizeof word);
    return word;
  };
  switch (array.dtype().size) {
    case 1:
      return load(u8{});
    case 2:
      return load(u16{});
    case 4:
      return load(u32{});
    default:
      return load(u64{});
  }
}

/// Formats a shape or an index, as in "[3, 4]".
std::string list_text(const std::vector<std::size_t>& numbers);
/// The coordinates of an element, from its index in C order.
std::vector<std::size_t> coordinates(const std::vector<std::size_t>& shape, std::size_t index);

}  // namespace tcsim
