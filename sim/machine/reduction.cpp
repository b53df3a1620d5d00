#include "sim/machine/reduction.h"

#include <atomic>

#include "sim/machine/float_rules.h"

namespace tcsim::sim {

Reduction::Reduction(std::string_view operation, ptx::Type type, bool flushes)
    : type_(type), flushes_(flushes) {
  const std::vector<std::string_view> names = split("add min max inc dec and or xor exch cas", ' ');
  kind_ = static_cast<Kind>(std::find(names.begin(), names.end(), operation) - names.begin());
  const bool is_16_bit_extremum =
      type.element_bits() == 16 && one_of(kind_, {Kind::min, Kind::max});
  const bool is_arithmetic = one_of(kind_, {Kind::add, Kind::min, Kind::max, Kind::inc, Kind::dec});
  if (type.is_float() ? kind_ != Kind::add && !is_16_bit_extremum
                      : type.kind == ptx::Type::Kind::untyped && is_arithmetic) {
    bad_input("its type does not have .{}", operation);
  }
}

u64 Reduction::combine_floats(u64 old, u64 b, bool is_global) const {
  const FloatRules rules{.format = type_.format,
                         .ftz = is_global && flushes_ && type_.is(Format::f32)};
  if (type_.is(Format::f32)) {
    // The host's sum is the chip's, unless a subnormal or a NaN is involved.
    const float sum =
        std::bit_cast<float>(static_cast<u32>(old)) + std::bit_cast<float>(static_cast<u32>(b));
    if (std::isnormal(sum) && rules.flush(old) == old && rules.flush(b) == b)
      return std::bit_cast<u32>(sum);
  }
  for (const u64 operand : {b, old}) {  // Global memory's f64 adder does not quiet a NaN.
    if (is_global && type_.bits == 64 && rules.info().is_nan(operand)) return operand;
  }
  const int bits = type_.element_bits();
  u64 packed = 0;
  for (int at = 0; at < type_.bits; at += bits) {
    const u64 x = bit_field(old, at, bits);
    const u64 y = bit_field(b, at, bits);
    packed |=
        (kind_ == Kind::add ? rules.out(ref::add(rules.in(x), rules.in(y), rules.rounding), {x, y})
                            : rules.extremum(x, y, kind_ == Kind::max, false))
        << at;
  }
  return packed;
}

u64 Reduction::combine(u64 old, u64 b, u64 c, bool is_global) const {
  if (type_.is_float()) return combine_floats(old, b, is_global);
  b &= low_bits(type_.bits);
  const bool less =
      type_.is_signed() ? extend(old, type_.bits, true) < extend(b, type_.bits, true) : old < b;
  switch (kind_) {
    case Kind::add:
      return old + b;
    case Kind::min:
      return less ? old : b;
    case Kind::max:
      return less ? b : old;
    case Kind::inc:
      return old >= b ? 0 : old + 1;
    case Kind::dec:
      return old == 0 || old > b ? b : old - 1;
    case Kind::bit_and:
      return old & b;
    case Kind::bit_or:
      return old | b;
    case Kind::bit_xor:
      return old ^ b;
    case Kind::exch:
      return b;
    case Kind::cas:
      break;
  }
  return old == b ? c : old;
}

u64 Reduction::apply(std::byte* at, u64 b, u64 c, bool is_global) const {
  const auto update = [&]<class T>(T) -> u64 {
    const std::atomic_ref word(*reinterpret_cast<T*>(at));
    T old = word.load();
    while (!word.compare_exchange_weak(old, static_cast<T>(combine(old, b, c, is_global)))) {
    }
    return old;
  };
  return type_.bits == 16 ? update(u16{}) : type_.bits == 32 ? update(u32{}) : update(u64{});
}

}  // namespace tcsim::sim
