// Exactly rounded float arithmetic, in every width.
#include <cmath>

#include "sim/isa/approximate.h"
#include "sim/isa/float_steps.h"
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

// Each operation is given twice: exactly, and in the host's floats. Only an f64 with a directed
// rounding needs the first.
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
u64 nan_result(u64 a, u64 b, u64 c) {
  const auto or_else = [](u64 x, u64 other) {
    return choose(std::isnan(std::bit_cast<double>(x)), x | u64{1} << 51, other);
  };
  constexpr u64 kDefault = 0xfff8'0000'0000'0000;
  if (std::is_same_v<Arithmetic, Divide>) return or_else(a, or_else(b, kDefault));
  return or_else(b, or_else(c, or_else(a, kDefault)));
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

/// A sum or a product of 16-bit floats can be rounded to f32 first with no harm, since f32 has more
/// than twice their precision (Figueroa, 1995).
template <class Arithmetic>
void emit_half(Body& d, Type t, Slot result, std::array<Slot, 3> in) {
  constexpr bool kFused = Arithmetic::kSources == 3;
  if (t.is(Format::f16)) {
    return map_elements(d, t, result, in, [](u32 a, u32 b, u32 c) {
      const auto wide = [](u32 x) { return host::value(host::from_f16(x)); };
      return host::to_f16(kFused ? host::sum_to_odd(wide(a) * wide(b), wide(c))
                                 : host::raw(Arithmetic::host(wide(a), wide(b), 0.0F)));
    });
  }
  map_elements(d, t, result, in, [](u32 a, u32 b, u32 c) {
    const auto wide = [](u32 x) { return host::value(x << 16); };
    return host::to_bf16(kFused ? host::fma_to_odd(wide(a), wide(b), wide(c))
                                : host::raw(Arithmetic::host(wide(a), wide(b), 0.0F)));
  });
}

/// The result for three f32 sources, as an f64 that any rounding to fewer bits can start from. A
/// product is exact. A quotient or a root is never so near a number of 25 bits as to round to it.
template <class Arithmetic>
Wide emit_wide(Body& d, std::array<Slot, 3> in, Rounding rounding) {
  const Slot wide = d.temporary(2);
  // A sum that cancels is -0 when rounding down, as the negated sum of the negated terms is.
  const double sign = rounding == Rounding::down ? -1 : 1;
  map_slots<double, float, float, float>(d, wide, in, [sign](double a, double b, double c) {
    const auto sum = [sign](double x, double y) {
      return sign * std::bit_cast<double>(host::sum_to_odd(sign * x, sign * y));
    };
    if (std::is_same_v<Arithmetic, Add>) return sum(a, b);
    if (std::is_same_v<Arithmetic, Subtract>) return sum(a, -b);
    return std::is_same_v<Arithmetic, MultiplyAdd> ? sum(a * b, c) : Arithmetic::host(a, b, c);
  });
  return {wide, true};
}

/// Any form of at most 32 bits an element. `formats` has the rules of each source.
template <class Arithmetic>
void emit_in_steps(Body& d, Type t, const FloatRules& rules, Slot result, std::array<Slot, 3> in,
                   const std::array<FloatRules, 3>& formats) {
  const auto element = [&](Slot word, int shift) {
    std::array<Slot, 3> wide = in;
    for (int i = 0; i < Arithmetic::kSources; ++i)
      wide.at(i) = emit_widened(d, formats.at(i), in.at(i) + word, shift).slot;
    return emit_wide<Arithmetic>(d, wide, rules.rounding);
  };
  if (t.count == 2 && t.bits == 32)
    return emit_rounded_pair(d, {rules}, result, {element(0, 0), element(0, 16)}, 16);
  for (Slot word = 0; std::cmp_less(word, t.count); ++word)
    emit_rounded(d, {rules}, result + word, element(word, 0));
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
  if constexpr (kAdds || kMultiplies<Arithmetic>) {
    if (t.element_bits() == 16 && is_nearest && !rules.ftz)
      return emit_half<Arithmetic>(d, t, result, in);
  }
  if (!t.is(Format::f64))
    return emit_in_steps<Arithmetic>(d, t, rules, result, in, {rules, rules, rules});
  if (is_nearest) {
    return map_slots<u64, u64, u64, u64>(d, result, in, [](u64 a, u64 b, u64 c) {
      const double value = Arithmetic::host(std::bit_cast<double>(a), std::bit_cast<double>(b),
                                            std::bit_cast<double>(c));
      return choose(std::isnan(value), nan_result<Arithmetic>(a, b, c), std::bit_cast<u64>(value));
    });
  }
  d.emit([=](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      const auto [a, b, c] = std::array{warp.read(in[0], 2, lane), warp.read(in[1], 2, lane),
                                        warp.read(in[2], 2, lane)};
      const Real value = Arithmetic::exact(rules.in(a), rules.in(b), rules.in(c), rules.rounding);
      warp.write(result, 2, lane,
                 value.is_nan() ? nan_result<Arithmetic>(a, b, c) : rules.out(value));
    });
  });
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
  std::array<FloatRules, 3> formats{};
  for (int i = 0; i < Arithmetic::kSources; ++i) {
    const Type type = i + 1 < Arithmetic::kSources ? half : kF32;
    in.at(i) = d.source(i + 1, type);
    formats.at(i).format = type.format;
  }
  emit_in_steps<Arithmetic>(d, kF32, rules, d.destination(0, kF32), in, formats);
}

/// Gives +0 for a factor that a tensor copy filled in beyond the edge of its tensor.
void emit_fma_oob(Decoder& d, Type t, const FloatRules& rules) {
  d.require({90});
  const std::array in{d.source(1, t), d.source(2, t), d.source(3, t)};
  const Slot plain = d.temporary(1);
  emit_on_slots<MultiplyAdd>(d, t, rules, plain, in);
  map_elements(d, t, d.destination(0, t), {in[0], in[1], plain}, [](u32 a, u32 b, u32 sum) {
    constexpr u32 kOutOfBoundsNan = 0x7ff7;
    return choose((a & 0x7fff) == kOutOfBoundsNan, 0U,
                  choose((b & 0x7fff) == kOutOfBoundsNan, 0U, sum));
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
  if (t.is(Format::f64)) {
    return map<u64, double>(d, {t, t}, [](double a) {
      return choose(std::isnan(a), std::bit_cast<u64>(a) | u64{1} << 51,
                    std::bit_cast<u64>(kNegate ? -a : std::abs(a)));
    });
  }
  map_elements(d, t, 1, [f = host::Fields(rules.info(), rules.ftz)](u32 a, u32, u32) {
    return choose(f.is_nan(a), f.nan(), kNegate ? f.flush(a) ^ f.sign : f.flush(a) & ~f.sign);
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
  if (t.is(Format::f64)) {
    return map<u64, double, double>(d, {t, t, t}, [](double a, double b) {
      const auto x = std::bit_cast<u64>(a);
      const auto y = std::bit_cast<u64>(b);
      const u64 number =
          choose(a == b, kGreatest ? x & y : x | y, choose((a > b) == kGreatest, x, y));
      return choose(std::isnan(b), choose(std::isnan(a), y | u64{1} << 51, x),
                    choose(std::isnan(a), y, number));
    });
  }
  if (t.is(Format::f32) && !rules.ftz && !three && !nan_wins && !xorsign) {
    return map<u32, u32, u32>(d, {t, t, t}, [](u32 a, u32 b) {
      return host::Fields(ref::info(Format::f32), false).extremum<kGreatest>(a, b, 0);
    });
  }
  const auto of_two = [f = host::Fields(rules.info(), rules.ftz), ignored = static_cast<u32>(sign),
                       kept = xorsign ? static_cast<u32>(sign) : 0,
                       wins = nan_wins ? ~0U : 0](u32 a, u32 b, u32) {
    const u32 chosen =
        f.template extremum<kGreatest>(f.flush(a & ~ignored), f.flush(b & ~ignored), wins);
    return choose(f.is_nan(chosen), chosen, chosen | ((a ^ b) & kept));
  };
  if (!three) return map_elements(d, t, 2, of_two);
  const Slot first = d.temporary(1);
  map_elements(d, t, first, {d.source(1, t), d.source(2, t), first}, of_two);
  map_elements(d, t, d.destination(0, t), {first, d.source(3, t), first}, of_two);
}

void copy_sign(Decoder& d) {
  const Type t = d.type("f32 f64");
  with_word(t, [&]<class T>(T) {
    constexpr T kSign = T{1} << (8 * sizeof(T) - 1);
    map<T, T, T>(d, {t, t, t}, [](T a, T b) { return (a & kSign) | (b & ~kSign); });
  });
}

void test_class(Decoder& d) {
  // A bit for each class that passes: zero or normal, subnormal, infinite, NaN.
  static const std::map<std::string_view, u64> classes{{"finite", 0b0011}, {"infinite", 0b0100},
                                                       {"number", 0b0111}, {"notanumber", 0b1000},
                                                       {"normal", 0b0001}, {"subnormal", 0b0010}};
  const u64 passing = classes.at(d.take_one("finite infinite number notanumber normal subnormal"));
  const Type t = d.type("f32 f64");
  with_word(t, [&]<class T>(T) {
    map<u32, T>(d, {kPredicate, t}, [set = static_cast<T>(passing)](T a) {
      constexpr ref::FormatInfo kInfo = ref::info(sizeof a == 4 ? Format::f32 : Format::f64);
      const T magnitude = a & kInfo.magnitude_mask();
      const T kind =
          choose<T>(magnitude > kInfo.largest_finite(), 2 + T{magnitude >= kInfo.first_nan()},
                    T{magnitude - 1 < low_bits(kInfo.fraction_bits)});
      return set >> kind & 1;
    });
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
