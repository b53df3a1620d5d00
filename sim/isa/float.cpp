// Exactly rounded float arithmetic, in every width.
#include <cmath>

#include "sim/isa/approximate.h"
#include "sim/isa/convert_packed.h"
#include "sim/isa/float_modifiers.h"
#include "sim/isa/float_steps.h"
#include "sim/isa/host_rounding.h"
#include "sim/isa/vector_unit.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kArithmeticTypes = "f16 f16x2 bf16 bf16x2 f32 f32x2 f64 e4m3x4 e5m2x4";

// Each operation is the host's own, which IEEE 754 defines as the chip's but for NaNs and flushing.
struct Add {
  static constexpr int kSources = 2;
  static auto host(auto a, auto b, auto /*c*/) { return a + b; }
};

struct Subtract {
  static constexpr int kSources = 2;
  static auto host(auto a, auto b, auto /*c*/) { return a - b; }
};

struct Multiply {
  static constexpr int kSources = 2;
  static auto host(auto a, auto b, auto /*c*/) { return a * b; }
};

struct MultiplyAdd {
  static constexpr int kSources = 3;
  static auto host(auto a, auto b, auto c) { return std::fma(a, b, c); }
};

struct Divide {
  static constexpr int kSources = 2;
  static auto host(auto a, auto b, auto /*c*/) { return a / b; }
};

struct Reciprocal {
  static constexpr int kSources = 1;
  static auto host(auto a, auto /*b*/, auto /*c*/) { return 1 / a; }
};

struct SquareRoot {
  static constexpr int kSources = 1;
  static auto host(auto a, auto /*b*/, auto /*c*/) { return std::sqrt(a); }
};

template <class Arithmetic>
constexpr bool kMultiplies =
    std::is_same_v<Arithmetic, Multiply> || std::is_same_v<Arithmetic, MultiplyAdd>;

/// Of several f64 NaNs, the chip passes on B's, then C's, then A's; division prefers A's.
template <class Arithmetic>
u64 nan_result(u64 a, u64 b, u64 c) {
  const auto or_else = [](u64 x, u64 other) {
    return choose(std::isnan(std::bit_cast<double>(x)), x | u64{1} << 51, other);
  };
  constexpr u64 kDefault = 0xfff8'0000'0000'0000;
  if (std::is_same_v<Arithmetic, Divide>) return or_else(a, or_else(b, kDefault));
  if (Arithmetic::kSources == 1) return or_else(a, kDefault);
  if (Arithmetic::kSources == 2) return or_else(b, or_else(a, kDefault));
  return or_else(b, or_else(c, or_else(a, kDefault)));
}

/// The result of an f32 form with .ftz. A tiny sum is exact, and no root is tiny.
template <class Arithmetic>
float flushed_result(float a, float b, float c) {
  using host::flush;
  const float value = Arithmetic::host(flush(a), flush(b), flush(c));
  if (std::is_same_v<Arithmetic, Reciprocal>) return flush(value, 2 / flush(a));
  if (kMultiplies<Arithmetic> || std::is_same_v<Arithmetic, Divide>)
    return flush(value, Arithmetic::host(2 * flush(a), flush(b), 2 * flush(c)));
  return flush(value);
}

template <class Arithmetic>
void emit_f32(Body& d, const FloatRules& rules, Slot result, std::array<Slot, 3> in) {
  const host::Limits<u32> limits(rules.info(), rules.sat);
  if (rules.ftz) {
    return map_rounded<u32, float, float, float>(
        d, rules.rounding, result, in, [limits](float a, float b, float c) {
          return limits(host::raw(flushed_result<Arithmetic>(a, b, c)));
        });
  }
  if (rules.sat || rules.rounding != Rounding::nearest_even) {
    return map_rounded<u32, float, float, float>(
        d, rules.rounding, result, in, [limits](float a, float b, float c) {
          return limits(host::raw(Arithmetic::host(a, b, c)));
        });
  }
  map_slots<u32, float, float, float>(d, result, in, [](float a, float b, float c) {
    return host::bits(Arithmetic::host(a, b, c));
  });
}

template <class Arithmetic>
void emit_f64(Body& d, Rounding rounding, Slot result, std::array<Slot, 3> in) {
  map_rounded<u64, u64, u64, u64>(d, rounding, result, in, [](u64 a, u64 b, u64 c) {
    const double value = Arithmetic::host(std::bit_cast<double>(a), std::bit_cast<double>(b),
                                          std::bit_cast<double>(c));
    return choose(std::isnan(value), nan_result<Arithmetic>(a, b, c), std::bit_cast<u64>(value));
  });
}

// A sum or a product of 16-bit floats can be rounded to f32 first with no harm, since f32 has more
// than twice their precision (Figueroa, 1995). A fused multiply-add is rounded to odd.

template <class Arithmetic, bool kFlushes>
void emit_f16(Body& d, Type t, const FloatRules& rules, Slot result, std::array<Slot, 3> in) {
  const auto step = [limits = host::Limits<u16>(rules.info(), rules.sat, rules.relu),
                     mask = word_mask(t)](auto unit, const Lanes& x, const Lanes& y,
                                          const Lanes& z) TCSIM_INLINED {
    const auto widened = [unit](const Lanes& words) TCSIM_INLINED {
      const host::Fields<u16> fields(ref::info(Format::f16), kFlushes);
      return from_f16(unit, array_of<u16, kHalves>(
                                [&](int i) { return fields.flush(element_of<u16>(words, i)); }));
    };
    const auto a = widened(x);
    const auto b = widened(y);
    const auto c = widened(z);
    const Halves halves =
        to_f16(unit, array_of<float, kHalves>([&](int i) {
                 constexpr float kLeastKept =
                     0x1p-14F - 0x1p-26F;  // It rounds up to the least normal f16.
                 const u32 bits = Arithmetic::kSources == 3
                                      ? host::sum_to_odd(a[i] * b[i], c[i])
                                      : host::raw(Arithmetic::host(a[i], b[i], 0.0F));
                 const bool is_tiny = kFlushes && std::abs(host::value(bits)) < kLeastKept;
                 return host::value(choose(is_tiny, bits & host::kSign, bits));
               }));
    const Lanes words = from_halves([&](int i) { return limits(halves[i]); });
    return lanes_of([&](int lane) { return words[lane] & mask; });
  };
  map_warps(d, result, in, step);
}

template <class Arithmetic>
void emit_bf16(Body& d, Type t, const FloatRules& rules, Slot result, std::array<Slot, 3> in) {
  const auto step = [limits = host::Limits<u16>(rules.info(), false, rules.relu),
                     mask = word_mask(t)](auto, const Lanes& a, const Lanes& b, const Lanes& c) {
    const auto compute = [&](std::array<Lanes, 2>& out) {
      const auto low = [](u32 x) { return host::value(x << 16); };
      const auto high = [](u32 x) { return host::value(x & 0xffff'0000); };
      for (int i = 0; i < kWarpSize; ++i) {
        out[0][i] = host::raw(Arithmetic::host(low(a[i]), low(b[i]), low(c[i])));
        out[1][i] = host::raw(Arithmetic::host(high(a[i]), high(b[i]), high(c[i])));
      }
    };
    std::array<std::array<Lanes, 2>, 2> bounds;  // NOLINT(*-member-init)
    constexpr bool kFused = Arithmetic::kSources == 3;
    if constexpr (kFused) {
      const auto compute_rounded = [&](Rounding rounding, std::array<Lanes, 2>& out) {
        const HostRounding mode(rounding, &out);
        compute(out);
      };
      compute_rounded(Rounding::down, bounds[0]);
      compute_rounded(Rounding::up, bounds[1]);
    } else {
      compute(bounds[0]);
    }
    // The host's NaN has no bit in its low half, so rounding leaves it a NaN.
    const Lanes pairs = lanes_of([&](int i) {
      const auto rounded = [&](int half) {
        const u32 x =
            kFused ? host::to_odd(bounds[0][half][i], bounds[1][half][i]) : bounds[0][half][i];
        return x + 0x7fff + (x >> 16 & 1);
      };
      return (rounded(1) & 0xffff'0000) | rounded(0) >> 16;
    });
    const Lanes words = from_halves([&](int i) { return limits(element_of<u16>(pairs, i)); });
    return lanes_of([&](int lane) { return words[lane] & mask; });
  };
  map_warps(d, result, in, step);
}

template <class Arithmetic>
void emit_on_slots(Body& d, Type t, const FloatRules& rules, Slot result, std::array<Slot, 3> in) {
  if (t.is(Format::f64)) return emit_f64<Arithmetic>(d, rules.rounding, result, in);
  if constexpr (Arithmetic::kSources > 1 && !std::is_same_v<Arithmetic, Divide>) {
    if (t.is(Format::bf16)) return emit_bf16<Arithmetic>(d, t, rules, result, in);
    if (t.is(Format::f16))
      return (rules.ftz ? emit_f16<Arithmetic, true> : emit_f16<Arithmetic, false>)(d, t, rules,
                                                                                    result, in);
  }
  for (Slot i = 0; std::cmp_less(i, t.count); ++i)
    emit_f32<Arithmetic>(d, rules, result + i, {in[0] + i, in[1] + i, in[2] + i});
}

void emit_product(Body& d, Type t, const FloatRules& rules, Slot result, Slot a, Slot b) {
  if (const auto& fusion = d.instruction().fusion) {
    emit_copy(d, fusion->factors, a, t.words());
    emit_copy(d, fusion->factors + 2, b, t.words());
  }
  emit_on_slots<Multiply>(d, t, rules, result, {a, b, d.constant(0, 2)});
}

Slot negation_of(Body& d, Type t, Slot slot) {
  u64 signs = 0;
  for (int i = 0; i < t.count; ++i) signs |= ref::info(t.format).sign_bit() << i * t.element_bits();
  const Slot negated = d.temporary(2);
  with_word(t, [&]<class T>(T) {
    map_slots<T, T>(d, negated, {slot}, [signs](T x) { return x ^ static_cast<T>(signs); });
  });
  return negated;
}

void emit_fused_sum(Body& d, Type t, const FloatRules& rules, const ir::Fusion& fusion, Slot result,
                    std::array<Slot, 3> in, bool subtracts) {
  const bool is_first = fusion.position == 1;
  const Slot a = fusion.negated != (subtracts && !is_first) ? negation_of(d, t, fusion.factors)
                                                            : fusion.factors;
  const Slot c = !is_first ? in[0] : subtracts ? negation_of(d, t, in[1]) : in[1];
  emit_on_slots<MultiplyAdd>(d, t, rules, result, {a, fusion.factors + 2, c});
}

template <class Arithmetic>
void emit_arithmetic(Decoder& d, Type t, const FloatRules& rules) {
  std::array<Slot, 3> in{};
  for (int i = 0; i < 3; ++i)
    in.at(i) = i < Arithmetic::kSources ? d.source(i + 1, t) : d.constant(0, 2);
  d.emit_after_passes([t, rules, in, result = d.destination(0, t)](Body& body) {
    if (std::is_same_v<Arithmetic, Multiply>)
      return emit_product(body, t, rules, result, in[0], in[1]);
    if (body.instruction().may_fuse) {
      const EvidenceUse& evidence = body.evidence({std::string(kFusion), EvidenceLevel::inferred,
                                                   "ptxas may fuse them; tcsim follows its rules"});
      body.emit([&evidence](Warp&, LaneMask) { evidence.mark(); });
    }
    if (const auto& fusion = body.instruction().fusion)
      return emit_fused_sum(body, t, rules, *fusion, result, in,
                            std::is_same_v<Arithmetic, Subtract>);
    emit_on_slots<Arithmetic>(body, t, rules, result, in);
  });
}

/// Blackwell's forms whose last source and result are f32, and whose other sources are 16-bit.
template <class Arithmetic>
void emit_mixed(Decoder& d, const FloatRules& rules) {
  d.require({100});
  const Type half = d.type("f16 bf16");
  std::array<Slot, 3> in{0, 0, d.constant(0)};
  for (int i = 0; i < Arithmetic::kSources; ++i) {
    const Type type = i + 1 < Arithmetic::kSources ? half : kF32;
    in.at(i) = emit_widened(d, {type.format}, d.source(i + 1, type)).slot;
  }
  emit_f32<Arithmetic>(d, rules, d.destination(0, kF32), in);
}

/// Rubin's forms on pairs, whose types are not all the same.
template <class Arithmetic>
void emit_mixed_pairs(Decoder& d, Type t) {
  constexpr bool kIsProduct = std::is_same_v<Arithmetic, Multiply>;
  d.require(ref::kRubin);
  note_evidence(d, "the PTX ISA");
  const auto halves = [&](Slot source, Type type) {
    return std::array{emit_widened(d, {type.format}, source).slot,
                      emit_widened(d, {type.format}, source, 16).slot};
  };
  const Slot zero = d.constant(0, 2);
  const Slot result = d.destination(0, t);
  if (t.is(Format::f32)) {
    if (kIsProduct) bad_input("its types do not go together");
    const auto rounding = d.rounding();
    if (!rounding && Arithmetic::kSources == 3) d.take_one("rn rz rm rp");
    const FloatRules rules{.rounding = rounding.value_or(Rounding::nearest_even)};
    const Type half = d.type("f16x2 bf16x2");
    const std::array a = halves(d.source(1, half), half);
    const Slot b = d.source(2, d.type("f32x2"));
    const Slot c = Arithmetic::kSources == 3 ? d.source(3, d.type("f32x2")) : zero;
    for (const Slot i : {0, 1}) emit_f32<Arithmetic>(d, rules, result + i, {a.at(i), b + i, c + i});
    return;
  }
  if (Arithmetic::kSources == 3) bad_input("its types do not go together");
  if (kIsProduct && !d.has("f32x2")) {
    // The second factor is rounded to the type of the first.
    const Slot a = d.source(1, d.type(t.is(Format::f16) ? "f16x2" : "bf16x2"));
    const Type other = d.type(t.is(Format::f16) ? "bf16x2" : "f16x2");
    const Slot b = d.temporary(1);
    emit_rounded_pair(d, {{t.format}}, b, halves(d.source(2, other), other), 16);
    return emit_on_slots<Multiply>(d, t, {t.format}, result, {a, b, zero});
  }
  // Rounding toward zero twice is the same as once.
  if (!d.rounding("rz")) d.take_one("rz");
  const FloatRules rules{.rounding = Rounding::toward_zero,
                         .ftz = t.is(Format::f16) && !d.take_one("ftz").empty()};
  const std::array in{d.source(1, d.type("f32x2")), d.source(2, d.type("f32x2"))};
  const Slot wide = d.temporary(2);
  for (const Slot i : {0, 1})
    emit_f32<Arithmetic>(d, rules, wide + i, {in[0] + i, in[1] + i, zero});
  emit_rounded_pair(d, {{t.format, rules.rounding}}, result, {wide, wide + 1}, 16);
  if (!rules.ftz) return;
  map_elements<u16>(
      d, t, result, {result, zero, zero},
      [f = host::Fields<u16>(ref::info(t.format), true)](u16 x, u16, u16) { return f.flush(x); });
}

/// The result for floats of at most 8 bits, as an f32 that is rounded to odd. Their product is
/// exact, unless a ue8m0 takes it so far out of range that the plain result rounds alike.
template <class Arithmetic>
u32 narrow_result(float a, float b, float c) {
  if (std::is_same_v<Arithmetic, Multiply>) return host::raw(a * b);
  if (Arithmetic::kSources == 2)
    return host::sum_to_odd(a, std::is_same_v<Arithmetic, Add> ? b : -b);
  const float product = a * b;
  return choose((product == 0) | std::isinf(product), host::raw(std::fma(a, b, c)),
                host::sum_to_odd(product, c));
}

/// The forms on four narrow floats.
template <class Arithmetic>
void emit_quadruples(Decoder& d, Type t) {
  d.require({100, 103, "a"});
  note_evidence(d, "the PTX ISA");
  d.rounding("rn");
  const Narrowing how{{t.format}, d.take("satfinite")};
  std::array<TypedSlot, 3> in{};
  for (int i = 0; i < 3; ++i) {
    const bool is_named = i < (kMultiplies<Arithmetic> ? 2 : 1);
    const Type type = is_named ? d.type("e5m2x4 e4m3x4 e3m2x4 e2m3x4 e2m1x4 e2m1p4x4 ue8m0x4") : t;
    in.at(i) = i < Arithmetic::kSources ? TypedSlot{d.source(i + 1, type), type}
                                        : TypedSlot{d.constant(0), kF32};
  }
  const auto result_of = [&](int element) {
    const auto wide = [&](TypedSlot x) {
      return emit_widened(d, {x.type.format}, x.slot, element * x.type.element_bits()).slot;
    };
    const std::array values{wide(in[0]), wide(in[1]), wide(in[2])};
    map_slots<u32, float, float, float>(d, values[0], values, [](float a, float b, float c) {
      return narrow_result<Arithmetic>(a, b, c);
    });
    return values[0];
  };
  const Slot pairs = d.temporary(2);
  for (const int i : {0, 1})
    emit_rounded_pair(d, how, pairs + i, {result_of(2 * i), result_of(2 * i + 1)}, 8);
  map_slots<u32, u32, u32>(d, d.destination(0, t), {pairs, pairs + 1},
                           [](u32 low, u32 high) { return high << 16 | low; });
}

/// Gives +0 for a factor that a tensor copy filled in beyond the edge of its tensor.
void emit_fma_oob(Decoder& d, Type t, const FloatRules& rules) {
  d.require({90});
  const std::array in{d.source(1, t), d.source(2, t), d.source(3, t)};
  const Slot plain = d.temporary(1);
  emit_on_slots<MultiplyAdd>(d, t, rules, plain, in);
  map_elements<u16>(d, t, d.destination(0, t), {in[0], in[1], plain}, [](u16 a, u16 b, u16 sum) {
    constexpr u16 kOutOfBoundsNan = 0x7ff7;
    return choose<u16>((a & 0x7fff) == kOutOfBoundsNan, 0,
                       choose<u16>((b & 0x7fff) == kOutOfBoundsNan, 0, sum));
  });
}

template <class Arithmetic>
void arithmetic(Decoder& d) {
  constexpr bool kFused = Arithmetic::kSources == 3;
  const Type t = d.type(kArithmeticTypes);
  if (t.count == 4) return emit_quadruples<Arithmetic>(d, t);
  if (t.count == 2 && (d.has("f16x2") || d.has("bf16x2") || d.has("f32x2")))
    return emit_mixed_pairs<Arithmetic>(d, t);
  FloatRules rules = take_rules(d, t, kFused, true);
  if (!kFused && t.is(Format::bf16)) d.require({90});
  rules.relu = kFused && t.element_bits() == 16 && !rules.sat && d.take("relu");
  if (kFused && t.element_bits() == 16 && !rules.ftz && d.take("oob"))
    return emit_fma_oob(d, t, rules);
  const bool mixed = t.bits == 32 && t.count == 1 && (d.has("f16") || d.has("bf16"));
  if (mixed && !rules.ftz && !std::is_same_v<Arithmetic, Multiply>)
    return emit_mixed<Arithmetic>(d, rules);
  emit_arithmetic<Arithmetic>(d, t, rules);
}

/// div, rcp and sqrt.
template <class Arithmetic>
void exact_or_approximate(Decoder& d) {
  if (std::is_same_v<Arithmetic, Divide> && (d.has("approx") || d.has("full"))) {
    const FloatRules rules = take_flush(d, d.type("f32"));
    const bool full = d.take_one("approx full") == "full";
    const std::array in{d.source(1, kF32), d.source(2, kF32)};
    return d.emit_after_passes([=, result = d.destination(0, kF32)](Body& body) {
      const auto [dividend, reciprocal] = emit_quotient_factors(body, in, full, rules.ftz);
      emit_product(body, kF32, rules, result, dividend, reciprocal);
    });
  }
  if (d.has("approx")) return decode_approximation(d);
  const Type t = d.type("f32 f64");
  emit_arithmetic<Arithmetic>(d, t, take_rules(d, t, true, false));
}

}  // namespace

void add_float_instructions(InstructionSet& set) {
  set.add_float("add", arithmetic<Add>, Operation::add);
  set.add_float("sub", arithmetic<Subtract>, Operation::subtract);
  set.add_float("mul", arithmetic<Multiply>, Operation::multiply);
  set.add_float("fma", arithmetic<MultiplyAdd>, Operation::multiply_add);
  set.add_float("mad", arithmetic<MultiplyAdd>, Operation::multiply_add);
  set.add_float("div", exact_or_approximate<Divide>, Operation::divide);
  set.add_float("rcp", exact_or_approximate<Reciprocal>);
  set.add_float("sqrt", exact_or_approximate<SquareRoot>);
}

}  // namespace tcsim::sim
