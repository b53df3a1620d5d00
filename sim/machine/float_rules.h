// What float instructions do before and after their arithmetic: flushing, clamping and NaNs.
#pragma once

#include "ref/number/real.h"

namespace tcsim::sim {

using ref::Real;
using ref::Rounding;

struct FloatRules {
  Format format = Format::f32;
  Rounding rounding = Rounding::nearest_even;
  bool ftz = false;
  bool sat = false;
  bool relu = false;

  const ref::FormatInfo& info() const { return ref::info(format); }

  u64 flush(u64 bits) const {
    return ftz && info().is_subnormal(bits) ? bits & info().sign_bit() : bits;
  }
  Real in(u64 bits) const { return ref::unpack(format, flush(bits)); }

  /// Rounds and packs a result. An f64 NaN takes its payload from the first NaN among `operands`.
  u64 out(const Real& value, std::initializer_list<u64> operands = {},
          ref::Overflow overflow = ref::Overflow::ieee) const {
    if (value.is_nan() && sat) return 0;
    if (value.is_nan())
      return format == Format::f64 ? ref::propagate_nan_f64(operands) : info().canonical_nan();
    if (value.negative && (sat || relu)) return 0;
    if (ftz && is_tiny(value)) return value.negative ? info().sign_bit() : 0;
    const u64 bits = ref::pack(format, value, rounding, overflow);
    return sat ? std::min(bits, info().one()) : bits;
  }

  /// A key that orders numbers, with -0 below +0.
  s64 order(u64 bits) const {
    const auto magnitude = static_cast<s64>(info().magnitude(bits));
    return (bits & info().sign_bit()) != 0 ? -magnitude - 1 : magnitude;
  }

  /// min and max. A NaN loses to a number, unless `nan_wins`.
  u64 extremum(u64 a, u64 b, bool greatest, bool nan_wins) const {
    a = flush(a);
    b = flush(b);
    const bool a_nan = info().is_nan(a);
    const bool b_nan = info().is_nan(b);
    if (nan_wins ? a_nan || b_nan : a_nan && b_nan) return out({Real::Kind::nan}, {b});
    if (a_nan || b_nan) return a_nan ? b : a;
    return (order(a) > order(b)) == greatest ? a : b;
  }

 private:
  /// Whether `value` is below the normal range after rounding to the format's full precision.
  bool is_tiny(const Real& value) const {
    if (value.kind != Real::Kind::finite || value.is_zero()) return false;
    const int exponent = ref::leading_exponent(value);
    if (exponent != info().min_exponent() - 1) return exponent < info().min_exponent();
    return ref::leading_exponent(ref::round_to_multiple(value, exponent - info().fraction_bits,
                                                        rounding)) == exponent;
  }
};

}  // namespace tcsim::sim
