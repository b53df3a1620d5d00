#include "sim/isa/convert_packed.h"

#include "sim/isa/float_steps.h"
#include "sim/isa/lanewise.h"
#include "sim/machine/float_rules.h"

namespace tcsim::sim {
namespace {

/// A random fraction in [0, 1), as an integer of `bits` bits.
struct Dither {
  u32 count;
  int bits;
};

/// The random bits for one element of a result, counted from the low end. With four elements, each
/// pair shares 16 bits, which the pair's upper element reads in reverse. The ISA shows this only in
/// a figure; vkuzo/quant_cast_bench measured it for e4m3 and e2m1.
Dither dither_of(Type to, u32 random, int element) {
  const int half = to.count == 2 ? element : element / 2;
  u32 bits = random >> 16 * half & 0xffff;
  if (to.is(Format::f16)) return {bits & 0x1fff, 13};
  if (to.is(Format::e2m1)) bits = (random >> 8 * half & 0xff) | (random >> (8 + 8 * half) & 0xff00);
  if (to.count == 2 || element % 2 == 0) return {bits, 16};
  u32 reversed = 0;
  for (int i = 0; i < 16; ++i) reversed |= (bits >> i & 1) << (15 - i);
  return {reversed, 16};
}

/// Adds a random fraction of the format's last place to the magnitude.
Real add_dither(const Real& value, const ref::FormatInfo& format, Dither dither) {
  if (value.kind != Real::Kind::finite || value.is_zero()) return value;
  const int last_place =
      std::max(ref::leading_exponent(value), format.min_exponent()) - format.fraction_bits;
  const Real amount = ref::from_integer(dither.count, last_place - dither.bits);
  return ref::add(value, value.negative ? -amount : amount, Rounding::toward_zero);
}

constexpr int kFixedFractionBits = 6;

u64 to_fixed(const Real& value, bool relu) {
  if (value.is_nan()) return 0x7f;
  if (relu && value.negative) return 0;
  const Real units = ref::multiply(value, ref::from_integer(1, kFixedFractionBits));
  return ref::to_integer(units, Rounding::nearest_even, 8, true) & 0xff;
}

void note_evidence(Decoder& d, std::string_view source) {
  const EvidenceUse& use = d.evidence({d.opcode(), EvidenceLevel::inferred, std::string(source)});
  d.emit([&use](Warp&, LaneMask) { use.mark(); });
}

}  // namespace

void decode_stochastic_conversion(Decoder& d) {
  d.require({100, 103, "a"});
  d.take("rs");
  const Type to = d.type("f16x2 bf16x2 e4m3x4 e5m2x4 e2m3x4 e3m2x4 e2m1x4");
  d.type("f32");
  const FloatRules rules{
      .format = to.format, .rounding = Rounding::toward_zero, .relu = d.take("relu")};
  const bool saturates = to.count == 4 ? !d.take_one("satfinite").empty() : d.take("satfinite");
  const std::vector<Slot> sources = to.count == 4
                                        ? d.source_words(1, 4, kF32)
                                        : std::vector{d.source(1, kF32), d.source(2, kF32)};
  const Slot random = d.source(to.count == 4 ? 2 : 3, kB32);
  note_evidence(d, to.count == 4 ? "the PTX ISA and vkuzo/quant_cast_bench" : "the PTX ISA");
  d.emit([=, result = d.destination(0, to, Fit::or_wider)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      u64 packed = 0;
      for (int element = to.count; const Slot source : sources) {
        const Real value = add_dither(ref::unpack(Format::f32, warp[source][lane]), rules.info(),
                                      dither_of(to, warp[random][lane], --element));
        packed =
            packed << to.element_bits() |
            rules.out(value, {}, saturates ? ref::Overflow::saturate : ref::Overflow::infinite);
      }
      warp[result][lane] = static_cast<u32>(packed);
    });
  });
}

void decode_scaled_conversion(Decoder& d) {
  const Type to = d.type("s2f6x2 bf16x2");
  const Type from =
      d.type(to.is_float() ? "s2f6x2 e4m3x2 e5m2x2 e2m3x2 e3m2x2 e2m1x2" : "f32 bf16x2");
  d.require(to.is_float() && from.is_float() ? ref::kBlackwell : ref::Availability{100, 121, "a"});
  if (!d.rounding("rn")) d.take_one("rn");
  const FloatRules rules{.format = Format::bf16, .relu = d.take("relu")};
  const bool saturates = to.is_float() ? d.take("satfinite") : !d.take_one("satfinite").empty();
  std::size_t next = 1;
  const Slot a = d.source(next++, from, Fit::or_wider);
  const Slot b = from.count == 1 ? d.source(next++, from) : a;
  const Slot scales = d.take(kScaled) ? d.source(next, kB16) : d.constant(0x7f7f);
  if (from.is_float() && to.is_float()) {
    const auto element = [&](int i) {
      const Slot product = d.temporary(2);
      map_slots<double, float, float>(
          d, product,
          {emit_widened(d, {from.format}, a, i * from.element_bits()).slot,
           emit_widened(d, {Format::ue8m0}, scales, 8 * i).slot},
          [](double value, double factor) { return value * factor; });
      return Wide{product, true};
    };
    return emit_rounded_pair(d, {rules, saturates}, d.destination(0, kB32, Fit::or_wider),
                             {element(0), element(1)}, 16);
  }
  const auto convert = [=](u64 bits, u64 scale) {
    const Real value = from.is_float()
                           ? ref::unpack(from.format, bits)
                           : ref::from_integer(extend(bits, 8, true), -kFixedFractionBits);
    const Real factor = ref::unpack(Format::ue8m0, scale);
    if (!to.is_float()) return to_fixed(ref::divide(value, factor), rules.relu);
    return rules.out(ref::multiply(value, factor), {},
                     saturates ? ref::Overflow::saturate : ref::Overflow::ieee);
  };
  const Type packed{Type::Kind::untyped, to.bits};
  const int shift = from.count == 1 ? 0 : from.element_bits();
  each_slot(d, {d.destination(0, packed, Fit::or_wider), packed},
            {{a, kB32}, {b, kB32}, {scales, kB16}}, [=](u64 high, u64 low, u64 scale) {
              return convert(high >> shift, scale >> 8) << to.element_bits() |
                     convert(low, scale & 0xff);
            });
}

}  // namespace tcsim::sim
