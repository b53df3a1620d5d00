// The special-function unit (SFU): the result of each MUFU instruction, from f32 bits to f32 bits.
// Every function but tanh flushes subnormal inputs and results to zero. docs/special-functions.md
// describes the method.
//
// Each function reduces its argument to a fixed range, looks up a segment by the top bits, and
// evaluates the quadratic c0 + c1 x + c2 x^2 in fixed point on the low 17 bits. The coefficients in
// special_tables.h are fitted to an H100's outputs. Nothing branches, so that loops vectorise.
#pragma once

#include <algorithm>

#include "base/choose.h"
#include "ref/number/special_tables.h"

namespace tcsim::ref::special {

constexpr u32 kSign = 0x8000'0000;
constexpr u32 kOne = 0x3f80'0000;
constexpr u32 kInfinity = 0x7f80'0000;
constexpr u32 kNan = 0x7fff'ffff;
constexpr int kFractionBits = 23;
constexpr u32 kFraction = low_bits(kFractionBits);
constexpr int kOffsetBits = 17;

struct Float {
  explicit Float(u32 word)
      : bits(word),
        sign(word & kSign),
        exponent(static_cast<int>(word >> kFractionBits & 0xff) - 127),
        fraction(word & kFraction) {}

  bool is_zero() const { return exponent == -127; }
  bool is_finite() const { return exponent != 128; }
  bool is_nan() const { return (bits & ~kSign) > kInfinity; }
  bool is_negative_or_nan() const { return bits > kInfinity; }
  /// The low 32 bits of the magnitude in fixed point with `point` fraction bits, truncated.
  u32 fixed(int point) const {
    const int shift = exponent + point - kFractionBits;
    const u32 significand = fraction | 1U << kFractionBits;
    return choose(shift > 31, 0U,
                  significand << std::clamp(shift, 0, 31) >> std::clamp(-shift, 0, 31));
  }
  /// The table argument for a square root: the fraction, with the exponent's parity above it.
  u32 root_argument() const { return (exponent & 1) << kFractionBits | fraction; }

  u32 bits;
  u32 sign;
  int exponent;
  u32 fraction;
};

/// The hardware's truncated squarer: about x^2 / 2^19, with each partial product truncated before
/// the sum. Those of the upper eight bits with each other are never truncated, those of the lower
/// bits vanish, and the rest come in equal pairs.
inline u32 square(u32 x) {
  const u32 high = x >> 9;
  u32 sum = high * high / 2;
#pragma GCC unroll 8
  for (int bit = 2; bit < 9; ++bit) sum += choose((x >> bit & 1) != 0, x >> (18 - bit), 0U);
  return sum;
}

template <const auto& kTable>
s64 interpolate(u32 argument) {
  const auto segment = static_cast<s32>(argument >> kOffsetBits);
  const auto offset = static_cast<s32>(argument & low_bits(kOffsetBits));
  return kTable[segment].c0 + s64{kTable[segment].c1} * offset +
         s64{kTable[segment].c2} * static_cast<s32>(square(offset));
}

/// The f32 bits of sum * 2^power, truncated toward zero. The sum is below 2^52.
inline u32 to_float(s64 sum, int power) {
  const auto exact =
      std::bit_cast<u64>(std::bit_cast<double>(sum | std::bit_cast<s64>(0x1p52)) - 0x1p52);
  const int exponent = static_cast<int>(exact >> 52) - 1023 + power;
  const u32 finite =
      (exponent + 127) << kFractionBits | (static_cast<u32>(exact >> 29) & kFraction);
  return choose(exponent < -126, 0U, choose(exponent > 127, kInfinity, finite));
}

inline u32 reciprocal(u32 x) {
  const Float f(x);
  const u32 finite = to_float(interpolate<kReciprocal>(f.fraction << 1), -40 - f.exponent);
  return choose(f.is_nan(), kNan, f.sign | choose(f.is_zero(), kInfinity, finite));
}

inline u32 reciprocal_root(u32 x) {
  const Float f(x);
  const u32 argument = f.root_argument();
  const u32 finite =
      choose(argument == 0, static_cast<u32>(127 - (f.exponent >> 1)) << kFractionBits,
             to_float(interpolate<kReciprocalRoot>(argument), -40 - (f.exponent >> 1)));
  return choose(f.is_zero(), f.sign | kInfinity,
                choose(f.is_negative_or_nan(), kNan, choose(f.is_finite(), finite, 0U)));
}

inline u32 root(u32 x) {
  const Float f(x);
  const u32 finite = to_float(interpolate<kRoot>(f.root_argument()), (f.exponent >> 1) - 40);
  return choose(f.is_zero(), f.sign,
                choose(f.is_negative_or_nan(), kNan, choose(f.is_finite(), finite, x)));
}

inline u32 log2(u32 x) {
  const Float f(x);
  const s64 sum = (interpolate<kLogarithm>(f.fraction) >> 2) + (s64{f.exponent} << 36);
  const s64 sign = sum >> 63;
  const u32 finite =
      choose(x == kOne, 0U, (static_cast<u32>(sign) & kSign) | to_float(sum ^ sign, -36));
  return choose(f.is_zero(), kSign | kInfinity,
                choose(f.is_negative_or_nan(), kNan, choose(f.is_finite(), finite, x)));
}

inline u32 exp2(u32 x) {
  const Float f(x);
  const u32 magnitude = f.fixed(kFractionBits);
  const u32 negated = ~magnitude + static_cast<u32>((magnitude & kFraction) == 0);
  const auto power = static_cast<s32>(choose(f.sign != 0, negated, magnitude));
  const u32 finite =
      to_float(interpolate<kPower>(power & kFraction), (power >> kFractionBits) - 38);
  return choose(f.is_nan(), kNan,
                choose(f.exponent >= 7, choose(f.sign != 0, 0U, kInfinity), finite));
}

/// The sine of x, advanced by `quarter_turns`. The table covers the first quadrant.
inline u32 wave(const Float& x, u32 sign, u32 quarter_turns) {
  const u32 angle = x.fixed(kFractionBits + 2) + (quarter_turns << kFractionBits);
  const u32 quadrant = angle >> kFractionBits;
  const u32 magnitude =
      to_float(interpolate<kSine>(choose(quadrant % 2 == 0, angle, ~angle) & kFraction), -37);
  return choose(x.is_finite(), (sign ^ (quadrant >> 1 << 31)) | magnitude, kNan);
}

/// The angle of sine and cosine is in turns (units of 2 pi).
inline u32 sine(u32 x) { return wave(Float(x), x & kSign, 0); }
inline u32 cosine(u32 x) { return wave(Float(x), 0, 1); }

inline u32 tanh(u32 x) {
  // For each binade from 2^-8 on: its first segment, and the fraction bits that number its others.
  static constexpr std::array<u32, 11> kFirstSegments{0, 1, 2, 3, 5, 7, 11, 15, 19, 27, 43};
  static constexpr std::array<u32, 11> kSegmentBits{0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3};
  const Float f(x);
  const int binade = std::clamp(f.exponent + 8, 0, 10);
  const u32 argument = (kFirstSegments[binade] << kOffsetBits) +
                       (f.fraction >> (kFractionBits - kOffsetBits - kSegmentBits[binade]));
  const u32 curve = to_float(interpolate<kTanh>(argument), std::min(f.exponent, 0) - 41);
  return choose(f.is_nan(), kNan,
                choose(f.exponent < -8, x, f.sign | choose(f.exponent > 2, kOne, curve)));
}

}  // namespace tcsim::ref::special
