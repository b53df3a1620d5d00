// .approx and .full: the special-function unit, and the scaling that ptxas puts around it.
#include "sim/isa/approximate.h"

#include "sim/isa/convert_packed.h"
#include "sim/isa/float_steps.h"
#include "sim/isa/host_rounding.h"
#include "sim/isa/interpolation.h"
#include "sim/isa/narrowing.h"

namespace tcsim::sim {
namespace {

namespace special = ref::special;
using host::kLeastNormal;

constexpr float kUp = 0x1p24F;
constexpr float kTurnsPerRadian = 0.15915493667F;

/// special::evaluate() for a whole warp.
template <class Function>
void emit_on_chip(Body& d, Slot result, Slot source) {
  map_warps(d, result, std::array{source}, [](auto unit, const Lanes& x) TCSIM_INLINED {
    const InterpolatedSums sums = interpolate<Function::kTable>(
        unit,
        Quadratics(lanes_of([&](int i) { return Function::argument(special::Float(x[i])); })));
    return lanes_of([&](int i) { return Function::result(special::Float(x[i]), sums[i]); });
  });
}

template <bool kIsCosine>
void emit_wave(Body& d, Slot result, Slot radians) {
  const Slot turns = d.temporary(1);
  map_rounded<float, float>(d, Rounding::toward_zero, turns, {radians},
                            [](float x) { return x * kTurnsPerRadian; });
  emit_on_chip<special::Wave<kIsCosine>>(d, result, turns);
}

/// How ptxas keeps a subnormal argument or result out of the unit, for a form with no .ftz.
enum class Scaling { none, reciprocal, root, reciprocal_root, logarithm, power };

/// One function of the special-function unit.
struct Approximation {
  std::string_view types;
  void (*emit_on_chip)(Body& d, Slot result, Slot source);
  double (*exact)(double);
  Scaling scaling = Scaling::none;

  /// For a constant argument, ptxas computes the correctly rounded result instead.
  void emit(Body& d, Slot result, Slot source, bool is_folded) const {
    if (!is_folded) return emit_on_chip(d, result, source);
    d.emit([=, function = exact](Warp& warp, LaneMask lanes) {
      const float x = host::value(warp[source][std::countr_zero(lanes)]);
      fill_lanes(warp[result],
                 host::bits(host::flush(static_cast<float>(function(host::flush(x))))), lanes);
    });
  }
};

bool is_tiny(float x) { return std::abs(x) < kLeastNormal; }

float pick(bool condition, float a, float b) {
  return host::value(choose(condition, host::raw(a), host::raw(b)));
}

const std::map<std::string_view, Approximation>& approximations() {
  using namespace special;
  constexpr std::string_view kWithHalves = "f32 f16 f16x2 bf16 bf16x2";
  static const std::map<std::string_view, Approximation> table{
      {"rcp",
       {"f32 f64", emit_on_chip<special::Reciprocal>, [](double x) { return 1 / x; },
        Scaling::reciprocal}},
      {"sqrt", {"f32", emit_on_chip<Root>, [](double x) { return std::sqrt(x); }, Scaling::root}},
      {"rsqrt",
       {"f32 f64", emit_on_chip<ReciprocalRoot>, [](double x) { return 1 / std::sqrt(x); },
        Scaling::reciprocal_root}},
      {"lg2",
       {"f32", emit_on_chip<Log2>, [](double x) { return std::log2(x); }, Scaling::logarithm}},
      {"ex2",
       {kWithHalves, emit_on_chip<Exp2>, [](double x) { return std::exp2(x); }, Scaling::power}},
      {"sin", {"f32", emit_wave<false>, [](double x) { return std::sin(x); }}},
      {"cos", {"f32", emit_wave<true>, [](double x) { return std::cos(x); }}},
      {"tanh", {kWithHalves, emit_on_chip<Tanh>, [](double x) { return std::tanh(x); }}},
  };
  return table;
}

void emit_scaled(Body& d, const Approximation& how, Slot result, Slot source, bool is_folded) {
  const auto emit = [&](auto factor, auto restore) {
    const Slot scaled = d.temporary(1);
    map_slots<float, float>(d, scaled, {source}, [factor](float x) { return x * factor(x); });
    how.emit(d, scaled, scaled, is_folded);
    map_slots<u32, float, float>(d, result, {source, scaled}, [=](float x, float y) {
      return host::bits(restore(factor(x), y));
    });
  };
  const auto up = [](float x) { return pick(is_tiny(x), kUp, 1); };
  switch (how.scaling) {
    case Scaling::none:
      return how.emit(d, result, source, is_folded);
    case Scaling::reciprocal:
      return emit([up](float x) { return pick(std::abs(x) > 0x1p126F, 0.25F, up(x)); },
                  std::multiplies{});
    case Scaling::root:
      return emit(up, [](float factor, float y) { return y * pick(factor == 1, 1, 0x1p-12F); });
    case Scaling::reciprocal_root:
      return emit(up, [](float factor, float y) { return y * pick(factor == 1, 1, 0x1p12F); });
    case Scaling::logarithm:
      return emit(up, [](float factor, float y) { return pick(factor == 1, y, y - 24); });
    case Scaling::power:
      // A square that underflows is slow on the host, so the unused one is of 1.
      return emit([](float x) { return pick(x < -126, 0.5F, 1); },
                  [](float factor, float y) { return y * pick(factor == 1, 1, y); });
  }
}

void emit_evidence(Body& d, bool folded = false) {
  const std::string opcode(d.instruction().text);
  const Evidence evidence = folded ? Evidence{opcode + " of a constant", EvidenceLevel::inferred,
                                              "what ptxas compiles it to"}
                                   : evidence_of_approximation(opcode, d.arch());
  d.emit([&use = d.evidence(evidence)](Warp&, LaneMask) { use.mark(); });
}

/// A function's result for each 16-bit input: the f32 result, cut to 16 bits. It may overflow to
/// infinity.
template <class Function, Format kFormat>
const std::vector<u16>& results_for_halves() {
  static const std::vector<u16> table = [] {
    const FloatRules rules{kFormat, Rounding::toward_zero};
    const Narrow to_f16({rules}, RoundDirected(rules));
    const Narrow to_bf16({rules}, DropFraction(rules));
    std::vector<u16> results(1 << 16);
    for (u32 x = 0; x < results.size(); ++x) {
      const u32 y =
          special::evaluate<Function>(kFormat == Format::f16 ? host::from_f16(x) : x << 16);
      results[x] = kFormat == Format::bf16     ? to_bf16(y)
                   : host::value(y) >= 0x1p16F ? to_f16(host::kInfinity)
                                               : to_f16(y);
    }
    return results;
  }();
  return table;
}

template <class Function>
void emit_halves(Decoder& d, Type t) {
  const u16* table = (t.is(Format::f16) ? results_for_halves<Function, Format::f16>
                                        : results_for_halves<Function, Format::bf16>)()
                         .data();
  if (t.count == 1) return map<u32, u16>(d, {t, t}, [table](u16 x) { return table[x]; });
  map<u32, u32>(d, {t, t},
                [table](u32 x) { return u32{table[x >> 16]} << 16 | table[x & 0xffff]; });
}

constexpr u32 kF64Fields = 0x7ff;

/// The even power of two that takes a normal f64, given by its upper word, into [1, 4).
s32 even_exponent(u32 upper) { return (static_cast<s32>(upper >> 20 & kF64Fields) - 1023) & ~1; }

/// The unit sees only the upper word of an f64, and gives only that.
void emit_of_upper_word(Body& d, const Approximation& how, Slot result, Slot upper) {
  const Slot single = d.temporary(1);
  map_slots<u32, u32>(d, single, {upper}, [](u32 x) {
    const u32 field = x >> 20 & kF64Fields;
    const u32 exponent =
        choose(field == kF64Fields, 255U, choose(field == 0, 0U, 128 - (field & 1)));
    return (x & host::kSign) | exponent << 23 | x << 12 >> 9;
  });
  how.emit_on_chip(d, single, single);
  const int halves = how.scaling == Scaling::reciprocal_root ? 1 : 0;
  map_slots<WordPair, u32, u32>(d, result, {upper, single}, [halves](u32 x, u32 y) {
    const auto exponent = static_cast<s32>(y >> 23 & 0xff);
    const s32 field = exponent - 127 + 1023 - (even_exponent(x) >> halves);
    const u32 finite = choose(std::min(exponent, field) <= 0, 0U, field << 20 | y << 9 >> 12);
    const u32 number = (y & host::kSign) | choose(exponent == 255, kF64Fields << 20, finite);
    return WordPair{0, choose(host::is_nan(y), host::kNan, number)};
  });
}

/// The unit's estimate, refined by one third-order step. A subnormal is scaled up first.
void emit_refined_reciprocal_root(Body& d, const Approximation& how, Slot result, Slot source) {
  const auto if_subnormal = [](double x, double factor) {
    return std::bit_cast<double>(
        choose(x < 0x1p-1022, std::bit_cast<u64>(factor), std::bit_cast<u64>(1.0)));
  };
  const Slot scaled = d.temporary(2);
  const Slot estimate = d.temporary(2);
  map_slots<double, double>(d, scaled, {source},
                            [if_subnormal](double x) { return x * if_subnormal(x, 0x1p54); });
  emit_of_upper_word(d, how, estimate, scaled + 1);
  map_slots<u64, double, double>(d, result, {source, estimate}, [if_subnormal](double x, double y) {
    const double error = std::fma(x * if_subnormal(x, 0x1p54), -(y * y), 1.0);
    const double root =
        std::fma(std::fma(error, 0.375, 0.5), y * error, y) * if_subnormal(x, 0x1p27);
    // The error is a NaN for a zero or an infinity, whose estimate is exact.
    const u64 number = choose(std::isnan(error), std::bit_cast<u64>(y), std::bit_cast<u64>(root));
    return choose(std::isnan(x), std::bit_cast<u64>(x) | u64{1} << 51,
                  choose(x < 0, u64{0xfff8} << 48, number));
  });
}

}  // namespace

Evidence evidence_of_approximation(std::string_view opcode, Arch arch) {
  const std::string name(opcode);
  if (arch != Arch::sm_90a)
    return {name, EvidenceLevel::inferred, "Hopper's special-function unit"};
  return {name, EvidenceLevel::silicon, "sm_90a.sweeps.json"};
}

void decode_approximation(Decoder& d) {
  const std::string_view mnemonic = d.instruction().mnemonic;
  const Approximation& how = approximations().at(mnemonic);
  d.take_one("approx");
  const Type t = d.type(how.types);
  const bool ftz = mnemonic != "tanh" && !t.is(Format::f16) && d.take("ftz");
  if (!ftz && (mnemonic == "rcp" ? t.is(Format::f64) : mnemonic == "ex2" && t.is(Format::bf16)))
    d.take_one("ftz");
  if (ftz && one_of(mnemonic, {"sin", "cos"}) && d.take("2pi")) {
    // The unit takes its argument in turns.
    note_evidence(d, "Hopper's special-function unit");
    return (mnemonic == "cos"
                ? emit_on_chip<special::Wave<true>>
                : emit_on_chip<special::Wave<false>>)(d, d.destination(0, t), d.source(1, t));
  }
  if (!t.is(Format::f32)) emit_evidence(d);
  if (t.element_bits() == 16)
    return mnemonic == "ex2" ? emit_halves<special::Exp2>(d, t) : emit_halves<special::Tanh>(d, t);
  if (t.is(Format::f64)) {
    const Slot source = d.source(1, t);
    return ftz ? emit_of_upper_word(d, how, d.destination(0, t), source + 1)
               : emit_refined_reciprocal_root(d, how, d.destination(0, t), source);
  }
  d.emit_after_passes([&how, ftz, may_fold = mnemonic != "tanh", result = d.destination(0, t),
                       source = d.source(1, t)](Body& body) {
    const bool is_folded = may_fold && body.is_constant(1);
    emit_evidence(body, is_folded);
    ftz ? how.emit(body, result, source, is_folded)
        : emit_scaled(body, how, result, source, is_folded);
  });
}

std::array<Slot, 2> emit_quotient_factors(Body& d, std::array<Slot, 2> in, bool full, bool ftz) {
  emit_evidence(d);
  const auto scaled = [huge = full ? 0x1p126F : INFINITY, tiny = ftz ? 0 : kLeastNormal,
                       flushed = ftz ? 4 * kLeastNormal : 0](float x, float divisor) {
    const float down = pick(std::abs(x) < flushed, 0, 0.25F);
    return x * pick(std::abs(divisor) > huge, down, pick(std::abs(divisor) < tiny, kUp, 1));
  };
  const std::array factors{d.temporary(1), d.temporary(1)};
  map_slots<float, float, float>(d, factors[0], in, scaled);
  map_slots<float, float, float>(d, factors[1], {in[1], in[1]}, scaled);
  approximations().at("rcp").emit(d, factors[1], factors[1], d.is_constant(2));
  return factors;
}

void add_approximate_instructions(InstructionSet& set) {
  for (const std::string_view name : {"rsqrt", "sin", "cos", "lg2", "ex2", "tanh"})
    set.add_float(name, decode_approximation);
}

}  // namespace tcsim::sim
