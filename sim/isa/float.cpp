// Exactly rounded float arithmetic, in every width.
#include <cmath>

#include "sim/isa/approximate.h"
#include "sim/isa/host_float.h"
#include "sim/isa/lanewise.h"
#include "sim/machine/float_rules.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kFloatTypes = "f16 f16x2 bf16 bf16x2 f32 f64";
constexpr std::string_view kArithmeticTypes = "f16 f16x2 bf16 bf16x2 f32 f32x2 f64";

FloatRules take_flush(Decoder& d, Type type) {
  if (type.is(Format::bf16)) d.require({80});
  if (type.is(Format::f32) && type.count == 2) d.require({100});
  return {.format = type.format,
          .ftz = one_of(type.format, {Format::f16, Format::f32}) && d.take("ftz")};
}

FloatRules take_rules(Decoder& d, Type type, bool must_round, bool may_saturate) {
  FloatRules rules = take_flush(d, type);
  const std::string_view choices = type.element_bits() == 16 ? "rn" : "rn rz rm rp";
  if (const auto rounding = d.rounding(choices)) {
    rules.rounding = *rounding;
  } else if (must_round) {
    d.take_one(choices);
  }
  rules.sat = may_saturate && type.bits <= 32 && !type.is(Format::bf16) && d.take("sat");
  return rules;
}

// Each operation is given twice: exactly, and in the host's floats for the forms with default
// rounding and no special modifier.
struct Add {
  static constexpr int kSources = 2;
  static Real exact(const Real& a, const Real& b, const Real& /*c*/, Rounding mode) {
    return ref::add(a, b, mode);
  }
  static auto host(auto a, auto b, auto /*c*/) { return a + b; }
};

struct Subtract {
  static constexpr int kSources = 2;
  static Real exact(const Real& a, const Real& b, const Real& /*c*/, Rounding mode) {
    return ref::add(a, -b, mode);
  }
  static auto host(auto a, auto b, auto /*c*/) { return a - b; }
};

struct Multiply {
  static constexpr int kSources = 2;
  static Real exact(const Real& a, const Real& b, const Real& /*c*/, Rounding /*mode*/) {
    return ref::multiply(a, b);
  }
  static auto host(auto a, auto b, auto /*c*/) { return a * b; }
};

struct MultiplyAdd {
  static constexpr int kSources = 3;
  static Real exact(const Real& a, const Real& b, const Real& c, Rounding mode) {
    return ref::add(ref::multiply(a, b), c, mode);
  }
  static auto host(auto a, auto b, auto c) { return std::fma(a, b, c); }
};

struct Divide {
  static constexpr int kSources = 2;
  static Real exact(const Real& a, const Real& b, const Real& /*c*/, Rounding /*mode*/) {
    return ref::divide(a, b);
  }
  static auto host(auto a, auto b, auto /*c*/) { return a / b; }
};

struct Reciprocal {
  static constexpr int kSources = 1;
  static Real exact(const Real& a, const Real& /*b*/, const Real& /*c*/, Rounding /*mode*/) {
    return ref::divide(ref::from_integer(1), a);
  }
  static auto host(auto a, auto /*b*/, auto /*c*/) { return 1 / a; }
};

struct SquareRoot {
  static constexpr int kSources = 1;
  static Real exact(const Real& a, const Real& /*b*/, const Real& /*c*/, Rounding /*mode*/) {
    return ref::square_root(a);
  }
  static auto host(auto a, auto /*b*/, auto /*c*/) { return std::sqrt(a); }
};

template <class Arithmetic>
constexpr bool kMultiplies =
    std::is_same_v<Arithmetic, Multiply> || std::is_same_v<Arithmetic, MultiplyAdd>;

/// Of several f64 NaNs, the chip passes on B's, then C's, then A's; division prefers A's.
template <class Arithmetic>
u64 nan_result(const FloatRules& rules, u64 a, u64 b, u64 c) {
  if (std::is_same_v<Arithmetic, Divide>) return rules.out({Real::Kind::nan}, {a, b});
  return rules.out({Real::Kind::nan}, {b, c, a});
}

template <class Arithmetic>
void emit_on_host(Body& d, Slot result, std::array<Slot, 3> in, bool ftz) {
  if (!ftz)
    return map_slots<u32, float, float, float>(d, result, in, [](float a, float b, float c) {
      return host::bits(Arithmetic::host(a, b, c));
    });
  map_slots<u32, float, float, float>(d, result, in, [](float a, float b, float c) {
    using host::flush;
    const float value = Arithmetic::host(flush(a), flush(b), flush(c));
    if (!kMultiplies<Arithmetic>) return host::bits(flush(value));
    return host::bits(flush(value, Arithmetic::host(2 * flush(a), flush(b), 2 * flush(c))));
  });
}

/// Emits a 16-bit FMA on both halves of a word. For a scalar type, the upper half is ignored.
void emit_half_fma(Body& d, Format format, Slot result, std::array<Slot, 3> in) {
  const auto emit = [&](auto widen, auto narrow) {
    map_slots<u32, u32, u32, u32>(d, result, in, [widen, narrow](u32 a, u32 b, u32 c) {
      const auto half = [&](int shift) {
        const auto value = [&](u32 x) { return host::value(widen(x >> shift)); };
        return narrow(host::fma_to_odd(value(a), value(b), value(c))) << shift;
      };
      return half(0) | half(16);
    });
  };
  if (format == Format::f16)
    return emit([](u32 x) { return host::from_f16(x); }, [](u32 x) { return host::to_f16(x); });
  emit([](u32 x) { return x << 16; }, [](u32 x) { return host::to_bf16(x); });
}

/// Sums and products are fused multiply-adds with a constant.
template <class Arithmetic>
void emit_half(Body& d, Format format, Slot result, std::array<Slot, 3> in) {
  const auto twice = [&](double value) { return d.constant(encode(format, value) * 0x1'0001); };
  if (std::is_same_v<Arithmetic, Add>) in = {in[1], twice(1), in[0]};
  if (std::is_same_v<Arithmetic, Subtract>) in = {in[1], twice(-1), in[0]};
  if (std::is_same_v<Arithmetic, Multiply>) in[2] = twice(-0.0);
  emit_half_fma(d, format, result, in);
}

template <class Arithmetic>
void emit_on_slots(Body& d, Type t, const FloatRules& rules, Slot result, std::array<Slot, 3> in) {
  const bool is_nearest = rules.rounding == Rounding::nearest_even && !rules.sat && !rules.relu;
  constexpr bool kAdds = std::is_same_v<Arithmetic, Add> || std::is_same_v<Arithmetic, Subtract>;
  if (t.is(Format::f32) && is_nearest && (!rules.ftz || kAdds || kMultiplies<Arithmetic>)) {
    for (Slot i = 0; std::cmp_less(i, t.count); ++i)
      emit_on_host<Arithmetic>(d, result + i, {in[0] + i, in[1] + i, in[2] + i}, rules.ftz);
    return;
  }
  if (t.element_bits() == 16 && is_nearest && !rules.ftz)
    return emit_half<Arithmetic>(d, t.format, result, in);
  if (t.is(Format::f64) && is_nearest) {
    return map_slots<u64, u64, u64, u64>(d, result, in, [rules](u64 a, u64 b, u64 c) {
      const double value = Arithmetic::host(std::bit_cast<double>(a), std::bit_cast<double>(b),
                                            std::bit_cast<double>(c));
      return std::isnan(value) ? nan_result<Arithmetic>(rules, a, b, c) : std::bit_cast<u64>(value);
    });
  }
  each_slot(d, {result, t}, {{in[0], t}, {in[1], t}, {in[2], t}},
            per_element(t, lane_function([rules](u64 a, u64 b, u64 c) {
                          const Real value = Arithmetic::exact(rules.in(a), rules.in(b),
                                                               rules.in(c), rules.rounding);
                          return value.is_nan() ? nan_result<Arithmetic>(rules, a, b, c)
                                                : rules.out(value);
                        })));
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
  std::vector<Type> types(Arithmetic::kSources + 1, half);
  types.front() = types.back() = kF32;
  each(d, types, [rules, half](u64 a, u64 b, u64 c) {
    const Real second = Arithmetic::kSources == 3 ? ref::unpack(half.format, b) : rules.in(b);
    return rules.out(
        Arithmetic::exact(ref::unpack(half.format, a), second, rules.in(c), rules.rounding));
  });
}

/// Gives +0 for a factor that a tensor copy filled in beyond the edge of its tensor.
void emit_fma_oob(Decoder& d, Type t, const FloatRules& rules) {
  d.require({90});
  each_element(d, t, 3, [rules](u64 a, u64 b, u64 c) -> u64 {
    constexpr u64 kOutOfBoundsNan = 0x7ff7;
    if ((a & 0x7fff) == kOutOfBoundsNan || (b & 0x7fff) == kOutOfBoundsNan) return 0;
    return rules.out(MultiplyAdd::exact(rules.in(a), rules.in(b), rules.in(c), rules.rounding));
  });
}

template <class Arithmetic>
void arithmetic(Decoder& d) {
  constexpr bool kFused = Arithmetic::kSources == 3;
  const Type t = d.type(kArithmeticTypes);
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

template <bool kNegate>
void change_sign(Decoder& d) {
  const Type t = d.type(kFloatTypes);
  const FloatRules rules = take_flush(d, t);
  if (t.is(Format::f32) && !rules.ftz)
    return map<u32, float>(d, {t, t},
                           [](float a) { return host::bits(kNegate ? -a : std::abs(a)); });
  each_element(d, t, 1, [rules](u64 a) {
    if (rules.info().is_nan(a)) return rules.out({Real::Kind::nan}, {a});
    return kNegate ? rules.flush(a) ^ rules.info().sign_bit()
                   : rules.flush(a) & ~rules.info().sign_bit();
  });
}

template <bool kGreatest>
void extremum(Decoder& d) {
  const Type t = d.type(kFloatTypes);
  const FloatRules rules = take_flush(d, t);
  const bool three = d.operand_count() == 4 && t.is(Format::f32);
  const bool nan_wins = t.bits < 64 && d.take("NaN");
  const bool xorsign = t.bits < 64 && !three && d.take("xorsign");
  if (xorsign) d.take_one("abs");
  const u64 sign = xorsign || (three && d.take("abs")) ? rules.info().sign_bit() : 0;
  d.require({three ? 100 : xorsign ? 86 : nan_wins || t.element_bits() == 16 ? 80 : 0});
  if (t.is(Format::f32) && !rules.ftz && !three && !nan_wins && !xorsign)
    return map<u32, u32, u32>(d, {t, t, t},
                              [](u32 a, u32 b) { return host::extremum<kGreatest>(a, b); });
  each_element(d, t, three ? 3 : 2, [=](u64 a, u64 b, u64 c) {
    const u64 chosen = rules.extremum(a & ~sign, b & ~sign, kGreatest, nan_wins);
    if (three) return rules.extremum(chosen, c & ~sign, kGreatest, nan_wins);
    return rules.info().is_nan(chosen) ? chosen : chosen | ((a ^ b) & sign);
  });
}

void copy_sign(Decoder& d) {
  const Type t = d.type("f32 f64");
  each(d, {t, t, t},
       [sign = ref::info(t.format).sign_bit()](u64 a, u64 b) { return (a & sign) | (b & ~sign); });
}

void test_class(Decoder& d) {
  // A bit for each class that passes: zero or normal, subnormal, infinite, NaN.
  static const std::map<std::string_view, u64> classes{{"finite", 0b0011}, {"infinite", 0b0100},
                                                       {"number", 0b0111}, {"notanumber", 0b1000},
                                                       {"normal", 0b0001}, {"subnormal", 0b0010}};
  const u64 passing = classes.at(d.take_one("finite infinite number notanumber normal subnormal"));
  const Type t = d.type("f32 f64");
  each(d, {kPredicate, t}, [=](u64 a) {
    const Real value = ref::unpack(t.format, a);
    return passing >> (value.is_nan()                        ? 3
                       : value.is_infinite()                 ? 2
                       : ref::info(t.format).is_subnormal(a) ? 1
                                                             : 0) &
           1;
  });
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
  set.add_float("neg", change_sign<true>, Operation::negate);
  set.add_float("abs", change_sign<false>);
  set.add_float("min", extremum<false>, Operation::extremum);
  set.add_float("max", extremum<true>, Operation::extremum);
  set.add_float("copysign", copy_sign);
  set.add_float("testp", test_class);
}

}  // namespace tcsim::sim
