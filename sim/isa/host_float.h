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
constexpr u32 kInfinity = 0x7f80'0000;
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

/// Flushes `result` to zero if it is tiny when rounded to full precision. For the least normal
/// number, only `doubled`, which is twice the exact result after rounding, shows whether it is.
inline float flush(float result, float doubled) {
  const u32 limit = choose(std::abs(doubled) < 2 * kLeastNormal, 0x80'0001, 0x80'0000);
  return value(choose(static_cast<s32>(raw(result) & ~kSign) < static_cast<s32>(limit),
                      raw(result) & kSign, raw(result)));
}

/// A format that fills a Word, for the operations that need no rounding.
template <class Word>
struct Fields {
  using Signed = std::make_signed_t<Word>;
  static constexpr Word kNan = std::numeric_limits<Signed>::max();
  static constexpr Word kSign = kNan + 1;

  Fields(const ref::FormatInfo& info, bool ftz)
      : infinity(static_cast<Signed>(info.largest_finite() + 1)),
        flushed_below(ftz ? 1 << info.fraction_bits : 0) {}

  static Signed magnitude(Word x) { return static_cast<Signed>(x & kNan); }
  bool is_nan(Word x) const { return magnitude(x) > infinity; }
  Word flush(Word x) const { return magnitude(x) < flushed_below ? x & kSign : x; }
  /// A key that orders numbers after flushing, with -0 equal to +0.
  Signed order(Word x) const {
    const Signed kept = magnitude(x) < flushed_below ? 0 : magnitude(x);
    return static_cast<Signed>(x) < 0 ? -kept : kept;
  }
  /// min or max. -0 is below +0, and a NaN loses to a number unless `nan_wins` is all ones.
  template <bool kGreatest>
  Word extremum(Word a, Word b, Word nan_wins) const {
    const auto x = static_cast<Signed>(tcsim::choose<Word>(is_nan(a), b | nan_wins, a));
    const auto y = static_cast<Signed>(tcsim::choose<Word>(is_nan(b), x | nan_wins, b));
    // As integers, two negative floats are in the opposite order.
    const auto number = tcsim::choose<Word>((static_cast<Signed>(x & y) < 0) == kGreatest,
                                            std::min(x, y), std::max(x, y));
    return tcsim::choose<Word>(std::max(magnitude(x), magnitude(y)) > infinity, kNan, number);
  }

  Signed infinity;
  Signed flushed_below;
};

/// Finishes a rounded result whose format fills a Word: applies .sat or .relu, and replaces a NaN.
template <class Word>
class Limits {
  using Signed = std::make_signed_t<Word>;

 public:
  Limits(const ref::FormatInfo& info, bool sat, bool relu = false)
      : fields_(info, false),
        least_(sat || relu ? 0 : std::numeric_limits<Signed>::min()),
        most_(sat ? info.one() : fields_.kNan),
        nan_(sat ? 0 : fields_.kNan) {}

  Word operator()(Word x) const {
    const Signed least = least_;
    const Signed most = most_;
    return tcsim::choose<Word>(fields_.is_nan(x), nan_,
                               std::min(std::max(static_cast<Signed>(x), least), most));
  }

 private:
  Fields<Word> fields_;
  Signed least_, most_;
  Word nan_;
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

/// A NaN keeps its sign and payload.
inline u32 from_f16(u32 x) {
  const auto magnitude = static_cast<s32>(x & 0x7fff);
  const u32 normal = (magnitude << 13) + choose(magnitude >= 0x7c00, 224 << 23, 112 << 23);
  return choose(magnitude < 0x400, raw(static_cast<float>(magnitude) * 0x1p-24F), normal) |
         (x & 0x8000) << 16;
}

/// Widens the low byte. The fields 0 and 255, which are 2^-127 and NaN, each get a fraction bit.
inline u32 from_ue8m0(u32 x) {
  return (x & 0xff) << 23 | choose(((x + 1) & 0xfe) == 0, 0x40'0000, 0);
}

// A value that is rounded to odd has its last bit set if any bit was lost. Rounding it to fewer
// bits then gives the same as one rounding (Boldo and Melquiond).

/// The bits of a value rounded to odd, from those of it rounded down and up.
inline u32 to_odd(u32 down, u32 up) { return (down & 1) != 0 ? down : up; }

/// The bits of a + b, rounded to odd.
inline u32 sum_to_odd(float a, float b) {
  const float sum = a + b;
  const float part = sum - a;
  const float error = (a - (sum - part)) + (b - part);  // Knuth's TwoSum. NaN for an infinity.
  const u32 overshoots = (raw(sum) ^ raw(error)) >> 31;
  return choose(std::abs(error) > 0, (raw(sum) - overshoots) | 1, raw(sum));
}

}  // namespace tcsim::sim::host
