// The special-function unit. Each result is the host's double-precision one, rounded: within the
// ISA's bounds, but not always the chip's bits. A report says when one was used.
#include "sim/isa/approximate.h"

#include <cmath>

#include "sim/isa/lanewise.h"
#include "sim/machine/float_rules.h"

namespace tcsim::sim {
namespace {

struct Approximation {
  std::string_view types;
  double (*function)(double, double);
};

const std::map<std::string_view, Approximation>& approximations() {
  static const std::map<std::string_view, Approximation> table{
      {"div", {"f32", [](double a, double b) { return a / b; }}},
      {"rcp", {"f32 f64", [](double a, double) { return 1 / a; }}},
      {"sqrt", {"f32", [](double a, double) { return std::sqrt(a); }}},
      {"rsqrt", {"f32 f64", [](double a, double) { return 1 / std::sqrt(a); }}},
      {"sin", {"f32", [](double a, double) { return std::sin(a); }}},
      {"cos", {"f32", [](double a, double) { return std::cos(a); }}},
      {"lg2", {"f32", [](double a, double) { return std::log2(a); }}},
      {"ex2", {"f32 f16 f16x2 bf16 bf16x2", [](double a, double) { return std::exp2(a); }}},
      {"tanh", {"f32 f16 f16x2 bf16 bf16x2", [](double a, double) { return std::tanh(a); }}},
  };
  return table;
}

/// div.approx multiplies by a reciprocal, which is flushed when it is subnormal.
double divide_by_reciprocal(double a, double b) {
  return std::abs(b) > 0x1p126 ? a * std::copysign(0.0, b) : a / b;
}

}  // namespace

void decode_approximation(Decoder& d) {
  const std::string_view mnemonic = split(d.opcode(), '.')[0];
  const bool is_division = mnemonic == "div";
  auto [types, function] = approximations().at(mnemonic);
  if (d.take_one(is_division ? "approx full" : "approx") == "approx" && is_division)
    function = divide_by_reciprocal;
  const Type t = d.type(types);
  const FloatRules rules{.format = t.format,
                         .ftz = mnemonic != "tanh" && !t.is(Format::f16) && d.take("ftz")};
  // The flushing f64 forms work on the upper word alone.
  const bool upper_word = t.bits == 64 && rules.ftz;

  const Reliance& reliance =
      d.linker().rely_on({d.opcode(), EvidenceLevel::approximate,
                          "within the ISA's error bounds; the chip's last bits may differ"});
  d.emit([&reliance](Warp&, LaneMask) { reliance.use(); });
  each_element(d, t, is_division ? 2 : 1, [rules, upper_word, function = function](u64 a, u64 b) {
    const u64 kept = upper_word ? ~low_bits(32) : ~u64{0};
    const double value =
        function(decode(rules.format, rules.flush(a & kept)), decode(rules.format, rules.flush(b)));
    if (upper_word && std::isnan(value)) return rules.info().canonical_nan() & kept;
    return rules.out(ref::unpack(Format::f64, std::bit_cast<u64>(value)), {a}) & kept;
  });
}

void add_approximate_instructions(InstructionSet& set) {
  for (const std::string_view name : {"rsqrt", "sin", "cos", "lg2", "ex2", "tanh"})
    set.add_float(name, decode_approximation);
}

}  // namespace tcsim::sim
