// .approx and .full: the special-function unit, and the scaling that ptxas puts around it.
#include "sim/isa/approximate.h"

#include "ref/number/special_function.h"
#include "sim/isa/host_float.h"
#include "sim/isa/lanewise.h"
#include "sim/machine/float_rules.h"

namespace tcsim::sim {
namespace {

namespace special = ref::special;
using host::kLeastNormal;

constexpr float kUp = 0x1p24F;
constexpr float kTurnsPerRadian = 0.15915493667F;

/// One function of the special-function unit. For a constant argument, ptxas computes the correctly
/// rounded result instead.
struct Unit {
  u32 (*on_chip)(u32);
  double (*exact)(double);
  bool folded = false;

  float operator()(float x) const {
    return folded ? host::flush(static_cast<float>(exact(host::flush(x))))
                  : host::value(on_chip(host::raw(x)));
  }
};

struct Approximation {
  std::string_view types;
  Unit unit;
  /// The form with no .ftz.
  float (*with_subnormals)(const Unit&, float) = [](const Unit& f, float x) { return f(x); };
};

bool is_tiny(float x) { return std::abs(x) < kLeastNormal; }

template <u32 (*kWave)(u32)>
u32 in_radians(u32 x) {
  constexpr int kExtraBits = 29;  // A double's extra bits, which are cut off and not rounded.
  const auto turns = std::bit_cast<u64>(double{host::value(x)} * kTurnsPerRadian);
  return kWave(host::raw(static_cast<float>(std::bit_cast<double>(turns & ~low_bits(kExtraBits)))));
}

const std::map<std::string_view, Approximation>& approximations() {
  constexpr std::string_view kWithHalves = "f32 f16 f16x2 bf16 bf16x2";
  static const std::map<std::string_view, Approximation> table{
      {"rcp",
       {"f32 f64",
        {special::reciprocal, [](double x) { return 1 / x; }},
        [](const Unit& unit, float x) {
          const float scale = is_tiny(x) ? kUp : std::abs(x) > 0x1p126F ? 0.25F : 1;
          return scale * unit(x * scale);
        }}},
      {"sqrt",
       {"f32",
        {special::root, [](double x) { return std::sqrt(x); }},
        [](const Unit& unit, float x) { return is_tiny(x) ? unit(x * kUp) * 0x1p-12F : unit(x); }}},
      {"rsqrt",
       {"f32 f64",
        {special::reciprocal_root, [](double x) { return 1 / std::sqrt(x); }},
        [](const Unit& unit, float x) { return is_tiny(x) ? unit(x * kUp) * 0x1p12F : unit(x); }}},
      {"lg2",
       {"f32",
        {special::log2, [](double x) { return std::log2(x); }},
        [](const Unit& unit, float x) { return is_tiny(x) ? unit(x * kUp) - 24 : unit(x); }}},
      {"ex2",
       {kWithHalves,
        {special::exp2, [](double x) { return std::exp2(x); }},
        [](const Unit& unit, float x) { return x < -126 ? unit(x / 2) * unit(x / 2) : unit(x); }}},
      {"sin", {"f32", {in_radians<special::sine>, [](double x) { return std::sin(x); }}}},
      {"cos", {"f32", {in_radians<special::cosine>, [](double x) { return std::cos(x); }}}},
      {"tanh", {kWithHalves, {special::tanh, [](double x) { return std::tanh(x); }}}},
  };
  return table;
}

void emit_evidence(Body& d, bool folded = false) {
  const std::string opcode(d.instruction().text);
  const Evidence evidence = folded ? Evidence{opcode + " of a constant", EvidenceLevel::inferred,
                                              "what ptxas compiles it to"}
                                   : evidence_of_approximation(opcode, d.arch());
  d.emit([&use = d.evidence(evidence)](Warp&, LaneMask) { use.mark(); });
}

/// The result for a 16-bit format: the f32 result, cut to 16 bits.
u64 of_half(const Unit& unit, Format format, u64 x) {
  const u32 result =
      unit.on_chip(format == Format::f16 ? host::from_f16(x) : static_cast<u32>(x) << 16);
  if (format == Format::bf16) return result >> 16;
  if (std::abs(host::value(result)) >= 0x1p16F) return host::to_f16(result);
  return FloatRules{format, Rounding::toward_zero}.out(ref::unpack(Format::f32, result));
}

/// The unit sees only the upper word of an f64, and gives only that.
u64 of_upper_word(const Unit& unit, bool is_root, u64 bits) {
  const FloatRules rules{.format = Format::f64, .ftz = true};
  const u64 upper = ~low_bits(32);
  const auto x = std::bit_cast<double>(rules.flush(bits & upper));
  const int exponent = std::isnormal(x) ? std::ilogb(x) & ~1 : 0;
  const double result = std::ldexp(
      double{host::value(unit.on_chip(host::raw(static_cast<float>(std::ldexp(x, -exponent)))))},
      is_root ? -exponent / 2 : -exponent);
  return (std::isnan(result) ? rules.info().canonical_nan()
                             : rules.flush(std::bit_cast<u64>(result))) &
         upper;
}

/// The unit's estimate, refined by one third-order step.
u64 refined_reciprocal_root(const Unit& unit, u64 bits) {
  const auto x = std::bit_cast<double>(bits);
  if (std::isnan(x)) return ref::propagate_nan_f64({bits});
  if (x < 0) return 0xfff8'0000'0000'0000;
  if (x == 0 || std::isinf(x)) return std::bit_cast<u64>(1 / x);
  const bool is_scaled = !std::isnormal(x);
  const double scaled = is_scaled ? x * 0x1p54 : x;
  const auto estimate =
      std::bit_cast<double>(of_upper_word(unit, true, std::bit_cast<u64>(scaled)));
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
  if (t.element_bits() == 16)
    return each_element(d, t, 1,
                        [unit = how.unit, t](u64 x) { return of_half(unit, t.format, x); });
  if (t.is(Format::f64)) {
    return each(d, {t, t}, [unit = how.unit, ftz, is_root = mnemonic == "rsqrt"](u64 x) {
      return ftz ? of_upper_word(unit, is_root, x) : refined_reciprocal_root(unit, x);
    });
  }
  d.emit_after_passes([&how, ftz, may_fold = mnemonic != "tanh", result = d.destination(0, t),
                       source = d.source(1, t)](Body& body) {
    Unit unit = how.unit;
    unit.folded = may_fold && body.is_constant(1);
    emit_evidence(body, unit.folded);
    map_slots<u32, float>(body, result, {source}, [&how, unit, ftz](float x) {
      return host::bits(ftz ? unit(x) : how.with_subnormals(unit, x));
    });
  });
}

std::array<Slot, 2> emit_quotient_factors(Body& d, std::array<Slot, 2> in, bool full, bool ftz) {
  emit_evidence(d);
  Unit reciprocal = approximations().at("rcp").unit;
  reciprocal.folded = d.is_constant(2);
  const auto scaled = [full, ftz](float x, float divisor) {
    if (full && std::abs(divisor) > 0x1p126F)
      return ftz ? host::flush(host::flush(x) / 4, host::flush(x) / 2) : x / 4;
    return !ftz && is_tiny(divisor) ? x * kUp : x;
  };
  const std::array factors{d.temporary(1), d.temporary(1)};

  map_slots<float, float, float>(d, factors[0], in, scaled);
  map_slots<float, float>(d, factors[1], {in[1]},
                          [=](float b) { return reciprocal(scaled(b, b)); });
  return factors;
}

void add_approximate_instructions(InstructionSet& set) {
  for (const std::string_view name : {"rsqrt", "sin", "cos", "lg2", "ex2", "tanh"})
    set.add_float(name, decode_approximation);
}

}  // namespace tcsim::sim
