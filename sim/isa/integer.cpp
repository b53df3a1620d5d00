// Integer arithmetic.
#include "sim/isa/lanewise.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kPackedToo = "u16 u32 u64 s16 s32 s64 u16x2 s16x2";

u64 saturate_s32(s128 value) { return static_cast<u64>(clamp_to(value, 32, true)); }

/// The upper half of a product.
u64 high_product(u64 a, u64 b, Type type) {
  return static_cast<u64>(
      static_cast<u128>(value_of(a, type)) * static_cast<u128>(value_of(b, type)) >> type.bits);
}

/// add.cc, addc, sub.cc, subc, mad.cc and madc. The chip keeps a borrow as the absence of a carry.
void emit_with_carry(Decoder& d, Type type, int sources, bool carry_in, bool subtract,
                     LaneFunction first_term) {
  if (type.bits < 32 || type.count != 1) bad_input("carries are for 32 and 64 bits");
  const bool carry_out = d.take("cc");
  d.record().reads_hidden_state = carry_in;
  const Slot carry = d.preset("carry", {0, 1, [](const Warp&, int) { return 0; }});
  const Slot result = d.destination(0, type);
  const Slot second = d.source(2, type);
  const std::array in{d.source(1, type), second, sources == 3 ? d.source(3, type) : second};
  d.emit([=, first_term = std::move(first_term)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      const auto read = [&](Slot slot) {
        return extend(warp.read(slot, type.words(), lane), type.bits, type.is_signed());
      };
      const u64 mask = low_bits(type.bits);
      const u128 sum = u128{first_term(read(in[0]), read(in[1]), 0, 0) & mask} +
                       ((subtract ? ~read(in[2]) : read(in[2])) & mask) +
                       (carry_in ? warp[carry][lane] : static_cast<u32>(subtract));
      warp.write(result, type.words(), lane, static_cast<u64>(sum));
      if (carry_out) warp[carry][lane] = static_cast<u32>(sum >> type.bits);
    });
  });
}

template <bool kSubtract, bool kCarryIn>
void add_with_carry(Decoder& d) {
  emit_with_carry(d, d.type(kIntegerTypes), 2, kCarryIn, kSubtract,
                  lane_function([](u64 a) { return a; }));
}

template <bool kCarryIn>
void mad_with_carry(Decoder& d) {
  const bool high = d.take_one("hi lo") == "hi";
  const Type type = d.type(kIntegerTypes);
  emit_with_carry(d, type, 3, kCarryIn, false, lane_function([=](u64 a, u64 b) {
                    return high ? high_product(a, b, type) : a * b;
                  }));
}

template <class Function>
void add_or_subtract(Decoder& d) {
  constexpr bool kSubtract = std::is_same_v<Function, std::minus<>>;
  if (d.has("cc")) return add_with_carry<kSubtract, false>(d);
  const Type t = d.type(kSubtract ? kIntegerTypes : kPackedToo);
  if (t.count == 2) {
    d.require({90});
    return each_element(d, t, 2, [](u64 a, u64 b) { return Function{}(a, b); });
  }
  if (t.bits == 32 && t.is_signed() && d.take("sat")) {
    return each(d, {t, t, t}, [](s64 a, s64 b) { return saturate_s32(Function{}(a, b)); });
  }
  with_words(t, [&]<class T>(T) { map<T, T, T>(d, {t, t, t}, Function{}); });
}

/// mul is mad with nothing to add.
template <bool kAdd>
void multiply(Decoder& d) {
  if (kAdd && d.has("cc")) return mad_with_carry<false>(d);
  const std::string_view mode = d.take_one("lo hi wide");
  const Type t = d.type(mode == "wide" ? "u16 u32 s16 s32" : kIntegerTypes);
  const Type out = mode == "wide" ? t.widened() : t;
  const Slot result = d.destination(0, out);
  const std::array in{d.source(1, t), d.source(2, t), kAdd ? d.source(3, out) : d.constant(0, 2)};
  if (mode == "lo") {
    return with_word(t, [&]<class T>(T) {
      map_slots<T, T, T, T>(d, result, in, [](T a, T b, T c) { return a * b + c; });
    });
  }
  if (mode == "wide" && t.bits == 32) {
    if (t.is_signed()) {
      return map_slots<u64, s32, s32, u64>(
          d, result, in, [](s64 a, s64 b, u64 c) { return static_cast<u64>(a * b) + c; });
    }
    return map_slots<u64, u32, u32, u64>(d, result, in,
                                         [](u64 a, u64 b, u64 c) { return a * b + c; });
  }
  const bool saturate = kAdd && mode == "hi" && t.bits == 32 && t.is_signed() && d.take("sat");
  if (mode == "hi" && t.bits == 32 && !saturate) {
    const auto high = [](auto a, auto b, u32 c) {
      return static_cast<u32>(static_cast<u64>(s64{a}) * static_cast<u64>(s64{b}) >> 32) + c;
    };
    return t.is_signed() ? map_slots<u32, s32, s32, u32>(d, result, in, high)
                         : map_slots<u32, u32, u32, u32>(d, result, in, high);
  }
  each_slot(d, {result, out}, {{in[0], t}, {in[1], t}, {in[2], out}},
            lane_function([=, wide = mode == "wide"](u64 a, u64 b, u64 c) {
              const u64 sum = (wide ? a * b : high_product(a, b, t)) + c;
              return saturate ? saturate_s32(static_cast<s64>(sum)) : sum;
            }));
}

template <bool kAdd>
void multiply_24(Decoder& d) {
  const int shift = d.take_one("lo hi") == "hi" ? 16 : 0;
  const Type t = d.type("u32 s32");
  const bool saturate = kAdd && shift != 0 && t.is_signed() && d.take("sat");
  each(d, std::vector(kAdd ? 4 : 3, t), [=](u64 a, u64 b, s64 c) {
    const s64 sum = (extend(a, 24, t.is_signed()) * extend(b, 24, t.is_signed()) >> shift) + c;
    return saturate ? saturate_s32(sum) : sum;
  });
}

/// Division by zero gives all ones, for the remainder too.
template <class Function>
void divide(Decoder& d) {
  const Type t = d.type(kIntegerTypes);
  each(d, {t, t, t}, [is_signed = t.is_signed()](u64 a, u64 b) -> u64 {
    if (b == 0) return ~u64{0};
    if ((a | b) >> 32 == 0) return Function{}(static_cast<u32>(a), static_cast<u32>(b));
    return is_signed
               ? static_cast<u64>(Function{}(s128{static_cast<s64>(a)}, s128{static_cast<s64>(b)}))
               : Function{}(a, b);
  });
}

template <class Compare>
void integer_extremum(Decoder& d) {
  const Type t = d.type(kPackedToo);
  const bool relu = t.is_signed() && t.bits == 32 && d.take("relu");
  if (relu || t.count == 2) {
    d.require({90});
    return each_element(d, t, 2, [relu](s64 a, s64 b) {
      const s64 chosen = Compare{}(a, b) ? a : b;
      return relu ? std::max<s64>(chosen, 0) : chosen;
    });
  }
  with_integer(t, [&]<class T>(T) {
    map<T, T, T>(d, {t, t, t}, [](T a, T b) { return Compare{}(a, b) ? a : b; });
  });
}

void negate(Decoder& d) {
  const Type t = d.type("s16 s32 s64");
  with_word(t, [&]<class T>(T) { map<T, T>(d, {t, t}, [](T a) { return 0 - a; }); });
}

void absolute(Decoder& d) {
  const Type t = d.type("s16 s32 s64");
  each(d, {t, t}, [](u64 a) { return static_cast<s64>(a) < 0 ? 0 - a : a; });
}

void sum_of_differences(Decoder& d) {
  const Type t = d.type(kIntegerTypes);
  each(d, {t, t, t, t},
       [t](u64 a, u64 b, u64 c) { return c + (value_of(a, t) < value_of(b, t) ? b - a : a - b); });
}

template <int kTerms>
void dot_product(Decoder& d) {
  const int first = kTerms == 2 && d.take_one("lo hi") == "hi" ? 2 : 0;
  const bool a_signed = d.type("u32 s32").is_signed();
  const bool b_signed = d.type("u32 s32").is_signed();
  each(d, {kB32, kB32, kB32, kB32}, [=](u64 a, u64 b, u64 c) {
    constexpr int kBits = 32 / kTerms;
    for (int i = 0; i < kTerms; ++i)
      c += extend(a >> kBits * i, kBits, a_signed) * extend(b >> 8 * (first + i), 8, b_signed);
    return c;
  });
}

}  // namespace

void add_integer_instructions(InstructionSet& set) {
  set.add("add", add_or_subtract<std::plus<>>, Operation::add);
  set.add("sub", add_or_subtract<std::minus<>>, Operation::subtract);
  set.add("addc", add_with_carry<false, true>, Operation::add);
  set.add("subc", add_with_carry<true, true>, Operation::subtract);
  set.add("mul", multiply<false>, Operation::multiply);
  set.add("mad", multiply<true>, Operation::multiply_add);
  set.add("madc", mad_with_carry<true>, Operation::multiply_add);
  set.add("mul24", multiply_24<false>);
  set.add("mad24", multiply_24<true>);
  set.add("div", divide<std::divides<>>, Operation::divide);
  set.add("rem", divide<std::modulus<>>);
  set.add("min", integer_extremum<std::less<>>, Operation::extremum);
  set.add("max", integer_extremum<std::greater<>>, Operation::extremum);
  set.add("neg", negate, Operation::negate);
  set.add("abs", absolute);
  set.add("sad", sum_of_differences);
  set.add("dp2a", dot_product<2>);
  set.add("dp4a", dot_product<4>, Operation::byte_dot_product);
}

}  // namespace tcsim::sim
