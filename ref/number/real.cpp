#include "ref/number/real.h"

namespace tcsim::ref {
namespace {

constexpr Real kNan{Real::Kind::nan};

int width(u128 value) {
  const auto high = static_cast<u64>(value >> 64);
  return high != 0 ? 128 - std::countl_zero(high) : 64 - std::countl_zero(static_cast<u64>(value));
}

/// Shifts right. If any 1 bit is shifted out, sets the lowest bit of the result (the sticky bit).
u128 shift_sticky(u128 value, int count) {
  if (count >= 128) return value != 0 ? 1 : 0;
  const u128 kept = value >> count;
  return kept << count == value ? kept : kept | 1;
}

/// Rescales a non-zero value so that its significand has exactly `bits` bits.
Real widen(Real value, int bits) {
  const int shift = bits - width(value.significand);
  value.significand <<= shift;
  value.scale -= shift;
  return value;
}

bool points_away_from_zero(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::down : Rounding::up);
}

bool is_nearest(Rounding rounding) {
  return rounding == Rounding::nearest_even || rounding == Rounding::nearest_away;
}

/// The magnitude of `value` in units of 2^scale, rounded. The caller ensures that it fits 128 bits.
u128 count_units(const Real& value, int scale, Rounding rounding) {
  const int shift = scale - value.scale;
  if (shift <= 0) return value.significand << -shift;
  // Keep two more bits: the round bit and the sticky bit.
  const u128 quarters =
      shift == 1 ? value.significand << 1 : shift_sticky(value.significand, shift - 2);
  const u128 whole = quarters >> 2;
  const int rest = static_cast<int>(quarters & 3);
  const bool tie_goes_up = rounding == Rounding::nearest_away || (whole & 1) != 0;
  const bool up = is_nearest(rounding)
                      ? rest > 2 || (rest == 2 && tie_goes_up)
                      : rest != 0 && points_away_from_zero(rounding, value.negative);
  return up ? whole + 1 : whole;
}

}  // namespace

int leading_exponent(const Real& value) { return value.scale + width(value.significand) - 1; }

u64 pack(Format format, const Real& value, Rounding rounding, Overflow overflow) {
  const FormatInfo& to = info(format);
  if (value.is_nan()) return to.canonical_nan();
  const u64 sign = value.negative ? to.sign_bit() : 0;
  if (value.is_zero()) return sign;

  if (!value.is_infinite()) {
    const int exponent = std::max(leading_exponent(value), to.min_exponent());
    // The implicit leading bit, and any carry from rounding, overflow into the exponent field,
    // which is exactly the increment that each needs.
    u128 magnitude = (static_cast<u128>(exponent - to.min_exponent()) << to.fraction_bits) +
                     count_units(value, exponent - to.fraction_bits, rounding);
    if (!to.has_subnormals() && magnitude != 0) --magnitude;
    if (magnitude <= to.largest_finite()) return sign | static_cast<u64>(magnitude) << to.padding;
  }
  const bool beyond = overflow == Overflow::infinite || value.is_infinite() ||
                      is_nearest(rounding) || points_away_from_zero(rounding, value.negative);
  const bool finite = !beyond || overflow == Overflow::saturate || to.specials == Specials::none;
  return sign | (to.largest_finite() + (finite ? 0 : 1)) << to.padding;
}

Real from_integer(s128 value, int scale) {
  return {Real::Kind::finite, value < 0, static_cast<u128>(value < 0 ? -value : value), scale};
}

u64 to_integer(const Real& value, Rounding rounding, int bits, bool is_signed) {
  if (value.is_nan() || value.is_zero()) return 0;
  const bool huge = value.is_infinite() || leading_exponent(value) >= 64;
  const s128 magnitude = huge ? s128{1} << 64 : static_cast<s128>(count_units(value, 0, rounding));
  const s128 highest = low_bits(is_signed ? bits - 1 : bits);
  const s128 lowest = is_signed ? -highest - 1 : 0;
  return static_cast<u64>(std::clamp(value.negative ? -magnitude : magnitude, lowest, highest));
}

Real round_to_multiple(const Real& value, int scale, Rounding rounding) {
  if (value.kind != Real::Kind::finite || value.scale >= scale) return value;
  return {value.kind, value.negative, count_units(value, scale, rounding), scale};
}

Real add(const Real& x, const Real& y, Rounding rounding) {
  if (x.is_nan() || y.is_nan()) return kNan;
  if (x.is_infinite()) return y.is_infinite() && x.negative != y.negative ? kNan : x;
  if (y.is_infinite()) return y;
  const Real cancelled{Real::Kind::finite, rounding == Rounding::down};
  if (y.is_zero()) return x.is_zero() && x.negative != y.negative ? cancelled : x;
  if (x.is_zero()) return y;

  Real large = widen(x, 125);
  Real small = widen(y, 125);
  if (std::pair(large.scale, large.significand) < std::pair(small.scale, small.significand)) {
    std::swap(large, small);
  }
  const u128 aligned = shift_sticky(small.significand, large.scale - small.scale);
  large.significand += x.negative == y.negative ? aligned : -aligned;
  return large.significand == 0 ? cancelled : large;
}

Real multiply(const Real& x, const Real& y) {
  if (x.is_nan() || y.is_nan()) return kNan;
  const bool negative = x.negative != y.negative;
  if (x.is_infinite() || y.is_infinite()) {
    return x.is_zero() || y.is_zero() ? kNan : Real{Real::Kind::infinite, negative};
  }
  return {Real::Kind::finite, negative, x.significand * y.significand, x.scale + y.scale};
}

Real divide(const Real& x, const Real& y) {
  if (x.is_nan() || y.is_nan()) return kNan;
  if ((x.is_infinite() && y.is_infinite()) || (x.is_zero() && y.is_zero())) return kNan;
  const bool negative = x.negative != y.negative;
  if (x.is_infinite() || y.is_zero()) return {Real::Kind::infinite, negative};
  if (x.is_zero() || y.is_infinite()) return {Real::Kind::finite, negative};

  const Real top = widen(x, 125);
  const u128 quotient = top.significand / y.significand;
  const bool exact = quotient * y.significand == top.significand;
  return {Real::Kind::finite, negative, exact ? quotient : quotient | 1, top.scale - y.scale};
}

Real square_root(const Real& x) {
  if (x.is_zero()) return x;
  if (x.is_nan() || x.negative) return kNan;
  if (x.is_infinite()) return x;

  Real square = widen(x, 124);
  if (square.scale % 2 != 0) square = widen(x, 125);
  u64 root = 0;
  for (u64 bit = u64{1} << 62; bit != 0; bit >>= 1) {
    if (u128{root | bit} * (root | bit) <= square.significand) root |= bit;
  }
  const bool exact = u128{root} * root == square.significand;
  return {Real::Kind::finite, false, exact ? root : root | 1, square.scale / 2};
}

u64 propagate_nan_f64(std::initializer_list<u64> operands) {
  constexpr u64 kQuietBit = u64{1} << 51;
  for (const u64 operand : operands) {
    if (info(Format::f64).is_nan(operand)) return operand | kQuietBit;
  }
  return 0xfff8'0000'0000'0000;
}

u64 fma_f64(u64 a, u64 b, u64 c, Rounding rounding) {
  const Real product = multiply(unpack(Format::f64, a), unpack(Format::f64, b));
  const Real sum = add(product, unpack(Format::f64, c), rounding);
  return sum.is_nan() ? propagate_nan_f64({b, c, a}) : pack(Format::f64, sum, rounding);
}

}  // namespace tcsim::ref
