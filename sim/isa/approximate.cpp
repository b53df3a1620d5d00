// .approx and .full: the special-function unit, and the scaling that ptxas puts around it.
#include "sim/isa/approximate.h"

#include "ref/number/special_function.h"
#include "sim/isa/float_steps.h"
#include "sim/isa/host_float.h"
#include "sim/isa/lanewise.h"
#include "sim/machine/float_rules.h"

namespace tcsim::sim {
namespace {

namespace special = ref::special;
using host::kLeastNormal;

constexpr float kUp = 0x1p24F;
constexpr float kTurnsPerRadian = 0.15915493667F;

template <u32 (*kWave)(u32)>
u32 in_radians(u32 x) {
  constexpr int kExtraBits = 29;  // A double's extra bits, which are cut off and not rounded.
  const auto turns = std::bit_cast<u64>(double{host::value(x)} * kTurnsPerRadian);
  return kWave(host::raw(static_cast<float>(std::bit_cast<double>(turns & ~low_bits(kExtraBits)))));
}

template <u32 (*kFunction)(u32)>
void emit_on_chip(Body& d, Slot result, Slot source) {
  map_slots<u32, u32>(d, result, {source}, [](u32 x) { return kFunction(x); });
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
       {"f32 f64", emit_on_chip<reciprocal>, [](double x) { return 1 / x; }, Scaling::reciprocal}},
      {"sqrt", {"f32", emit_on_chip<root>, [](double x) { return std::sqrt(x); }, Scaling::root}},
      {"rsqrt",
       {"f32 f64", emit_on_chip<reciprocal_root>, [](double x) { return 1 / std::sqrt(x); },
        Scaling::reciprocal_root}},
      {"lg2",
       {"f32", emit_on_chip<special::log2>, [](double x) { return std::log2(x); },
        Scaling::logarithm}},
      {"ex2",
       {kWithHalves, emit_on_chip<special::exp2>, [](double x) { return std::exp2(x); },
        Scaling::power}},
      {"sin", {"f32", emit_on_chip<in_radians<sine>>, [](double x) { return std::sin(x); }}},
      {"cos", {"f32", emit_on_chip<in_radians<cosine>>, [](double x) { return std::cos(x); }}},
      {"tanh", {kWithHalves, emit_on_chip<special::tanh>, [](double x) { return std::tanh(x); }}},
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

/// The result for a 16-bit format is the f32 result, cut to 16 bits. It may overflow to infinity.
void emit_halves(Decoder& d, const Approximation& how, Type t) {
  const FloatRules rules{t.format, Rounding::toward_zero};
  const auto half = [&, source = d.source(1, t)](int shift) {
    const Slot wide = emit_widened(d, rules, source, shift).slot;
    how.emit_on_chip(d, wide, wide);
    if (t.is(Format::f16))
      map_slots<float, float>(d, wide, {wide},
                              [](float x) { return pick(x >= 0x1p16F, INFINITY, x); });
    return Wide{wide};
  };
  if (t.count == 1) return emit_rounded(d, {rules}, d.destination(0, t), half(0));
  emit_rounded_pair(d, {rules}, d.destination(0, t), {half(0), half(16)}, 16);
}

/// The unit sees only the upper word of an f64, and gives only that.
u64 of_upper_word(bool is_root, u64 bits) {
  const FloatRules rules{.format = Format::f64, .ftz = true};
  const u64 upper = ~low_bits(32);
  const auto x = std::bit_cast<double>(rules.flush(bits & upper));
  const int exponent = std::isnormal(x) ? std::ilogb(x) & ~1 : 0;
  const double result =
      std::ldexp(double{host::value((is_root ? special::reciprocal_root : special::reciprocal)(
                     host::raw(static_cast<float>(std::ldexp(x, -exponent)))))},
                 is_root ? -exponent / 2 : -exponent);
  return (std::isnan(result) ? rules.info().canonical_nan()
                             : rules.flush(std::bit_cast<u64>(result))) &
         upper;
}

/// The unit's estimate, refined by one third-order step.
u64 refined_reciprocal_root(u64 bits) {
  const auto x = std::bit_cast<double>(bits);
  if (std::isnan(x)) return ref::propagate_nan_f64({bits});
  if (x < 0) return 0xfff8'0000'0000'0000;
  if (x == 0 || std::isinf(x)) return std::bit_cast<u64>(1 / x);
  const bool is_scaled = !std::isnormal(x);
  const double scaled = is_scaled ? x * 0x1p54 : x;
  const auto estimate = std::bit_cast<double>(of_upper_word(true, std::bit_cast<u64>(scaled)));
  const double error = std::fma(scaled, -(estimate * estimate), 1.0);
  const double root = std::fma(std::fma(error, 0.375, 0.5), estimate * error, estimate);
  return std::bit_cast<u64>(is_scaled ? root * 0x1p27 : root);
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
  if (!t.is(Format::f32)) emit_evidence(d);
  if (t.element_bits() == 16) return emit_halves(d, how, t);
  if (t.is(Format::f64)) {
    return map<u64, u64>(d, {t, t}, [ftz, is_root = mnemonic == "rsqrt"](u64 x) {
      return ftz ? of_upper_word(is_root, x) : refined_reciprocal_root(x);
    });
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
