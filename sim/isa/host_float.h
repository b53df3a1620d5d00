// The commonest float operations in the host's own arithmetic, with no branches, so that loops over
// lanes vectorise. ref/number/real.h is their definition.
#pragma once

#include <cmath>

#include "base/base.h"
#include "base/choose.h"
#include "ref/number/format.h"

namespace tcsim::sim::host {

constexpr u32 kSign = 0x8000'0000;
constexpr u32 kNan = 0x7fff'ffff;
constexpr float kLeastNormal = 0x1p-126F;

inline float value(u32 bits) { return std::bit_cast<float>(bits); }
inline u32 raw(float x) { return std::bit_cast<u32>(x); }
inline u32 choose(bool condition, u32 a, u32 b) { return tcsim::choose(condition, a, b); }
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

/// A format of 16 or 32 bits, for the operations that need no rounding. Its words must have no
/// other bits.
struct Fields {
  Fields(const ref::FormatInfo& info, bool ftz)
      : sign(info.sign_bit()),
        infinity(static_cast<s32>(info.largest_finite() + 1)),
        flushed_below(ftz ? 1 << info.fraction_bits : 0) {}

  u32 nan() const { return sign - 1; }
  s32 magnitude(u32 x) const { return static_cast<s32>(x & nan()); }
  bool is_nan(u32 x) const { return magnitude(x) > infinity; }
  u32 flush(u32 x) const { return choose(magnitude(x) < flushed_below, x & sign, x); }
  /// A key that orders numbers, with -0 equal to +0.
  s32 order(u32 x) const {
    return static_cast<s32>(choose((x & sign) != 0, 0 - (x & nan()), x & nan()));
  }
  /// min or max. -0 is below +0, and a NaN loses to a number unless `nan_wins` is all ones.
  template <bool kGreatest>
  u32 extremum(u32 a, u32 b, u32 nan_wins) const {
    const auto key = [&](u32 x) {
      return static_cast<s32>(choose((x & sign) != 0, ~(x & nan()), x));
    };
    const u32 lost = nan() & nan_wins;
    const u32 number = choose((key(a) > key(b)) == kGreatest, a, b);
    return choose(is_nan(a), choose(is_nan(b), nan(), (b & ~nan_wins) | lost),
                  choose(is_nan(b), (a & ~nan_wins) | lost, number));
  }

  u32 sign;
  s32 infinity;
  s32 flushed_below;
};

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

/// The bits of a + b, rounded to odd as float_steps.h describes.
template <class Float>
auto sum_to_odd(Float a, Float b) {
  using Word = std::conditional_t<sizeof(Float) == 4, u32, u64>;
  const Float sum = a + b;
  const Float part = sum - a;
  const Float error = (a - (sum - part)) + (b - part);  // Knuth's TwoSum. NaN for an infinity.
  const auto bits = std::bit_cast<Word>(sum);
  const Word overshoots = (bits ^ std::bit_cast<Word>(error)) >> (8 * sizeof(Word) - 1);
  return tcsim::choose(std::abs(error) > 0, (bits - overshoots) | 1, bits);
}

/// a b + c for bf16 factors, whose product may be outside the range of f32, rounded to odd.
inline u32 fma_to_odd(float a, float b, float c) {
  const auto sum = std::bit_cast<double>(sum_to_odd<double>(double{a} * b, c));
  const auto rounded = static_cast<float>(sum);
  const double rest = (sum - rounded) * sum;  // NaN for an infinity.
  return (raw(rounded) - static_cast<u32>(rest < 0)) | static_cast<u32>(std::abs(rest) > 0);
}

}  // namespace tcsim::sim::host
