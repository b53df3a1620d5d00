// Each function reduces its argument to a fixed range, looks up a segment by the top bits, and
// evaluates the quadratic c0 + c1 x + c2 x^2 in fixed point on the low 17 bits. The coefficients in
// special_tables.h are fitted to an H100's outputs.
#include "ref/number/special_function.h"

#include <algorithm>
#include <span>

#include "ref/number/special_tables.h"

namespace tcsim::ref::special {
namespace {

constexpr u32 kSign = 0x8000'0000;
constexpr u32 kOne = 0x3f80'0000;
constexpr u32 kInfinity = 0x7f80'0000;
constexpr u32 kNan = 0x7fff'ffff;
constexpr int kFractionBits = 23;
constexpr u32 kFraction = low_bits(kFractionBits);
constexpr int kOffsetBits = 17;

struct Float {
  explicit Float(u32 bits)
      : sign(bits & kSign),
        exponent(static_cast<int>(bit_field(bits, kFractionBits, 8)) - 127),
        fraction(bits & kFraction) {}

  bool is_zero() const { return exponent == -127; }
  bool is_finite() const { return exponent != 128; }
  bool is_nan() const { return !is_finite() && fraction != 0; }
  /// The low 32 bits of the magnitude in fixed point with `point` fraction bits, truncated.
  u32 fixed(int point) const {
    const int shift = exponent + point - kFractionBits;
    return static_cast<u32>(u64{fraction | 1U << kFractionBits} << 32 >>
                            std::clamp(32 - shift, 0, 63));
  }

  u32 sign;
  int exponent;
  u32 fraction;
};

/// The hardware's truncated squarer: about x^2 / 2^19, with each partial product truncated before
/// the sum.
constexpr u32 square(u32 x) {
  u32 sum = 0;
  for (int bit = 0; bit < kOffsetBits; ++bit) sum += (x >> bit & 1) * (x >> (18 - bit));
  return sum >> 1;
}

/// A faster square() with identical results. Split x into its upper eight bits and the rest: upper
/// x upper partial products are never truncated, lower x lower ones always vanish, and the cross
/// terms come from a table, four lower bits at a time.
u32 square_by_table(u32 x) {
  static constexpr auto kCrossTerms = [] {
    std::array<std::array<u8, 32>, 256> terms{};
    for (u32 high = 0; high < terms.size(); ++high) {
      const u32 alone = square(high << 9);
      for (u32 low = 0; low < 16; ++low) {
        terms[high][low] = static_cast<u8>(square(high << 9 | low << 1) - alone);
        terms[high][16 + low] = static_cast<u8>(square(high << 9 | low << 5) - alone);
      }
    }
    return terms;
  }();
  const u32 high = x >> 9;
  return high * high / 2 + kCrossTerms[high][x >> 1 & 15] + kCrossTerms[high][16 + (x >> 5 & 15)];
}

s64 interpolate(std::span<const Segment> table, u32 argument) {
  const Segment& segment = table[argument >> kOffsetBits];
  const u32 offset = argument & low_bits(kOffsetBits);
  return segment.c0 + s64{segment.c1} * offset + s64{segment.c2} * square_by_table(offset);
}

/// The f32 bits of sum * 2^power, truncated toward zero.
u32 to_float(s64 sum, int power) {
  const int top = std::bit_width(static_cast<u64>(sum)) - 1;
  if (sum == 0 || top + power < -126) return 0;
  if (top + power > 127) return kInfinity;
  return (top + power + 127) << kFractionBits |
         (static_cast<u64>(sum) << (63 - top) >> 40 & kFraction);
}

// The table argument for a square root: the fraction, with the exponent's parity above it.
u32 root_argument(const Float& x) { return (x.exponent & 1) << kFractionBits | x.fraction; }

/// The sine of x, advanced by `quarter_turns`. The table covers the first quadrant.
u32 wave(const Float& x, u32 sign, u32 quarter_turns) {
  if (!x.is_finite()) return kNan;
  const u32 angle = x.fixed(kFractionBits + 2) + (quarter_turns << kFractionBits);
  const u32 quadrant = angle >> kFractionBits;
  return (sign ^ (quadrant >> 1 << 31)) |
         to_float(interpolate(kSine, (quadrant % 2 == 0 ? angle : ~angle) & kFraction), -37);
}

}  // namespace

u32 reciprocal(u32 x) {
  const Float f(x);
  if (f.is_nan()) return kNan;
  if (f.is_zero()) return f.sign | kInfinity;
  return f.sign | to_float(interpolate(kReciprocal, f.fraction << 1), -40 - f.exponent);
}

u32 reciprocal_root(u32 x) {
  const Float f(x);
  if (f.is_zero()) return f.sign | kInfinity;
  if (f.is_nan() || f.sign != 0) return kNan;
  if (!f.is_finite()) return 0;
  const u32 argument = root_argument(f);
  return to_float(argument == 0 ? s64{1} << 40 : interpolate(kReciprocalRoot, argument),
                  -40 - (f.exponent >> 1));
}

u32 root(u32 x) {
  const Float f(x);
  if (f.is_zero()) return f.sign;
  if (f.is_nan() || f.sign != 0) return kNan;
  return f.is_finite() ? to_float(interpolate(kRoot, root_argument(f)), (f.exponent >> 1) - 40) : x;
}

u32 log2(u32 x) {
  const Float f(x);
  if (f.is_zero()) return kSign | kInfinity;
  if (f.is_nan() || f.sign != 0) return kNan;
  if (!f.is_finite()) return x;
  if (x == kOne) return 0;
  const s64 sum = (interpolate(kLogarithm, f.fraction) >> 2) + (s64{f.exponent} << 36);
  return sum < 0 ? kSign | to_float(~sum, -36) : to_float(sum, -36);
}

u32 exp2(u32 x) {
  const Float f(x);
  if (f.is_nan()) return kNan;
  if (f.exponent >= 7) return f.sign != 0 ? 0 : kInfinity;
  auto power = static_cast<s32>(f.fixed(kFractionBits));
  if (f.sign != 0) power = (power & kFraction) == 0 ? -power : ~power;
  return to_float(interpolate(kPower, power & kFraction), (power >> kFractionBits) - 38);
}

u32 sine(u32 x) { return wave(Float(x), x & kSign, 0); }

u32 cosine(u32 x) { return wave(Float(x), 0, 1); }

u32 tanh(u32 x) {
  struct Binade {
    u32 first_segment;
    int segment_bits;
  };
  constexpr int kLeast = -8;
  constexpr std::array<Binade, 11> kBinades{{{0, 0},
                                             {1, 0},
                                             {2, 0},
                                             {3, 1},
                                             {5, 1},
                                             {7, 2},
                                             {11, 2},
                                             {15, 2},
                                             {19, 3},
                                             {27, 4},
                                             {43, 3}}};
  const Float f(x);
  if (f.is_nan()) return kNan;
  if (f.exponent < kLeast) return x;
  if (f.exponent >= kLeast + std::ssize(kBinades)) return f.sign | kOne;
  const auto [first, bits] = kBinades.at(f.exponent - kLeast);
  const u32 argument =
      (first << kOffsetBits) + (f.fraction >> (kFractionBits - kOffsetBits - bits));
  return f.sign | to_float(interpolate(kTanh, argument), std::min(f.exponent, 0) - 41);
}

}  // namespace tcsim::ref::special
