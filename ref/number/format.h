// How each number format lays out its bits.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/base.h"

namespace tcsim::ref {

/// How a float format encodes infinities and NaNs.
enum class Specials {
  ieee,      ///< The largest exponent field is infinity and the NaNs.
  nan_only,  ///< The all-ones magnitude is NaN.
  none,
};

struct FormatInfo {
  std::string_view name;
  int bits;
  bool is_signed;
  int exponent_bits = 0;  ///< 0 for integers.
  int fraction_bits = 0;
  Specials specials = Specials::none;
  int padding = 0;  ///< Ignored bits below the fraction.

  constexpr bool is_float() const { return exponent_bits != 0; }
  /// Whether this is an integer format with a sign bit and `fraction_bits` of magnitude. The other
  /// signed integers are in two's complement.
  constexpr bool is_sign_magnitude() const { return !is_float() && fraction_bits != 0; }
  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  /// ue8m0 has no fraction, and so neither subnormals nor zero.
  constexpr bool has_subnormals() const { return fraction_bits != 0; }
  constexpr int min_exponent() const { return (has_subnormals() ? 1 : 0) - bias(); }
  constexpr u64 sign_bit() const { return is_signed ? u64{1} << (bits - 1) : 0; }

  // Magnitudes are the exponent and fraction fields, with the padding shifted out.
  constexpr u64 magnitude_mask() const { return low_bits(exponent_bits + fraction_bits); }
  constexpr u64 magnitude(u64 word) const { return (word >> padding) & magnitude_mask(); }
  constexpr u64 largest_finite() const {
    if (specials == Specials::ieee) return (low_bits(exponent_bits) << fraction_bits) - 1;
    return magnitude_mask() - (specials == Specials::nan_only ? 1 : 0);
  }
  constexpr u64 first_nan() const {
    return largest_finite() + (specials == Specials::ieee ? 2 : 1);
  }

  constexpr bool is_nan(u64 word) const { return magnitude(word) >= first_nan(); }
  constexpr bool is_subnormal(u64 word) const {
    return magnitude(word) != 0 && magnitude(word) >> fraction_bits == 0;
  }
  /// The NaN that the chips produce: positive, with every other bit set.
  constexpr u64 canonical_nan() const { return magnitude_mask() << padding; }
  constexpr u64 one() const { return static_cast<u64>(bias()) << (fraction_bits + padding); }
};

inline constexpr std::array<FormatInfo, 20> kFormats{{
    {"f64", 64, true, 11, 52, Specials::ieee},
    {"f32", 32, true, 8, 23, Specials::ieee},
    {"tf32", 32, true, 8, 10, Specials::ieee, 13},
    {"bf16", 16, true, 8, 7, Specials::ieee},
    {"f16", 16, true, 5, 10, Specials::ieee},
    {"e5m2", 8, true, 5, 2, Specials::ieee},
    {"e4m3", 8, true, 4, 3, Specials::nan_only},
    {"e3m2", 6, true, 3, 2},
    {"e2m3", 6, true, 2, 3},
    {"e2m1", 4, true, 2, 1},
    {"ue8m0", 8, false, 8, 0, Specials::nan_only},
    {"ue4m3", 8, false, 4, 3, Specials::nan_only},
    {"s32", 32, true},
    {"s8", 8, true},
    {"u8", 8, false},
    {"s4", 4, true},
    {"u4", 4, false},
    {"b1", 1, false},
    {"ue5m3", 8, false, 5, 3, Specials::nan_only},
    {"s1z4m11", 16, true, 0, 11},
}};

constexpr const FormatInfo& info(Format format) {
  return kFormats[static_cast<std::size_t>(format)];
}

std::optional<Format> find_format(std::string_view name);

constexpr s64 integer_value(Format format, u64 bits) {
  const FormatInfo& type = info(format);
  if (!type.is_sign_magnitude()) return extend(bits, type.bits, type.is_signed);
  const auto magnitude = static_cast<s64>(type.magnitude(bits));
  return (bits & type.sign_bit()) != 0 ? -magnitude : magnitude;
}

}  // namespace tcsim::ref
