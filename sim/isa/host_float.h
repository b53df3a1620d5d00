// The commonest float operations in the host's own arithmetic, with no branches, so that loops over
// lanes vectorise. ref/number/real.h is their definition.
#pragma once

#include <cmath>

#include "base/base.h"

namespace tcsim::sim::host {

constexpr u32 kSign = 0x8000'0000;
constexpr u32 kNan = 0x7fff'ffff;
constexpr float kLeastNormal = 0x1p-126F;

inline float value(u32 bits) { return std::bit_cast<float>(bits); }
inline u32 raw(float x) { return std::bit_cast<u32>(x); }
inline u32 choose(bool condition, u32 a, u32 b) {
  return b ^ ((a ^ b) & (0 - static_cast<u32>(condition)));
}
inline bool is_nan(u32 bits) { return static_cast<s32>(bits & ~kSign) > 0x7f80'0000; }
/// A float's bits, with every NaN replaced by the chip's canonical NaN.
inline u32 bits(float x) { return choose(is_nan(raw(x)), kNan, raw(x)); }
inline float flush(float x) {
  return value(choose(std::abs(x) < kLeastNormal, raw(x) & kSign, raw(x)));
}

/// Flushes `result` to zero if it was tiny before rounding. `doubled`, twice the exact result,
/// shows whether it was.
inline float flush(float result, float doubled) {
  return flush(
      value(choose(std::abs(doubled) < 2 * kLeastNormal, raw(result) & kSign, raw(result))));
}

/// min or max. A NaN loses to a number, and -0 is below +0.
template <bool kGreatest>
u32 extremum(u32 a, u32 b) {
  const auto key = [](u32 x) { return static_cast<s32>(x ^ choose((x & kSign) != 0, ~kSign, 0)); };
  return choose(is_nan(a), choose(is_nan(b), kNan, b),
                choose(is_nan(b), a, choose((key(a) > key(b)) == kGreatest, a, b)));
}

inline u32 to_bf16(u32 x) { return choose(is_nan(x), 0x7fff, (x + 0x7fff + (x >> 16 & 1)) >> 16); }

inline u32 to_f16(u32 x) {
  const auto magnitude = static_cast<s32>(x & ~kSign);
  const u32 subnormal = raw(value(magnitude) + 0.5F) - raw(0.5F);  // The addition rounds it.
  const u32 normal = (static_cast<u32>(magnitude) - (112 << 23) + 0xfff + (x >> 13 & 1)) >> 13;
  const u32 rounded =
      choose(magnitude < 113 << 23, subnormal, choose(magnitude >= 143 << 23, 0x7c00, normal));
  return choose(is_nan(x), 0x7fff, rounded | (x >> 16 & 0x8000));
}

inline u32 from_f16(u32 x) {
  const auto magnitude = static_cast<s32>(x & 0x7fff);
  const u32 finite = choose(magnitude < 0x400, raw(static_cast<float>(magnitude) * 0x1p-24F),
                            (magnitude << 13) + (112 << 23));
  return choose(magnitude > 0x7c00, kNan,
                choose(magnitude == 0x7c00, 0x7f80'0000, finite) | (x & 0x8000) << 16);
}

/// a b + c for 16-bit factors, rounded to odd: an inexact result has its last bit set, so that
/// rounding it again to 16 bits gives the same as one rounding (Boldo and Melquiond, 2008).
inline u32 fma_to_odd(float a, float b, float c) {
  const double product = double{a} * b;  // Exact.
  const double sum = product + c;
  const double part = sum - product;
  const double error = (product - (sum - part)) + (c - part);  // Knuth's TwoSum.
  const auto rounded = static_cast<float>(sum);
  const double rest = ((sum - rounded) + error) * sum;  // NaN for an infinity.
  return (raw(rounded) - static_cast<u32>(rest < 0)) | static_cast<u32>(std::abs(rest) > 0);
}

}  // namespace tcsim::sim::host
