#include "gpu/probes/random.h"

namespace tcsim::gpu {
namespace {

using ref::FormatInfo;
using ref::info;

int max_exponent(const FormatInfo& format) {
  return static_cast<int>(format.largest_finite() >> format.fraction_bits) - format.bias();
}

/// The magnitude bits for an exponent and a fraction. Below the normal range, the leading bit
/// shifts into the fraction.
u64 magnitude_of(const FormatInfo& format, int exponent, u64 fraction) {
  const int below = format.min_exponent() - exponent;
  if (below > 0)
    return (fraction | u64{1} << format.fraction_bits) >> std::min(below, format.fraction_bits);
  const auto field = static_cast<u64>(std::min(exponent, max_exponent(format)) + format.bias());
  return std::min(field << format.fraction_bits | fraction, format.largest_finite());
}

u64 special_magnitude(const FormatInfo& format, Random& random) {
  const u64 count = format.magnitude_mask() - format.largest_finite();
  if (count == 0) return format.largest_finite();
  return format.largest_finite() + 1 + (random.percent(60) ? 0 : random.bits() % count);
}

/// Chooses the exponents of A and B so that those of their products are near `target`.
void aim_products(Regime& regime, const FormatInfo& a, const FormatInfo& b, int target,
                  Random& random) {
  const int lowest_a = a.min_exponent() - a.fraction_bits;
  const int lowest_b = b.min_exponent() - b.fraction_bits;
  target = std::clamp(target, lowest_a + lowest_b, max_exponent(a) + max_exponent(b));
  regime.a.exponent = random.between(std::max(lowest_a, target - max_exponent(b)),
                                     std::min(max_exponent(a), target - lowest_b));
  regime.b.exponent = target - regime.a.exponent;
  regime.c.exponent = target;
}

/// Aims at the lower bound of E (see ref/arithmetic/arithmetic.h). That floor affects a result only
/// if C is zero, one product is near the result's last place, and another is about as small as the
/// unit that the floor sets.
Regime aim_at_floor(Regime regime, const FormatInfo& a, const FormatInfo& b, const FormatInfo& sum,
                    Random& random) {
  const int target = sum.min_exponent() - sum.fraction_bits + random.between(-1, 6);
  for (Style* style : {&regime.a, &regime.b}) {
    *style = {.exponent = style == &regime.a ? target / 2 : target - target / 2,
              .spread = random.pick({6, 11, 14}),
              .fraction = Style::Fraction::none,
              .zeros = random.pick({20, 50}),
              .at_ends = true};
  }
  regime.a.exponent = std::max(regime.a.exponent, a.min_exponent() - a.fraction_bits);
  regime.b.exponent = std::max(regime.b.exponent, b.min_exponent() - b.fraction_bits);
  regime.c.zeros = 100;
  return regime;
}

}  // namespace

void Random::fill(std::span<std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(u64)) {
    const u64 word = bits();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
  }
}

u64 digest(std::span<const std::byte> bytes, u64 start) {
  for (const std::byte byte : bytes) start = (start ^ static_cast<u8>(byte)) * 0x100'0000'01b3;
  return start;
}

u64 draw(Format which, const Style& style, Random& random) {
  const FormatInfo& format = info(which);
  const u64 noise = random.bits();
  if (style.raw) return noise & low_bits(format.bits);
  if (!format.is_float()) {
    if (random.percent(style.zeros)) return 0;
    if (style.fraction == Style::Fraction::random) return noise & low_bits(format.bits);
    // Near an end of the range.
    const u64 inside = format.bits == 32 ? noise & low_bits(random.below(22)) : 0;
    const bool low_end = random.percent(style.negatives);
    return ((low_end ? inside : ~inside) ^ format.sign_bit()) & low_bits(format.bits);
  }

  u64 fraction = low_bits(format.fraction_bits);
  if (style.fraction == Style::Fraction::random) fraction &= noise;
  if (style.fraction == Style::Fraction::none) fraction = 0;
  if (style.fraction == Style::Fraction::few_bits)
    fraction &= u64{1} << random.below(2 * format.fraction_bits + 1) % 64;
  const int drop = style.at_ends ? random.pick({0, 1, style.spread - 1, style.spread})
                                 : random.below(style.spread + 1);
  u64 magnitude = magnitude_of(format, style.exponent - drop, fraction);
  if (random.percent(style.zeros)) magnitude = 0;
  if (random.percent(style.specials)) magnitude = special_magnitude(format, random);
  const u64 padding = noise >> 40 & low_bits(format.padding);
  return (random.percent(style.negatives) ? format.sign_bit() : 0) | magnitude << format.padding |
         padding;
}

Regime choose_regime(Format a, Format b, Format c, Random& random) {
  enum Aim {
    raw,
    ordinary,
    gaps,
    cancellation,
    ties,
    underflow,
    overflow,
    specials,
    zeros,
    carries,
    floors,
    count
  };
  const int aim = random.below(count);
  Regime regime;
  const auto each = [&](auto change) {
    for (Style* style : {&regime.a, &regime.b, &regime.c}) change(*style);
  };
  regime.scales = {.raw = aim == raw,
                   .exponent = 2,
                   .spread = random.pick({0, 4, 30}),
                   .specials = aim == specials ? 2 : 0};
  each([&](Style& style) {
    style.raw = aim == raw;
    style.spread = aim == carries               ? 0
                   : aim == gaps || aim == ties ? random.between(4, 24)
                                                : random.between(0, 3);
    if (aim == ties) style.fraction = Style::Fraction::few_bits;
    if (aim == carries || (aim == overflow && random.percent(50)))
      style.fraction = Style::Fraction::all_ones;
    if (aim == carries || aim == zeros) style.negatives = random.pick({0, 100, 50});
    if (aim == specials) style.specials = random.pick({0, 1, 4});
    style.zeros = aim == zeros     ? random.pick({90, 100})
                  : aim == carries ? 0
                                   : random.pick({0, 0, 20, 70});
  });
  regime.cancels = aim == cancellation;
  if (!info(a).is_float()) return regime;

  const FormatInfo& sum = info(c);
  if (aim == floors) return aim_at_floor(regime, info(a), info(b), sum, random);
  const int target = aim == underflow
                         ? sum.min_exponent() - random.between(-4, sum.fraction_bits + 8)
                     : aim == overflow ? max_exponent(sum) - random.below(5)
                                       : random.between(-6, 8);
  aim_products(regime, info(a), info(b), target, random);
  // Mostly use factors near 1, as real data does.
  if (aim != underflow && aim != overflow && random.percent(70)) {
    regime.a.exponent = std::min(target / 2, max_exponent(info(a)));
    regime.b.exponent = std::min(target - target / 2, max_exponent(info(b)));
  }
  if (aim == underflow) regime.c.exponent = target;
  regime.c.exponent += random.pick({0, 0, 3, -8, 12, -26});
  if (random.percent(15)) regime.c.zeros = 100;
  return regime;
}

u64 draw_edge_float(Format which, Random& random) {
  const FormatInfo& format = info(which);
  const u64 noise = random.bits();
  if (random.percent(15)) return noise & low_bits(format.bits);

  // The fraction is random leading bits, then a tail of zeros, a rounding tie, or a near-tie.
  const int tail = random.below(format.fraction_bits + 1);
  const u64 half = u64{1} << tail >> 1;
  const u64 ending = random.pick<u64>({0, half, half + 1, half - 1, ~u64{0}, noise >> 7});
  const u64 leading = random.pick<u64>({noise, noise, 0, ~u64{0}});
  const u64 fraction =
      ((leading & ~low_bits(tail)) | (ending & low_bits(tail))) & low_bits(format.fraction_bits);
  // Exponents at which some format or integer type overflows, underflows or loses precision.
  std::vector edges{0, 0, 0, 0, 3, 8, 16, 24, 32, 53, 64, 128};
  edges.insert(edges.end(),
               {-7, -10, -14, -17, -24, -126, -133, -149, max_exponent(format),
                format.min_exponent(), format.min_exponent() - format.fraction_bits / 2});
  const int edge = random.pick(edges);
  u64 magnitude = magnitude_of(format, edge + random.between(-2, 1), fraction);
  if (random.percent(5)) magnitude = 0;
  if (random.percent(8)) magnitude = special_magnitude(format, random);
  return (random.percent(50) ? format.sign_bit() : 0) | magnitude << format.padding;
}

u64 draw_edge_integer(int bits, Random& random) {
  const u64 noise = random.bits();
  const u64 power = u64{1} << random.below(bits);
  const u64 near = random.between(-2, 2);
  const u64 small = random.below(72);
  const u64 value =
      random.pick<u64>({noise, noise, noise & (power - 1), power + near, near, small, small,
                        (u64{1} << (bits - 1)) + near, (noise & ~(2 * power - 1)) + power + near});
  return (random.percent(15) ? 0 - value : value) & low_bits(bits);
}

}  // namespace tcsim::gpu
