#pragma once

#include "base/base.h"

namespace tcsim::ref {

/// How TMA and the tensor cores permute shared memory to avoid bank conflicts. Within each `span`
/// bytes, the index of a piece of `atom` bytes is XORed with the index of its 128-byte line. With a
/// span of 128, piece 0 of line 3 (address 0x180) is stored as piece 3 (0x1b0). The address is
/// absolute, so a tile's alignment matters.
struct Swizzle {
  u32 span = 16;  ///< In bytes. A span of 16 means no swizzle.
  u32 atom = 16;

  constexpr bool is_none() const { return span == 16; }
  /// The swizzled address. `first_line` is the line, modulo 8, at which the pattern starts.
  constexpr u32 operator()(u32 address, u32 first_line = 0) const {
    return address ^ (((address >> 7) - first_line) << std::countr_zero(atom) & (span - 1));
  }
  bool operator==(const Swizzle&) const = default;
};

}  // namespace tcsim::ref
