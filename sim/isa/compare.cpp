// Comparison and selection.
#include "sim/isa/host_float.h"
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

/// Compares operands 1 and 2 into `result`: bit 16 i for their i-th elements.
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
  map_elements(d, t, result, {in[0], in[1], in[1]},
               [wanted, f = host::Fields(rules.info(), rules.ftz)](u32 a, u32 b, u32) {
                 const u32 found =
                     choose(std::max(f.magnitude(a), f.magnitude(b)) > f.infinity, kUnordered,
                            relation(f.order(f.flush(a)), f.order(f.flush(b))));
                 return static_cast<u32>((found & wanted) != 0);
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
  // A temporary, since either result may also be the predicate operand.
  const Slot kept = d.temporary(1);
  emit_result(kept, 0, 0);
  emit_result(second, t.count == 2 ? 16 : 0, t.count == 2 ? 0 : 1);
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
  const auto truth =
      static_cast<u32>(out.is_float() ? ref::info(out.format).one() : low_bits(bits));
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
