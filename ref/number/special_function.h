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
/// bits vanish, and the rest come in equal pairs. x has 17 bits, and `half` is x / 2.
inline u16 square(u16 half) {
  const auto high_product = [](u16 a, u16 b) { return static_cast<u16>(u32{a} * b >> 16); };
  const u16 upper = half & 0xff00;
  u16 sum = high_product(upper, upper) >> 1;
#pragma GCC unroll 8
  for (int bit = 1; bit < 8; ++bit) sum += high_product(upper, half & 1U << bit);
  return sum;
}

inline u32 offset_of(u32 argument) { return argument & low_bits(kOffsetBits); }

inline s64 interpolate(const Segment& segment, s32 offset, s32 squared) {
  return segment.c0 + s64{segment.c1} * offset + s64{segment.c2} * squared;
}

/// The f32 bits of sum * 2^power, truncated toward zero. The sum is below 2^52, and if it is 0,
/// the power is not positive.
inline u32 to_float(s64 sum, int power) {
  const double exact = std::bit_cast<double>(sum | std::bit_cast<s64>(0x1p52)) - 0x1p52;
  const auto cut = std::bit_cast<u32>(
      static_cast<float>(std::bit_cast<double>(std::bit_cast<u64>(exact) & ~low_bits(29))));
  const int exponent = static_cast<int>(cut >> kFractionBits) - 127 + power;
  const u32 finite = cut + (power << kFractionBits);
  return choose(exponent < -126, 0U, choose(exponent > 127, kInfinity, finite));
}

// Each function has a table, its argument for the table, and its result from the interpolated sum.

struct Reciprocal {
  static constexpr const auto& kTable = kReciprocal;
  static u32 argument(const Float& x) { return x.fraction << 1; }
  static u32 result(const Float& x, s64 sum) {
    const u32 finite = to_float(sum, -40 - x.exponent);
    return choose(x.is_nan(), kNan, x.sign | choose(x.is_zero(), kInfinity, finite));
  }
};

struct ReciprocalRoot {
  static constexpr const auto& kTable = kReciprocalRoot;
  static u32 argument(const Float& x) { return x.root_argument(); }
  static u32 result(const Float& x, s64 sum) {
    const u32 finite =
        choose(argument(x) == 0, static_cast<u32>(127 - (x.exponent >> 1)) << kFractionBits,
               to_float(sum, -40 - (x.exponent >> 1)));
    return choose(x.is_zero(), x.sign | kInfinity,
                  choose(x.is_negative_or_nan(), kNan, choose(x.is_finite(), finite, 0U)));
  }
};

struct Root {
  static constexpr const auto& kTable = kRoot;
  static u32 argument(const Float& x) { return x.root_argument(); }
  static u32 result(const Float& x, s64 sum) {
    const u32 finite = to_float(sum, (x.exponent >> 1) - 40);
    return choose(x.is_zero(), x.sign,
                  choose(x.is_negative_or_nan(), kNan, choose(x.is_finite(), finite, x.bits)));
  }
};

struct Log2 {
  static constexpr const auto& kTable = kLogarithm;
  static u32 argument(const Float& x) { return x.fraction; }
  static u32 result(const Float& x, s64 sum) {
    const s64 total = (sum >> 2) + (s64{x.exponent} << 36);
    const s64 sign = total >> 63;
    const u32 finite =
        choose(x.bits == kOne, 0U, (static_cast<u32>(sign) & kSign) | to_float(total ^ sign, -36));
    return choose(x.is_zero(), kSign | kInfinity,
                  choose(x.is_negative_or_nan(), kNan, choose(x.is_finite(), finite, x.bits)));
  }
};

struct Exp2 {
  static constexpr const auto& kTable = kPower;
  /// x in signed fixed point, if its magnitude is below 128.
  static s32 power(const Float& x) {
    const auto magnitude = static_cast<u32>(static_cast<s32>(std::bit_cast<float>(
        std::min(x.bits & ~kSign, 0x42ff'ffffU) + (kFractionBits << kFractionBits))));
    const u32 negated = ~magnitude + static_cast<u32>((magnitude & kFraction) == 0);
    return static_cast<s32>(choose(x.sign != 0, negated, magnitude));
  }
  static u32 argument(const Float& x) { return power(x) & kFraction; }
  static u32 result(const Float& x, s64 sum) {
    const u32 finite = to_float(sum, (power(x) >> kFractionBits) - 38);
    return choose(x.is_nan(), kNan,
                  choose(x.exponent >= 7, choose(x.sign != 0, 0U, kInfinity), finite));
  }
};

/// The sine or cosine of an angle in turns (units of 2 pi). The table covers the first quadrant.
template <bool kIsCosine>
struct Wave {
  static constexpr const auto& kTable = kSine;
  static u32 angle(const Float& x) {
    return x.fixed(kFractionBits + 2) + (u32{kIsCosine} << kFractionBits);
  }
  static u32 argument(const Float& x) {
    return choose((angle(x) >> kFractionBits) % 2 == 0, angle(x), ~angle(x)) & kFraction;
  }
  static u32 result(const Float& x, s64 sum) {
    const u32 sign = (kIsCosine ? 0 : x.sign) ^ (angle(x) >> (kFractionBits + 1) << 31);
    return choose(x.is_finite(), sign | to_float(sum, -37), kNan);
  }
};

/// Ten numbers below 64, in two words. Unlike an array, it can be indexed in a loop that
/// vectorises.
class OctalDigits {
 public:
  constexpr explicit OctalDigits(const std::array<u32, 10>& numbers) {
    for (int i = 0; i < 10; ++i) {
      eights_ |= numbers[i] / 8 << 3 * i;
      units_ |= numbers[i] % 8 << 3 * i;
    }
  }

  u32 operator[](int i) const { return (eights_ >> 3 * i & 7) << 3 | (units_ >> 3 * i & 7); }

 private:
  u32 eights_ = 0;
  u32 units_ = 0;
};

struct Tanh {
  static constexpr const auto& kTable = kTanh;
  static u32 argument(const Float& x) {
    // For each binade from 2^-7 on: its first segment, and the fraction bits that number its
    // others. The binade of 2^-8 has segment 0.
    constexpr OctalDigits kFirstSegments({1, 2, 3, 5, 7, 11, 15, 19, 27, 43});
    constexpr OctalDigits kSegmentBits({0, 0, 1, 1, 2, 2, 2, 3, 4, 3});
    const int binade = std::min(std::max(x.exponent + 7, 0), 9);
    const u32 first = choose(x.exponent < -7, 0U, kFirstSegments[binade]);
    return (first << kOffsetBits) +
           (x.fraction >> (kFractionBits - kOffsetBits - kSegmentBits[binade]));
  }
  static u32 result(const Float& x, s64 sum) {
    const u32 curve = to_float(sum, std::min(x.exponent, 0) - 41);
    return choose(x.is_nan(), kNan,
                  choose(x.exponent < -8, x.bits, x.sign | choose(x.exponent > 2, kOne, curve)));
  }
};

template <class Function>
u32 evaluate(u32 bits) {
  const Float x(bits);
  const u32 argument = Function::argument(x);
  const u32 offset = offset_of(argument);
  return Function::result(x, interpolate(Function::kTable[argument >> kOffsetBits],
                                         static_cast<s32>(offset), square(offset >> 1)));
}

inline u32 tanh(u32 bits) { return evaluate<Tanh>(bits); }

}  // namespace tcsim::ref::special
