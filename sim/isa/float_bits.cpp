// The float instructions that never round: changes of sign, min, max and testp.
#include <cmath>

#include "sim/isa/float_modifiers.h"
#include "sim/isa/host_float.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kFloatTypes = "f16 f16x2 bf16 bf16x2 f32 f64";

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
  with_element(t, [&]<class T>(T) {
    map_elements<T>(d, t, 1, [f = host::Fields<T>(rules.info(), rules.ftz)](T a, T, T) {
      return choose<T>(f.is_nan(a), f.kNan, kNegate ? f.flush(a) ^ f.kSign : f.flush(a) & f.kNan);
    });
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
      return host::Fields<u32>(ref::info(Format::f32), false).extremum<kGreatest>(a, b, 0);
    });
  }
  with_element(t, [&]<class T>(T) {
    const auto of_two = [f = host::Fields<T>(rules.info(), rules.ftz), used = static_cast<T>(~sign),
                         kept = static_cast<T>(xorsign ? sign : 0),
                         wins = static_cast<T>(nan_wins ? ~0U : 0)](T a, T b, T) {
      // Flushing keeps the order, so it can come last.
      const T chosen = f.flush(f.template extremum<kGreatest>(a & used, b & used, wins));
      return choose<T>(chosen == f.kNan, chosen, chosen | ((a ^ b) & kept));
    };
    if (!three) return map_elements<T>(d, t, 2, of_two);
    const Slot first = d.temporary(1);
    map_elements<T>(d, t, first, {d.source(1, t), d.source(2, t), first}, of_two);
    map_elements<T>(d, t, d.destination(0, t), {first, d.source(3, t), first}, of_two);
  });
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

void add_float_bit_instructions(InstructionSet& set) {
  set.add_float("neg", change_sign<true>, Operation::negate);
  set.add_float("abs", change_sign<false>);
  set.add_float("min", extremum<false>, Operation::extremum);
  set.add_float("max", extremum<true>, Operation::extremum);
  set.add_float("copysign", copy_sign);
  set.add_float("testp", test_class);
}

}  // namespace tcsim::sim
