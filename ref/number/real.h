// Floating-point arithmetic in integers, for every format and rounding. An operation is
// unpack, compute, pack:
//
//   pack(f16, add(multiply(unpack(f16, a), unpack(f16, b)), unpack(f16, c), mode), mode)
//
// Results are exact, or have a sticky lowest bit far below any format's precision, so that pack()
// rounds once.
#pragma once

#include "ref/number/format.h"

namespace tcsim::ref {

enum class Rounding { nearest_even, toward_zero, down, up, nearest_away };

enum class Overflow {
  ieee,      ///< Infinity, or the largest number where the rounding points toward zero.
  infinite,  ///< Always infinity.
  saturate,  ///< Always the largest number, from infinity too.
};

struct Real {
  enum class Kind { finite, infinite, nan };

  Kind kind = Kind::finite;
  bool negative = false;
  u128 significand = 0;
  int scale = 0;  ///< A finite magnitude is significand * 2^scale.

  bool is_nan() const { return kind == Kind::nan; }
  bool is_infinite() const { return kind == Kind::infinite; }
  bool is_zero() const { return kind == Kind::finite && significand == 0; }
  Real operator-() const { return {kind, !negative, significand, scale}; }
};

/// Decodes `bits` exactly. Subnormals are not normalised: the significand is the one stored.
inline Real unpack(Format format, u64 bits) {
  const FormatInfo& from = info(format);
  const bool negative = (bits & from.sign_bit()) != 0;
  const u64 magnitude = from.magnitude(bits);
  if (magnitude > from.largest_finite()) {
    return {magnitude < from.first_nan() ? Real::Kind::infinite : Real::Kind::nan, negative};
  }
  const int field = static_cast<int>(magnitude >> from.fraction_bits);
  const u64 leading = field != 0 || !from.has_subnormals() ? u64{1} << from.fraction_bits : 0;
  return {Real::Kind::finite, negative, leading | (magnitude & low_bits(from.fraction_bits)),
          std::max(field - from.bias(), from.min_exponent()) - from.fraction_bits};
}

/// Rounds `value` to `format`. A NaN becomes the format's canonical NaN, or its largest number if
/// the format has no NaN.
u64 pack(Format format, const Real& value, Rounding rounding, Overflow overflow = Overflow::ieee);

inline u64 convert(Format from, Format to, u64 bits) {
  return pack(to, unpack(from, bits), Rounding::nearest_even);
}

Real from_integer(s128 value, int scale = 0);
/// Rounds to an integer of `bits` bits, saturating, and sign-extends the result. A NaN gives 0.
u64 to_integer(const Real& value, Rounding rounding, int bits, bool is_signed);
/// The value rounded to a multiple of 2^scale.
Real round_to_multiple(const Real& value, int scale, Rounding rounding);
/// The exponent of a non-zero finite value's leading bit.
int leading_exponent(const Real& value);

/// The unrounded sum. `rounding` decides only the sign of the zero when x and y cancel exactly.
Real add(const Real& x, const Real& y, Rounding rounding);
Real multiply(const Real& x, const Real& y);
Real divide(const Real& x, const Real& y);
Real square_root(const Real& x);

/// The GPU's f64 fused multiply-add. Unlike the narrower formats, f64 propagates NaN payloads.
u64 fma_f64(u64 a, u64 b, u64 c, Rounding rounding);
/// The bits of an f64 operation whose result is NaN: the first NaN among `operands`, made quiet, or
/// the default NaN if none is a NaN.
u64 propagate_nan_f64(std::initializer_list<u64> operands);

}  // namespace tcsim::ref
