// Comparison and selection.
#include "sim/isa/float_modifiers.h"
#include "sim/isa/host_float.h"
#include "sim/isa/packed_integer.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kSelectTypes = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";
constexpr std::string_view kCompareTypes =
    "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64 f16 f16x2 bf16 bf16x2";

// A comparison is the set of relations for which it holds.
constexpr u32 kLess = 1;
constexpr u32 kEqual = 2;
constexpr u32 kGreater = 4;
constexpr u32 kUnordered = 8;

u32 take_comparison(Decoder& d, Type type) {
  static const std::map<std::string_view, u32> ordered{{"eq", kEqual},
                                                       {"ne", kLess | kGreater},
                                                       {"lt", kLess},
                                                       {"le", kLess | kEqual},
                                                       {"gt", kGreater},
                                                       {"ge", kGreater | kEqual},
                                                       {"lo", kLess},
                                                       {"ls", kLess | kEqual},
                                                       {"hi", kGreater},
                                                       {"hs", kGreater | kEqual},
                                                       {"num", kLess | kEqual | kGreater},
                                                       {"nan", kUnordered}};
  const std::string_view word =
      d.take_one(type.is_float()    ? "eq ne lt le gt ge equ neu ltu leu gtu geu num nan"
                 : type.is_signed() ? "eq ne lt le gt ge"
                 : type.kind == Type::Kind::untyped ? "eq ne"
                                                    : "eq ne lt le gt ge lo ls hi hs");
  return word.ends_with('u') ? ordered.at(word.substr(0, 2)) | kUnordered : ordered.at(word);
}

/// The Word that a comparison gives for each relation of two floats.
template <class Word>
class Outcomes {
 public:
  Outcomes(u32 wanted, u32 truth) {
    const auto word = [&](u32 relation) { return (wanted & relation) != 0 ? truth : 0; };
    unordered_ = word(kUnordered);
    less_ = word(kLess) ^ unordered_;
    equal_ = word(kEqual) ^ unordered_;
    greater_ = word(kGreater) ^ unordered_;
  }

  template <class T>
  Word operator()(T a, T b, bool is_ordered = true) const {
    const Word change = choose<Word>(a < b, less_, 0) | choose<Word>(a == b, equal_, 0) |
                        choose<Word>(a > b, greater_, 0);
    return unordered_ ^ choose<Word>(is_ordered, change, 0);
  }

 private:
  Word unordered_;
  Word less_, equal_, greater_;  ///< The bits in which each differs from `unordered_`.
};

/// Emits an integer comparison as `a == b` or `a < b`, with the operands exchanged or the result
/// negated as needed.
void emit_integer_comparison(Body& d, Type t, u32 wanted, u32 truth, Slot result,
                             std::array<Slot, 2> in) {
  const bool negates = !std::has_single_bit(wanted);
  const u32 tested = negates ? wanted ^ (kLess | kEqual | kGreater) : wanted;
  const auto word = [truth, negate = negates ? truth : 0](bool holds) {
    return choose(holds, truth, 0U) ^ negate;
  };
  if (tested == kEqual && t.bits == 64) {
    return map_slots<u32, WordPair, WordPair>(d, result, in, [word](WordPair a, WordPair b) {
      return word(((a.low ^ b.low) | (a.high ^ b.high)) == 0);
    });
  }
  if (tested == kEqual) {
    return map_slots<u32, u32, u32>(d, result, in, [word, mask = word_mask(t)](u32 a, u32 b) {
      return word(((a ^ b) & mask) == 0);
    });
  }
  if (tested == kGreater) std::swap(in[0], in[1]);
  with_integer(t, [&]<class T>(T) {
    map_slots<u32, T, T>(d, result, in, [word](T a, T b) { return word(a < b); });
  });
}

/// Compares operands 1 and 2 into `result`, which is `truth` or 0. A packed type has one such
/// result in each half.
void emit_comparison(Decoder& d, Type t, Slot result, u32 truth = 1) {
  if (t.is(Format::bf16)) d.require({90});
  const u32 wanted = take_comparison(d, t);
  const FloatRules rules = take_flush(d, t);
  const std::array in{d.source(1, t), d.source(2, t)};
  if (!t.is_float()) return emit_integer_comparison(d, t, wanted, truth, result, in);
  if (t.is(Format::f64))
    return map_slots<u32, double, double>(d, result, in, Outcomes<u64>(wanted, truth));
  if (t.is(Format::f32) && !rules.ftz)
    return map_slots<u32, float, float>(d, result, in, Outcomes<u32>(wanted, truth));
  with_element(t, [&]<class T>(T) {
    map_elements<T>(d, t, result, {in[0], in[1], in[1]},
                    [outcome = Outcomes<T>(wanted, truth),
                     f = host::Fields<T>(rules.info(), rules.ftz)](T a, T b, T) {
                      return outcome(f.order(a), f.order(b),
                                     std::max(f.magnitude(a), f.magnitude(b)) <= f.infinity);
                    });
  });
}

/// The optional `.and`, `.or` or `.xor` with operand 3.
struct Combination {
  u32 table;  ///< Bit 2 t + c is the result for a comparison t and a predicate c.
  Slot predicate;

  explicit Combination(Decoder& d) {
    const std::string_view word = d.take_any("and or xor");
    table = word == "and" ? 0b1000 : word == "xor" ? 0b0110 : 0b1110;
    predicate = word.empty() ? d.constant(0) : d.source(3, kPredicate);
  }
  u32 operator()(u32 holds, u32 c) const { return table >> ((2 * (holds & 1) + c) & 3) & 1; }
};

void set_predicate(Decoder& d) {
  const Type t = d.type(kCompareTypes);
  const auto [first, second] = d.destination_pair(0, kPredicate);
  if (d.operand_count() == 3 && second == d.sink() && t.count == 1)
    return emit_comparison(d, t, first);

  const Slot holds = d.temporary(1);
  emit_comparison(d, t, holds);
  const Combination combine(d);
  const auto emit_result = [&](Slot result, u32 shift, u32 flip) {
    map_slots<u32, u32, u32>(d, result, {holds, combine.predicate},
                             [=](u32 bits, u32 c) { return combine(bits >> shift ^ flip, c); });
  };
  if (second == d.sink()) return emit_result(first, 0, 0);
  const auto emit_second = [&, result = second] {
    emit_result(result, t.count == 2 ? 16 : 0, t.count == 2 ? 0 : 1);
  };
  if (first == second) return emit_second();
  // Either result may also be the predicate operand, and is then written last.
  if (first == combine.predicate) emit_second();
  emit_result(first, 0, 0);
  if (first != combine.predicate) emit_second();
}

void set_value(Decoder& d) {
  const Type out = d.type("u16 s16 u32 s32 f32 f16 f16x2 bf16 bf16x2 u8x4 s8x4 u16x2 s16x2");
  if (!out.is_float() && out.count != 1) {
    d.require(ref::kRubin);
    return map_packed(d, out, 2, false, Outcomes<u32>(take_comparison(d, out), ~0U));
  }
  const Type t = d.type(kCompareTypes);
  if (out.is_float() ? out.count != t.count : out.bits < 16 * t.count)
    bad_input("its two types do not go together");
  const int bits = out.bits / t.count;
  const auto truth =
      static_cast<u32>(out.is_float() ? ref::info(out.format).one() : low_bits(bits));
  if (d.operand_count() == 3 && bits <= t.element_bits())
    return emit_comparison(d, t, d.destination(0, out), truth);

  const Slot holds = d.temporary(1);
  emit_comparison(d, t, holds);
  const Combination combine(d);
  map_slots<u32, u32, u32>(d, d.destination(0, out), {holds, combine.predicate},
                           [=, upper = t.count == 2 ? truth << 16 : 0](u32 found, u32 c) {
                             return (-combine(found, c) & truth) |
                                    (-combine(found >> 16, c) & upper);
                           });
}

void select(Decoder& d) {
  const Type t = d.type(kSelectTypes);
  with_words(t, [&]<class T>(T) {
    map<T, T, T, u32>(d, {t, t, t, kPredicate}, [](T a, T b, u32 c) {
      if constexpr (std::is_same_v<T, u32>) {
        return c != 0 ? a : b;
      } else {
        return T{c != 0 ? a.low : b.low, c != 0 ? a.high : b.high};
      }
    });
  });
}

void select_by_sign(Decoder& d) {
  const Type t = d.type(kSelectTypes);
  const Type test = d.type("s32 f32");
  const bool ftz = test.is_float() && d.take("ftz");
  const u32 zeros = !test.is_float() ? 0 : ftz ? 1 << 23 : 1;  // Negative words that count as 0.
  const u32 last_positive = test.is_float() ? 0x7f80'0000 : ~host::kSign;
  with_word(t, [&]<class T>(T) {
    map<T, T, T, u32>(d, {t, t, t, test}, [=](T a, T b, u32 c) {
      return choose(c <= last_positive, a, choose(c - host::kSign < zeros, a, b));
    });
  });
}

}  // namespace

void add_comparison_instructions(InstructionSet& set) {
  set.add("setp", set_predicate, Operation::compare);
  set.add("set", set_value, Operation::compare);
  set.add("selp", select, Operation::select);
  set.add("slct", select_by_sign);
}

}  // namespace tcsim::sim
