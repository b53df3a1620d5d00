// The read-modify-write operation of atom, red and the reducing copies.
#pragma once

#include <string_view>

#include "sim/ptx/type.h"

namespace tcsim::sim {

class Reduction {
 public:
  /// `operation` is "add", "cas" and so on. Throws InputError if `type` lacks the operation.
  /// `flushes` is whether an f32 sum in global memory flushes subnormals to zero.
  Reduction(std::string_view operation, ptx::Type type, bool flushes = true);

  ptx::Type type() const { return type_; }
  bool adds_floats() const { return kind_ == Kind::add && type_.is_float(); }
  /// Updates the value at `at`, atomically for host threads too, and returns the old value. `c` is
  /// what a cas stores. `is_global` matters because global memory has its own floating-point adder.
  u64 apply(std::byte* at, u64 b, u64 c, bool is_global) const;
  u64 combine(u64 old, u64 b, u64 c, bool is_global) const;

 private:
  enum class Kind { add, min, max, inc, dec, bit_and, bit_or, bit_xor, exch, cas };

  u64 combine_floats(u64 old, u64 b, bool is_global) const;

  Kind kind_;
  ptx::Type type_;
  bool flushes_;
};

}  // namespace tcsim::sim
