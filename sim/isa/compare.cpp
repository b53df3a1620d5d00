// Comparison and selection.
#include "sim/isa/lanewise.h"
#include "sim/machine/float_rules.h"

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

template <class T>
u32 relation(T a, T b) {
  const u32 found = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
  return std::is_floating_point_v<T> && found == 0 ? kUnordered : found;
}

/// Emits an integer comparison as `a == b` or `a < b`, with the operands exchanged or the result
/// negated as needed.
void emit_integer_comparison(Body& d, Type t, u32 wanted, Slot result, std::array<Slot, 2> in) {
  const u32 negate = std::has_single_bit(wanted) ? 0 : 1;
  const u32 tested = negate != 0 ? wanted ^ (kLess | kEqual | kGreater) : wanted;
  if (tested == kEqual && t.bits == 64) {
    return map_slots<u32, WordPair, WordPair>(d, result, in, [negate](WordPair a, WordPair b) {
      return static_cast<u32>(((a.low ^ b.low) | (a.high ^ b.high)) == 0) ^ negate;
    });
  }
  if (tested == kEqual) {
    return map_slots<u32, u32, u32>(
        d, result, in, [negate, mask = static_cast<u32>(low_bits(t.bits))](u32 a, u32 b) {
          return static_cast<u32>(((a ^ b) & mask) == 0) ^ negate;
        });
  }
  if (tested == kGreater) std::swap(in[0], in[1]);
  with_integer(t, [&]<class T>(T) {
    map_slots<u32, T, T>(d, result, in,
                         [negate](T a, T b) { return static_cast<u32>(a < b) ^ negate; });
  });
}

/// Compares operands 1 and 2 into `result`: bit i for their i-th elements.
void emit_comparison(Decoder& d, Type t, Slot result) {
  if (t.is(Format::bf16)) d.require({90});
  const u32 wanted = take_comparison(d, t);
  const FloatRules rules{.format = t.format,
                         .ftz = (t.is(Format::f32) || t.is(Format::f16)) && d.take("ftz")};
  const std::array in{d.source(1, t), d.source(2, t)};
  const auto on_host = [&]<class T>(T) {
    map_slots<u32, T, T>(d, result, in,
                         [wanted](T a, T b) { return (relation(a, b) & wanted) != 0; });
  };
  if (!t.is_float()) return emit_integer_comparison(d, t, wanted, result, in);
  if (t.is(Format::f64)) return on_host(double{});
  if (t.is(Format::f32) && !rules.ftz) return on_host(float{});
  each_slot(d, {result, kU32}, {{in[0], t}, {in[1], t}}, lane_function([=](u64 a, u64 b) {
              u64 holds = 0;
              for (int i = 0; i < t.count; ++i) {
                const auto value = [&](u64 bits) {
                  return decode(t.format, rules.flush(bit_field(bits, 16 * i, t.element_bits())));
                };
                if ((relation(value(a), value(b)) & wanted) != 0) holds |= 1 << i;
              }
              return holds;
            }));
}

/// The optional `.and`, `.or` or `.xor` with operand 3.
struct Combination {
  u64 table;  ///< Bit 2 t + c is the result for a comparison t and a predicate c.
  Slot predicate;

  explicit Combination(Decoder& d) {
    const std::string_view word = d.take_any("and or xor");
    table = word == "and" ? 0b1000 : word == "xor" ? 0b0110 : 0b1110;
    predicate = word.empty() ? d.constant(0) : d.source(3, kPredicate);
  }
  u64 operator()(u64 holds, u64 c) const { return table >> (2 * (holds & 1) + c) & 1; }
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
                             [=, table = static_cast<u32>(combine.table)](u32 bits, u32 c) {
                               return table >> ((2 * ((bits >> shift ^ flip) & 1) + c) & 3) & 1;
                             });
  };
  if (second == d.sink()) return emit_result(first, 0, 0);
  // A temporary, since either result may also be the predicate operand.
  const Slot kept = d.temporary(1);
  emit_result(kept, 0, 0);
  emit_result(second, t.count == 2 ? 1 : 0, t.count == 2 ? 0 : 1);
  if (first != second) emit_copy(d, first, kept, 1);
}

void set_value(Decoder& d) {
  const Type out = d.type("u16 s16 u32 s32 f32 f16 f16x2 bf16 bf16x2");
  const Type t = d.type(kCompareTypes);
  if (out.is_float() ? out.count != t.count : out.bits < 16 * t.count)
    bad_input("its two types do not go together");
  const Slot holds = d.temporary(1);
  emit_comparison(d, t, holds);
  const Combination combine(d);
  const int bits = out.bits / t.count;
  const u64 truth = out.is_float() ? ref::info(out.format).one() : low_bits(bits);
  each_slot(d, {d.destination(0, out), out}, {{holds, kU32}, {combine.predicate, kPredicate}},
            lane_function([=](u64 found, u64 c) {
              return combine(found, c) * truth | combine(found >> 1, c) * truth << bits;
            }));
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
  const FloatRules rules{.ftz = test.is_float() && d.take("ftz")};
  each(d, {t, t, t, test}, [=](u64 a, u64 b, u64 c) {
    return (test.is_float() ? decode(Format::f32, rules.flush(c)) >= 0 : static_cast<s64>(c) >= 0)
               ? a
               : b;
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
