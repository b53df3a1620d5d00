// cvt and cvt.pack.
#include "sim/isa/convert_packed.h"
#include "sim/isa/float_steps.h"
#include "sim/isa/lanewise.h"
#include "sim/isa/vector_unit.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kConvertTypes =
    "u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 tf32 f32 f64 f16x2 bf16x2 e4m3x2 e5m2x2 e2m3x2 e3m2x2 "
    "e2m1x2 ue8m0x2 ue5m3x2";
constexpr std::string_view kToInteger = "rni rzi rmi rpi";

class Conversion {
 public:
  explicit Conversion(Decoder& decoder)
      : d_(decoder), to_(decoder.type(kConvertTypes)), from_(decoder.type(kConvertTypes)) {
    const bool ftz =
        (to_.is(Format::f32) || from_.is(Format::f32)) && to_.count == 1 && d_.take("ftz");
    in_ = {.format = from_.format, .ftz = ftz && from_.is(Format::f32) && !to_.is(Format::f16)};
    out_ = {.format = to_.format, .ftz = ftz && to_.is(Format::f32)};
    for (const Type type : {to_, from_}) {
      if (type.is(Format::bf16) || type.is(Format::tf32)) d_.require({80});
      if (type.is(Format::e4m3) || type.is(Format::e5m2)) d_.require({89});
      if (type.is_float() &&
          one_of(type.format, {Format::e2m3, Format::e3m2, Format::e2m1, Format::ue8m0}))
        d_.require(ref::kBlackwell);
      if (type.is(Format::ue5m3)) {
        d_.require(ref::kRubin);
        note_evidence(d_, "the PTX ISA");
      }
    }
    if (to_.count == 2 && from_.count == 2 && (to_.is(Format::bf16) || from_.is(Format::bf16)))
      d_.require(ref::kBlackwell);
    result_ = d_.destination(0, to_, Fit::or_wider);
    source_ = d_.source(1, from_, Fit::or_wider);
  }

  void decode() {
    if (decode_on_host()) return;
    if (to_.is_float() && from_.is_float()) {
      between_floats();
      const bool narrows = out_.info().fraction_bits < in_.info().fraction_bits;
      if (narrows && out_.info().is_signed && from_.bits <= 32 && d_.take("pzo")) clear_zeros();
      return;
    }
    if (to_.count != 1 || from_.count != 1)
      bad_input("a packed type converts only to and from floats");
    if (to_.is_float()) return integer_to_float();
    if (from_.is_float()) return float_to_integer();
    between_integers();
  }

 private:
  /// Emits a conversion between f32 and a 16-bit float in one step if it is a common one: widening
  /// with no modifier, or narrowing with only .rn. Returns whether it did.
  bool decode_on_host() {
    if (in_.ftz || out_.ftz || from_.count != 1) return false;
    if (d_.remaining().empty() && to_ == kF32 && from_.is(Format::f16)) {
      map_warps(d_, result_, std::array{source_}, [](auto unit, const Lanes& x) TCSIM_INLINED {
        const auto values = from_f16(unit, array_of<u16>([&](int lane) { return x[lane]; }));
        return lanes_of([&](int lane) { return host::bits(values[lane]); });
      });
      return true;
    }
    if (from_ != kF32 || !(to_.is(Format::f16) || to_.is(Format::bf16)) ||
        d_.remaining().size() != 1 || !d_.rounding("rn"))
      return false;
    const std::array pair = to_.count == 1 ? std::array{source_, d_.constant(0)}
                                           : std::array{d_.source(2, from_), source_};
    if (to_.is(Format::f16)) {
      map_warps(d_, result_, pair,
                [](auto unit, const Lanes& low, const Lanes& high) TCSIM_INLINED {
                  const auto rounded = [unit](const Lanes& x) TCSIM_INLINED {
                    return to_f16(unit, array_of<float>([&](int lane) {
                                    return host::value(host::bits(host::value(x[lane])));
                                  }));
                  };
                  const auto lows = rounded(low);
                  const auto highs = rounded(high);
                  return lanes_of([&](int lane) { return u32{highs[lane]} << 16 | lows[lane]; });
                });
    } else if (to_.count == 1) {
      map_slots<u32, u32>(d_, result_, {source_}, [](u32 x) { return host::to_bf16(x); });
    } else {
      map_slots<u32, u32, u32>(d_, result_, pair, [](u32 low, u32 high) {
        return host::to_bf16(high) << 16 | host::to_bf16(low);
      });
    }
    return true;
  }

  Rounding take_rounding(std::string_view choices) {
    const auto rounding = d_.rounding(choices);
    if (!rounding) d_.take_one(choices);
    return rounding.value_or(Rounding::nearest_even);
  }

  /// Limits the source to the range of the result's type, and extends it to a whole Word.
  template <class Word>
  void emit_saturated(Slot result) {
    using Signed = std::make_signed_t<Word>;
    const auto largest = [](Type type) { return low_bits(type.bits - (type.is_signed() ? 1 : 0)); };
    const auto mask = static_cast<Word>(low_bits(from_.bits));
    const auto most = static_cast<Word>(std::min(largest(to_), largest(from_)));
    const auto emit = [&](auto limit) {
      if (to_.bits > 32) return map_slots<Word, Word>(d_, result, {source_}, limit);
      map_slots<u32, Word>(d_, result, {source_}, limit);
    };
    if (!from_.is_signed())
      return emit([mask, most](Word x) { return std::min(x & mask, Word{most}); });
    emit([mask, most, sign = mask - (mask >> 1), least = to_.is_signed() ? ~most : 0](Word x) {
      const auto value = static_cast<Signed>(((x & mask) ^ sign) - sign);
      return std::min(std::max(value, static_cast<Signed>(least)), static_cast<Signed>(most));
    });
  }

  void between_integers() {
    if (d_.take("sat")) {
      if (from_.bits == 64) return emit_saturated<u64>(result_);
      emit_saturated<u32>(result_);
      if (to_.bits < 64) return;
      source_ = result_;
    }
    // The source is extended as its type says, and so is the result, for a wider register.
    const auto extension = [](Type type) {
      const auto mask = static_cast<u32>(low_bits(std::min(type.bits, 32)));
      return [mask, sign = type.is_signed() ? mask - (mask >> 1) : 0](u32 x) {
        return ((x & mask) ^ sign) - sign;
      };
    };
    if (to_.bits < 64) {
      return map_slots<u32, u32>(
          d_, result_, {source_},
          [from = extension(from_), to = extension(to_)](u32 x) { return to(from(x)); });
    }
    if (from_.bits == 64) return emit_copy(d_, result_, source_, 2);
    map_slots<WordPair, u32>(
        d_, result_, {source_},
        [from = extension(from_), is_signed = static_cast<u32>(from_.is_signed())](u32 x) {
          return WordPair{from(x), 0 - (from(x) >> 31 & is_signed)};
        });
  }

  void integer_to_float() {
    out_.rounding = take_rounding("rn rz rm rp");
    out_.sat = d_.take("sat");
    emit_from_integer(d_, out_, result_, from_, source_);
  }

  void float_to_integer() {
    const Rounding rounding = take_rounding(kToInteger);
    d_.take("sat");  // A conversion to an integer always saturates.
    const u64 for_nan = from_.bits == 64 || to_.bits == 64 ? u64{1} << (to_.bits - 1) : 0;
    emit_to_integer(d_, to_, result_, emit_widened(d_, in_, source_), rounding, for_nan);
  }

  /// .pzo turns each -0 of the result into +0.
  void clear_zeros() {
    d_.require(ref::kRubin);
    if (in_.ftz || out_.sat || out_.rounding == Rounding::nearest_away)
      bad_input(".pzo does not go with .ftz, .sat or .rna");
    map_slots<u32, u32>(d_, result_, {result_},
                        [sign = static_cast<u32>(out_.info().sign_bit()),
                         mask = static_cast<u32>(low_bits(to_.element_bits())),
                         shift = to_.bits - to_.element_bits()](u32 x) {
                          const u32 low = choose((x & mask) == sign, x ^ sign, x);
                          return choose(low >> shift == sign, low ^ sign << shift, low);
                        });
  }

  /// Divides a pair of f32 by the operand of .scaled::n1::ue8m0. A subnormal source counts as zero.
  void scale(std::array<Slot, 2>& pair) {
    d_.require(ref::kRubin);
    if (out_.rounding == Rounding::up) bad_input("a scaled conversion takes .rn or .rz");
    const Slot factor = d_.source(from_.count == 1 ? 3 : 2, Type{Type::Kind::untyped, 8});
    for (Slot& value : pair) {
      const Slot source = std::exchange(value, d_.temporary(1));
      map_slots<u32, float, u32>(
          d_, value, {source, factor},
          [least = std::ldexp(1.0F, in_.info().min_exponent())](float x, u32 power) {
            const u32 kept = choose(std::abs(x) < least, host::raw(x) & host::kSign, host::raw(x));
            const float quotient = host::value(kept) / host::value(host::from_ue8m0(power));
            // An overflow stays finite, for rounding toward zero.
            return host::raw(quotient) - u32{std::isinf(quotient) && !std::isinf(x)};
          });
    }
  }

  void between_floats() {
    if (from_.is(Format::tf32) || (to_.count != from_.count && !from_.is(Format::f32)))
      bad_input("its two types do not go together");
    const ref::FormatInfo& to = out_.info();
    const ref::FormatInfo& from = in_.info();
    const auto integral = to_.format == from_.format ? d_.rounding(kToInteger) : std::nullopt;
    const bool narrow = to.bits <= 8;
    if (to.fraction_bits < from.fraction_bits && !(to_.is(Format::bf16) && from_.is(Format::f16))) {
      out_.rounding = take_rounding(to_.is(Format::ue8m0)   ? "rz rp"
                                    : to_.is(Format::ue5m3) ? "rn rz rp"
                                    : to_.is(Format::tf32)  ? "rn rz rna"
                                    : to_.count == 2        ? "rn rz"
                                                            : "rn rz rm rp");
      if (narrow && to.is_signed && out_.rounding != Rounding::nearest_even)
        d_.require(ref::kRubin);
    } else if (to_.format != from_.format) {
      out_.rounding = d_.rounding().value_or(Rounding::nearest_even);
    }
    const bool half_or_less = to.fraction_bits <= 10;
    out_.relu =
        half_or_less && !to_.is(Format::ue5m3) && !from_.is(Format::ue5m3) && d_.take("relu");
    out_.sat = to_.count == 1 && !out_.relu && d_.take("sat");
    const bool saturate = narrow && to.is_signed ? !d_.take_one("satfinite").empty()
                                                 : half_or_less && d_.take("satfinite");
    const bool plain = !in_.ftz && !out_.ftz && !out_.sat && !integral;

    if (plain && to_.format == from_.format && !to_.is(Format::f16) && to_.count == 1)
      return emit_copy(d_, result_, source_, to_.words());
    if (plain && from_.is(Format::bf16) && to_.is(Format::f32))
      return map_slots<u32, u32>(d_, result_, {source_}, [](u32 a) { return a << 16; });
    if (out_.rounding == Rounding::nearest_away) {
      // ptxas adds half a unit to any finite number and drops the low bits.
      return map_slots<u32, u32>(d_, result_, {source_}, [back = saturate ? 0x2000U : 0](u32 a) {
        const auto is_finite = [](u32 x) { return (x & ~host::kSign) < 0x7f80'0000; };
        const u32 rounded = choose(is_finite(a), a + 0x1000, a) & ~0x1fffU;
        return choose(is_finite(rounded), rounded, rounded - back);
      });
    }
    if (to_.is(Format::f16) && from.bits <= 8 && from.is_signed && !saturate)
      return emit_widened_to_f16x2(d_, from_.format, from_.element_bits(), out_.relu, result_,
                                   source_);
    const Narrowing how{out_, saturate, (to.bits == 64 || from.bits == 64) && !out_.sat};
    const Wide first = emit_widened(d_, in_, source_);
    if (to_.count == 1)
      return emit_rounded(d_, how, result_, integral ? emit_integral(d_, first, *integral) : first);
    std::array pair =
        from_.count == 1
            ? std::array{d_.source(2, from_), first.slot}
            : std::array{first.slot, emit_widened(d_, in_, source_, from_.element_bits()).slot};
    if (narrow && !to_.is(Format::ue8m0) && d_.take("scaled::n1::ue8m0")) scale(pair);
    if (to_.is(Format::ue5m3)) {
      for (Slot& value : pair) {
        const Slot source = std::exchange(value, d_.temporary(1));
        map_slots<u32, u32>(d_, value, {source}, [](u32 x) { return x & ~host::kSign; });
      }
    }
    emit_rounded_pair(d_, how, result_, pair, to_.element_bits());
  }

  Decoder& d_;
  Type to_;
  Type from_;
  FloatRules in_;
  FloatRules out_;
  Slot result_ = 0;
  Slot source_ = 0;
};

void convert(Decoder& d) {
  if (d.has("rs")) return decode_stochastic_conversion(d);
  if (d.has("s2f6x2") || d.has(kScaled)) return decode_scaled_conversion(d);
  Conversion(d).decode();
}

void convert_and_pack(Decoder& d) {
  d.take_one("sat");
  const Type to = d.type("u16 s16 u8 s8 u4 s4 u2 s2");
  const std::array in{d.source(1, d.type("s32")), d.source(2, kS32),
                      to.bits < 16 ? d.source(3, d.type("b32")) : d.constant(0)};
  const Clamp clamp(to.bits, to.is_signed());
  map_slots<u32, s32, s32, u32>(
      d, d.destination(0, kU32), in,
      [bits = to.bits, mask = word_mask(to), least = static_cast<s32>(clamp.least),
       most = static_cast<s32>(clamp.most)](s32 a, s32 b, u32 c) {
        const auto field = [&](s32 x) { return std::min(std::max(x, +least), +most) & mask; };
        return (c << bits | field(a)) << bits | field(b);
      });
}

}  // namespace

void add_conversion_instructions(InstructionSet& set) {
  set.add("cvt", convert, Operation::convert);
  set.add("cvt.pack", convert_and_pack);
}

}  // namespace tcsim::sim
