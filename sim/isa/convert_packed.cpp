#include "sim/isa/convert_packed.h"

#include "sim/isa/float_steps.h"
#include "sim/isa/host_float.h"
#include "sim/isa/lanewise.h"

namespace tcsim::sim {
namespace {

/// The random bits for each element of a result, counted from the low end. With four elements, each
/// pair shares 16 bits, which the pair's upper element reads in reverse. The ISA shows this only in
/// a figure; vkuzo/quant_cast_bench measured it for e4m3 and e2m1.
std::vector<Dither> emit_dithers(Body& d, Type to, Slot random) {
  const int bits = to.is(Format::f16) ? 13 : 16;
  if (to.count == 2) return {{random, 0, bits}, {random, 16, bits}};
  const Slot shared = d.temporary(2);
  const u32 middle = to.is(Format::e2m1) ? 0xff00 : 0;  // e2m1 exchanges the two middle bytes.
  map_slots<WordPair, u32>(d, shared, {random}, [middle](u32 x) {
    const auto exchange = [](u32 word, u32 mask, int distance) {
      const u32 differing = (word ^ word >> distance) & mask;
      return word ^ differing ^ differing << distance;
    };
    const u32 forward = exchange(x, middle, 8);
    const u32 nibbles = exchange(exchange(forward, 0x00ff'00ff, 8), 0x0f0f'0f0f, 4);
    return WordPair{forward, exchange(exchange(nibbles, 0x3333'3333, 2), 0x5555'5555, 1)};
  });
  return {{shared, 0, bits}, {shared + 1, 0, bits}, {shared, 16, bits}, {shared + 1, 16, bits}};
}

constexpr s32 kFixedFractionBits = 6;

/// An f32 over the ue8m0 factor `scale`, as the byte of an s2f6 that is at least `least`.
u32 to_fixed(float x, u32 scale, float least, bool truncates) {
  // The power of two can be outside the range of f32, so it is applied in two parts.
  const s32 power = kFixedFractionBits + 127 - static_cast<s32>(scale);
  const auto factor = [](s32 exponent) { return host::value((exponent + 127) << 23); };
  const float units = x * factor(power >> 1) * factor(power - (power >> 1));
  const u32 within = choose(units < 127, choose(units > least, host::raw(units), host::raw(least)),
                            host::raw(127));
  // The addition rounds to a whole number, which is then in the low bits.
  const u32 nearest = host::raw(host::value(within) + 0x1.8p23F);
  const auto whole = static_cast<u32>(static_cast<s32>(host::value(within)));
  return choose(scale == 0xff, 0x7fU, choose(truncates, whole, nearest) & 0xff);
}

}  // namespace

void note_evidence(Decoder& d, std::string_view source) {
  const EvidenceUse& use = d.evidence({d.opcode(), EvidenceLevel::inferred, std::string(source)});
  d.emit([&use](Warp&, LaneMask) { use.mark(); });
}

void decode_stochastic_conversion(Decoder& d) {
  d.require({100, 107, "a"});
  d.take("rs");
  const Type to = d.type("f16x2 bf16x2 e4m3x4 e5m2x4 e2m3x4 e3m2x4 e2m1x4");
  d.type("f32");
  const FloatRules rules{.format = to.format, .relu = d.take("relu")};
  const bool saturates = to.count == 4 ? !d.take_one("satfinite").empty() : d.take("satfinite");
  const std::vector<Slot> sources = to.count == 4
                                        ? d.source_words(1, 4, kF32)
                                        : std::vector{d.source(1, kF32), d.source(2, kF32)};
  const Slot random = d.source(to.count == 4 ? 2 : 3, kB32);
  note_evidence(d, to.count == 4 ? "the PTX ISA and vkuzo/quant_cast_bench" : "the PTX ISA");
  const std::vector<Dither> dithers = emit_dithers(d, to, random);
  const Slot result = d.destination(0, to, Fit::or_wider);
  const Slot packed = d.temporary(1);
  for (int element = to.count; const Slot source : sources) {
    const Slot upper = element == to.count ? d.constant(0) : packed;
    --element;
    emit_dithered(d, {rules, saturates}, element == 0 ? result : packed, source, dithers[element],
                  upper, to.element_bits());
  }
}

void decode_scaled_conversion(Decoder& d) {
  const Type to = d.type("s2f6x2 bf16x2");
  const Type from =
      d.type(to.is_float() ? "s2f6x2 e4m3x2 e5m2x2 e2m3x2 e3m2x2 e2m1x2 ue5m3x2" : "f32 bf16x2");
  d.require(to.is_float() && from.is_float() ? ref::kBlackwell : ref::Availability{100, 121, "a"});
  const bool truncates = !to.is_float() && d.rounding("rz");
  if (!truncates && !d.rounding("rn")) d.take_one("rn");
  if (truncates || from.is(Format::ue5m3)) d.require(ref::kRubin);
  const FloatRules rules{.format = Format::bf16, .relu = !from.is(Format::ue5m3) && d.take("relu")};
  const bool saturates = to.is_float() ? d.take("satfinite") : !d.take_one("satfinite").empty();
  std::size_t next = 1;
  const Slot a = d.source(next++, from, Fit::or_wider);
  const Slot b = from.count == 1 ? d.source(next++, from) : a;
  const Slot scales = d.take(kScaled) ? d.source(next, kB16) : d.constant(0x7f7f);
  const Slot result = d.destination(0, {Type::Kind::untyped, to.bits}, Fit::or_wider);
  const auto element = [&](int i) {
    if (from.count == 1) return i == 0 ? b : a;
    if (from.is_float()) return emit_widened(d, {from.format}, a, i * from.element_bits()).slot;
    const Slot value = d.temporary(1);
    map_slots<float, u32>(d, value, {a}, [shift = 24 - 8 * i](u32 x) {
      return static_cast<float>(static_cast<s32>(x << shift) >> 24) / (1 << kFixedFractionBits);
    });
    return value;
  };
  const std::array values{element(0), element(1)};
  if (!to.is_float()) {
    return map_slots<u32, float, float, u32>(
        d, result, {values[0], values[1], scales},
        [truncates, least = rules.relu ? 0.0F : -128.0F](float low, float high, u32 scale) {
          return to_fixed(high, scale >> 8 & 0xff, least, truncates) << 8 |
                 to_fixed(low, scale & 0xff, least, truncates);
        });
  }
  // A product is exact in f32, unless it is too large for bf16 too.
  const Slot products = d.temporary(2);
  map_slots<WordPair, float, float, u32>(
      d, products, {values[0], values[1], scales}, [](float low, float high, u32 scale) {
        return WordPair{host::raw(low * host::value(host::from_ue8m0(scale))),
                        host::raw(high * host::value(host::from_ue8m0(scale >> 8)))};
      });
  emit_rounded_pair(d, {rules, saturates}, result, {products, products + 1}, 16);
}

}  // namespace tcsim::sim
