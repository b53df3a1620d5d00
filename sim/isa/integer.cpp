// Integer arithmetic.
#include "sim/isa/packed_integer.h"
#include "sim/isa/vector_unit.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kPackedToo = "u16 u32 u64 s16 s32 s64 u16x2 s16x2 u8x4 s8x4";

using EmitProduct = void (*)(Body& d, Type type, Slot result, std::array<Slot, 3> in);

void emit_low_product(Body& d, Type t, Slot result, std::array<Slot, 3> in) {
  with_word(t, [&]<class T>(T) {
    map_slots<T, T, T, T>(d, result, in, [](T a, T b, T c) { return a * b + c; });
  });
}

void emit_high_product(Body& d, Type t, Slot result, std::array<Slot, 3> in) {
  with_integer(t, [&]<class T>(T) {
    using Unsigned = std::make_unsigned_t<T>;
    using Double = std::conditional_t<sizeof(T) == 8, u128, u64>;
    map_slots<Unsigned, T, T, Unsigned>(d, result, in, [](T a, T b, Unsigned c) {
      return static_cast<Unsigned>(static_cast<Double>(a) * static_cast<Double>(b) >>
                                   8 * sizeof a) +
             c;
    });
  });
}

/// add.cc, addc, sub.cc, subc, mad.cc and madc. The chip keeps a borrow as the absence of a carry.
void emit_with_carry(Decoder& d, Type type, int sources, bool carry_in, bool subtract,
                     EmitProduct first_term) {
  if (type.bits < 32 || type.count != 1) bad_input("carries are for 32 and 64 bits");
  const bool carry_out = d.take("cc");
  d.record().reads_hidden_state = carry_in;
  const Slot carry = d.preset("carry", {0, 1, [](const Warp&, int) { return 0; }});
  const Slot result = d.destination(0, type);
  const Slot second = d.source(2, type);
  const std::array in{d.source(1, type), second, sources == 3 ? d.source(3, type) : second};
  const Slot term = first_term == nullptr ? in[0] : d.temporary(2);
  if (first_term != nullptr) first_term(d, type, term, {in[0], in[1], d.constant(0, 2)});
  const Slot before = carry_in ? carry : d.constant(subtract ? 1 : 0);
  const Slot sum = d.temporary(2);
  with_word(type, [&]<class T>(T) {
    const T flip = subtract ? ~T{0} : 0;
    map_slots<T, T, T, u32>(d, sum, {term, in[2], before},
                            [flip](T a, T b, u32 c) { return a + (b ^ flip) + c; });
    if (!carry_out) return;
    map_slots<u32, T, T, T>(d, carry, {term, in[2], sum}, [flip](T a, T b, T total) {
      return ((a & (b ^ flip)) | ((a | (b ^ flip)) & ~total)) >> (8 * sizeof a - 1);
    });
  });
  emit_copy(d, result, sum, type.words());
}

template <bool kSubtract, bool kCarryIn>
void add_with_carry(Decoder& d) {
  emit_with_carry(d, d.type(kIntegerTypes), 2, kCarryIn, kSubtract, nullptr);
}

template <bool kCarryIn>
void mad_with_carry(Decoder& d) {
  const bool high = d.take_one("hi lo") == "hi";
  const Type type = d.type(kIntegerTypes);
  emit_with_carry(d, type, 3, kCarryIn, false, high ? emit_high_product : emit_low_product);
}

template <class Function>
void add_or_subtract(Decoder& d) {
  constexpr bool kSubtract = std::is_same_v<Function, std::minus<>>;
  if (d.has("cc")) return add_with_carry<kSubtract, false>(d);
  const Type t = d.type(kSubtract ? "u16 u32 u64 s16 s32 s64 u8x4 s8x4" : kPackedToo);
  if (t.count == 4 || (!kSubtract && t.bits == 32 && t != kS32 && d.has("sat"))) {
    d.require(kPackedBytes);
    return map_packed(d, t, 2, d.take("sat"), Function{});
  }
  if (t.count == 2) {
    d.require({90});
    return map_elements<u16>(d, t, 2, [](u16 a, u16 b, u16) { return Function{}(a, b); });
  }
  if (t.bits == 32 && t.is_signed() && d.take("sat")) {
    return map<s32, s32, s32>(d, {t, t, t},
                              [](s64 a, s64 b) { return Clamp(32, true)(Function{}(a, b)); });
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
  if (mode == "lo") return emit_low_product(d, t, result, in);
  if (mode == "wide") {
    return with_integer(t, [&]<class T>(T) {
      using Double = std::conditional_t<sizeof(T) == 2, u32, u64>;
      if constexpr (sizeof(T) < 8) {
        map_slots<Double, T, T, Double>(d, result, in, [](T a, T b, Double c) {
          return static_cast<Double>(a) * static_cast<Double>(b) + c;
        });
      }
    });
  }
  if (!(kAdd && t.bits == 32 && t.is_signed() && d.take("sat")))
    return emit_high_product(d, t, result, in);
  map_slots<s32, s32, s32, s32>(
      d, result, in, [](s64 a, s64 b, s64 c) { return Clamp(32, true)((a * b >> 32) + c); });
}

template <bool kAdd>
void multiply_24(Decoder& d) {
  const int shift = d.take_one("lo hi") == "hi" ? 16 : 0;
  const Type t = d.type("u32 s32");
  const bool saturate = kAdd && shift != 0 && t.is_signed() && d.take("sat");
  const Clamp clamp(saturate ? 32 : 63, true);
  const s32 mask = t.is_signed() ? -1 : 0xff'ffff;
  const std::array in{d.source(1, t), d.source(2, t), kAdd ? d.source(3, t) : d.constant(0)};
  map_slots<u32, s32, s32, s32>(d, d.destination(0, t), in, [=](s32 a, s32 b, s32 c) {
    return clamp((s64{a << 8 >> 8 & mask} * (b << 8 >> 8 & mask) >> shift) + c);
  });
}

/// Division by zero gives all ones, for the remainder too.
template <class Function>
void divide(Decoder& d) {
  const Type t = d.type(kIntegerTypes);
  if (t.bits == 64) {
    return map<u64, u64, u64>(d, {t, t, t}, [is_signed = t.is_signed()](u64 a, u64 b) -> u64 {
      if (b == 0) return ~u64{0};
      if ((a | b) >> 32 == 0) return Function{}(static_cast<u32>(a), static_cast<u32>(b));
      if (!is_signed) return Function{}(a, b);
      // Dividing the least number by -1 would trap on the host.
      return b == ~u64{0} ? 0 - Function{}(a, u64{1})
                          : Function{}(static_cast<s64>(a), static_cast<s64>(b));
    });
  }
  // Vector units divide only floats. The f64 quotient of two words never rounds up to a whole
  // number.
  const auto mask = static_cast<u32>(low_bits(t.bits));
  map<u32, u32, u32>(
      d, {t, t, t}, [mask, sign = t.is_signed() ? mask - (mask >> 1) : 0](u32 a, u32 b) {
        const auto number = [&](u32 x) {
          const u32 magnitude = choose((x & sign) != 0, 0 - x, x) & mask;
          return static_cast<s32>(magnitude ^ 0x8000'0000) + 0x1p31;
        };
        const double exact = number(a) / number(b);
        const double nearest = exact + 0x1p52;
        const auto whole =
            static_cast<u32>(std::bit_cast<u64>(nearest) - u64{nearest - 0x1p52 > exact});
        const u32 quotient = choose(((a ^ b) & sign) != 0, 0 - whole, whole);
        return choose((b & mask) == 0, ~0U,
                      std::is_same_v<Function, std::divides<>> ? quotient : a - quotient * b);
      });
}

template <class Compare>
void integer_extremum(Decoder& d) {
  const Type t = d.type(kPackedToo);
  const bool relu = t.is_signed() && t.bits == 32 && d.take("relu");
  if (t.count == 4) {
    d.require(kPackedBytes);
    return map_packed(d, t, 2, false, [least = s64{relu ? 0 : -128}](s64 a, s64 b) {
      return std::max(Compare{}(a, b) ? a : b, +least);
    });
  }
  if (relu || t.count == 2) {
    d.require({90});
    return with_element(t, [&]<class T>(T) {
      const T sign = t.is_signed() ? 1U << (t.element_bits() - 1) : 0;
      map_elements<T>(d, t, 2, [sign, zeroes = static_cast<T>(relu ? sign : 0)](T a, T b, T) {
        const T chosen =
            choose(Compare{}(static_cast<T>(a ^ sign), static_cast<T>(b ^ sign)), a, b);
        return choose<T>((chosen & zeroes) != 0, 0, chosen);
      });
    });
  }
  with_integer(t, [&]<class T>(T) {
    map<T, T, T>(d, {t, t, t}, [](T a, T b) { return Compare{}(a, b) ? a : b; });
  });
}

void negate(Decoder& d) {
  const Type t = d.type("s16 s32 s64 s8x4");
  if (t.count == 4) {
    d.require(kPackedBytes);
    return map_packed(d, t, 1, false, [](s64 a, s64) { return -a; });
  }
  with_word(t, [&]<class T>(T) { map<T, T>(d, {t, t}, [](T a) { return 0 - a; }); });
}

void absolute(Decoder& d) {
  const Type t = d.type("s16 s32 s64");
  with_word(t, [&]<class T>(T) {
    map<T, T>(d, {t, t},
              [sign = T{1} << (t.bits - 1)](T a) { return choose<T>((a & sign) != 0, 0 - a, a); });
  });
}

void sum_of_differences(Decoder& d) {
  const Type t = d.type(kIntegerTypes);
  with_word(t, [&]<class T>(T) {
    const auto mask = static_cast<T>(low_bits(t.bits));
    map<T, T, T, T>(d, {t, t, t, t},
                    [mask, sign = t.is_signed() ? mask - (mask >> 1) : 0](T a, T b, T c) {
                      return c + choose<T>(((a ^ sign) & mask) < ((b ^ sign) & mask), b - a, a - b);
                    });
  });
}

/// The product of two polynomials over GF(2), plus a third.
struct CarrylessMultiplyAdd {
  template <class Unit>
  TCSIM_INLINED void operator()(Unit unit, const Op& op, Warp& warp, LaneMask lanes) const {
    const LaneValues<u64> a(warp.at_offset(op.registers[1]));
    const LaneValues<u64> b(warp.at_offset(op.registers[2]));
    std::array<u128, kWarpSize> products;  // NOLINT(*-member-init)
    for (int lane = 0; lane < kWarpSize; ++lane)
      products[lane] = carryless_product(unit, a[lane], b[lane]);
    for (int word = 0; word < 2; ++word) {
      const Lanes& c = warp.at_offset(op.registers[3])[word];
      store_lanes(unit, warp.at_offset(op.registers[0])[word], lanes_of([&](int i) {
                    return c[i] ^ element_of<u32>(products, 4 * i + first_word + word);
                  }),
                  lanes);
    }
  }

  int first_word;  ///< 2 for .hi.
};

void carryless_multiply_add(Decoder& d) {
  d.require({80});
  const bool high = d.take_one("lo hi") == "hi";
  const Type t = d.type("u64");
  const std::array in{d.source(1, t), d.source(2, t), d.source(3, t)};
  emit_on_registers(d, d.destination(0, t), in, CarrylessMultiplyAdd{high ? 2 : 0});
}

template <int kTerms>
void dot_product(Decoder& d) {
  constexpr int kBits = 32 / kTerms;
  const int first = kTerms == 2 && d.take_one("lo hi") == "hi" ? 2 : 0;
  const u32 a_sign = d.type("u32 s32").is_signed() ? 1 << (kBits - 1) : 0;
  const u32 b_sign = d.type("u32 s32").is_signed() ? 0x80 : 0;
  map<u32, u32, u32, u32>(d, {kB32, kB32, kB32, kB32}, [=](u32 a, u32 b, u32 c) {
    for (int i = 0; i < kTerms; ++i) {
      c += (((a >> kBits * i & ~0U >> (32 - kBits)) ^ a_sign) - a_sign) *
           (((b >> 8 * (first + i) & 0xff) ^ b_sign) - b_sign);
    }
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
  set.add("clmad", carryless_multiply_add);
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
