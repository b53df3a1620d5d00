// Logic, shifts and bit fields.
#include "sim/isa/lanewise.h"
#include "sim/isa/vector_unit.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kLogicTypes = "pred b16 b32 b64";

template <class Function>
void logic(Decoder& d) {
  const Type t = d.type(kLogicTypes);
  with_words(t, [&]<class T>(T) { map<T, T, T>(d, {t, t, t}, Function{}); });
}

void complement(Decoder& d) {
  const Type t = d.type(kLogicTypes);
  with_word(t, [&]<class T>(T) {
    map<T, T>(d, {t, t}, [ones = static_cast<T>(low_bits(t.bits))](T a) { return a ^ ones; });
  });
}

void logical_not(Decoder& d) {
  const Type t = d.type(kBitTypes);
  with_word(t, [&]<class T>(T) {
    map<T, T>(d, {t, t},
              [mask = static_cast<T>(low_bits(t.bits))](T a) { return (a & mask) == 0; });
  });
}

void three_input_logic(Decoder& d) {
  d.type("b32");
  const std::string_view combine = d.take_any("and or");
  const auto table = static_cast<u32>(d.immediate(4, -128, 255));
  const auto [result, predicate] = d.destination_pair(0, kB32);
  const Slot value = combine.empty() ? result : d.temporary(1);
  // The function as a polynomial over GF(2). Term i is the product of the inputs that i's bits
  // name.
  std::array<u32, 8> terms{};
  for (u32 term = 0; term < 8; ++term) {
    for (u32 row = 0; row < 8; ++row)
      terms.at(term) ^= (row & ~term) == 0 ? 0 - (table >> row & 1) : 0;
  }
  map_slots<u32, u32, u32, u32>(d, value, {d.source(1, kB32), d.source(2, kB32), d.source(3, kB32)},
                                [terms](u32 a, u32 b, u32 c) {
                                  const auto in_c = [&](int first) {
                                    return terms[first] ^ (terms[first + 1] & c);
                                  };
                                  return in_c(0) ^ (in_c(2) & b) ^ ((in_c(4) ^ (in_c(6) & b)) & a);
                                });
  if (combine.empty()) return;
  map_slots<u32, u32, u32>(d, predicate, {value, d.source(5, kPredicate)},
                           [needed = combine == "and" ? 2U : 1U](u32 bits, u32 q) {
                             return static_cast<u32>(bits != 0) + q >= needed;
                           });
  emit_copy(d, result, value, 1);
}

void shift_left(Decoder& d) {
  const Type t = d.type(kBitTypes);
  with_word(t, [&]<class T>(T) {
    map<T, T, u32>(d, {t, t, kU32}, [](T a, u32 n) { return n < 8 * sizeof a ? a << n : 0; });
  });
}

void shift_right(Decoder& d) {
  const Type t = d.type("b16 b32 b64 u16 u32 u64 s16 s32 s64");
  with_integer(t, [&]<class T>(T) {
    map<T, T, u32>(d, {t, t, kU32}, [](T a, u32 n) {
      constexpr u32 kLast = 8 * sizeof a - 1;
      return n > kLast && std::is_unsigned_v<T> ? 0 : a >> std::min(n, kLast);
    });
  });
}

/// A shift that gives 0 for a count beyond the word.
template <class T>
T shifted(T x, u32 count) {
  return count < 8 * sizeof x ? x << count : 0;
}

template <ir::FunnelShift kShift>
void emit_funnel_shift(Decoder& d) {
  d.record().form = kShift;
  const Type t = d.type("b32");
  map<u32, u32, u32, u32>(d, {t, t, t, t}, [](u32 a, u32 b, u32 c) {
    const u32 count = kShift.right_shift(c);
    return (count < 32 ? a >> count : 0) | shifted(b, 32 - count);
  });
}

template <bool kLeft>
void funnel_shift_toward(Decoder& d) {
  if (d.take_one("clamp wrap") == "wrap") return emit_funnel_shift<ir::FunnelShift{kLeft, true}>(d);
  emit_funnel_shift<ir::FunnelShift{kLeft, false}>(d);
}

void funnel_shift(Decoder& d) {
  d.take_one("l r") == "l" ? funnel_shift_toward<true>(d) : funnel_shift_toward<false>(d);
}

/// A word whose low `count` bits are set. GCC does not vectorise the shift of a 64-bit constant, so
/// for those `all` must be a variable.
template <class T>
T ones(u32 count, T all = ~T{0}) {
  return ~shifted(all, count);
}

void extract_field(Decoder& d) {
  const Type t = d.type("u32 u64 s32 s64");
  // For 64 bits, ptxas does not reduce the position and length to 8 bits as the ISA says.
  const u32 mask = t.bits == 32 ? 0xff : ~0U;
  with_word(t, [&]<class T>(T) {
    map<T, T, u32, u32>(d, {t, t, kU32, kU32},
                        [mask, all = static_cast<T>(low_bits(t.bits)),
                         extends = t.is_signed() ? ~T{0} : 0](T a, u32 b, u32 c) {
                          // The bits above a signed word are copies of its sign.
                          constexpr u32 kLast = 8 * sizeof a - 1;
                          const T above = (0 - (a >> kLast)) & extends;
                          const T moved =
                              ((b & mask) > kLast ? 0 : (a ^ above) >> (b & mask)) ^ above;
                          const T field = ones(c & mask, all);
                          const T sign = (field - (field >> 1)) & extends;
                          return ((moved & field) ^ sign) - sign;
                        });
  });
}

void insert_field(Decoder& d) {
  const Type t = d.type("b32 b64");
  const u32 mask = t.bits == 32 ? 0xff : ~0U;
  const Slot place = d.temporary(1);
  map_slots<u32, u32, u32>(
      d, place, {d.source(3, kU32), d.source(4, kU32)}, [mask](u32 position, u32 length) {
        return std::min(length & mask, 64U) << 8 | std::min(position & mask, 64U);
      });
  with_word(t, [&]<class T>(T) {
    map_slots<T, T, T, u32>(d, d.destination(0, t), {d.source(1, t), d.source(2, t), place},
                            [all = static_cast<T>(low_bits(t.bits))](T a, T b, u32 at) {
                              const T field = shifted(ones(at >> 8, all), at & 0xff);
                              return (b & ~field) | (shifted(a, at & 0xff) & field);
                            });
  });
}

void extend_field(Decoder& d) {
  const u32 mask = d.take_one("clamp wrap") == "wrap" ? 31 : ~0U;
  const Type t = d.type("u32 s32");
  map<u32, u32, u32>(d, {t, t, kU32}, [mask, extends = t.is_signed() ? ~0U : 0](u32 a, u32 b) {
    const u32 field = ones<u32>(b & mask);
    const u32 sign = (field - (field >> 1)) & extends;
    return ((a & field) ^ sign) - sign;
  });
}

void bit_mask(Decoder& d) {
  const u32 mask = d.take_one("clamp wrap") == "wrap" ? 31 : ~0U;
  const Type t = d.type("b32");
  map<u32, u32, u32>(d, {t, t, t}, [mask](u32 first, u32 count) {
    return shifted(ones<u32>(count & mask), first & mask);
  });
}

template <class T>
constexpr int kLogOfBits = std::countr_zero(8 * sizeof(T));

// Vector units before AVX-512 cannot count bits, so this works on all the fields of a word at once.
u32 count_ones(u32 x) {
  x -= x >> 1 & 0x5555'5555;
  x = (x & 0x3333'3333) + (x >> 2 & 0x3333'3333);
  x = (x + (x >> 4)) & 0x0f0f'0f0f;
  // GCC would recognise the usual multiplication here, and count one lane at a time.
  x += x >> 8;
  return (x + (x >> 16)) & 0x3f;
}
u32 count_ones(WordPair x) { return count_ones(x.low) + count_ones(x.high); }

/// The exponent of an f32 gives the width. Clearing the bit below the leading one keeps the
/// conversion from rounding up.
u32 width_of(u32 x) {
  const auto half = static_cast<float>(static_cast<s32>(x >> 1 & ~(x >> 2)));
  return choose(x < 2, x, (std::bit_cast<u32>(half) >> 23) - 125);
}
u32 width_of(WordPair x) {
  return width_of(choose(x.high != 0, x.high, x.low)) + choose(x.high != 0, 32U, 0U);
}

void population_count(Decoder& d) {
  const Type t = d.type("b32 b64");
  with_words(t, [&]<class T>(T) { map<u32, T>(d, {kU32, t}, [](T a) { return count_ones(a); }); });
}

void leading_zeros(Decoder& d) {
  const Type t = d.type("b32 b64");
  with_words(t, [&]<class T>(T) {
    map<u32, T>(d, {kU32, t}, [](T a) { return u32{8 * sizeof a} - width_of(a); });
  });
}

u32 without_sign(u32 x, u32 is_signed) { return x ^ (0 - (x >> 31 & is_signed)); }
WordPair without_sign(WordPair x, u32 is_signed) {
  const u32 flip = 0 - (x.high >> 31 & is_signed);
  return x ^ WordPair { flip, flip };
}

void find_top_bit(Decoder& d) {
  const bool as_shift = d.take("shiftamt");
  const Type t = d.type("u32 u64 s32 s64");
  with_words(t, [&]<class T>(T) {
    constexpr u32 kLast = 8 * sizeof(T) - 1;
    map<u32, T>(d, {kU32, t}, [flip = as_shift ? kLast : 0, is_signed = u32{t.is_signed()}](T a) {
      const u32 width = width_of(without_sign(a, is_signed));
      return choose(width == 0, ~0U, (width - 1) ^ flip);
    });
  });
}

void find_nth_bit(Decoder& d) {
  each(d, {d.type("b32"), kB32, kU32, kS32}, [](u64 mask, s64 base, s64 offset) -> s64 {
    if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : -1;
    const int step = offset > 0 ? 1 : -1;
    for (; base >= 0 && base < 32; base += step) {
      if ((mask >> base & 1) != 0 && (offset -= step) == 0) return base;
    }
    return -1;
  });
}

void reverse(Decoder& d) {
  const Type t = d.type("b32 b64");
  with_word(t, [&]<class T>(T) {
    map<T, T>(d, {t, t}, [](T a) {
#pragma GCC unroll 8
      for (int step = 0; step < kLogOfBits<T>; ++step) {
        const int shift = 1 << step;
        const T mask = ~T{0} / ((T{1} << shift) + 1);
        a = (a & mask) << shift | (a >> shift & mask);
      }
      return a;
    });
  });
}

void permute(Decoder& d) {
  const Type t = d.type("b32");
  // Each prmt mode is four fixed sets of selectors, with the set for c = 0 in the lowest bits.
  static const std::map<std::string_view, u64> modes{
      {"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670},
      {"rc8", 0x3333'2222'1111'0000}, {"ecl", 0x3333'3222'3211'3210},
      {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
  const std::string_view mode = d.take_any("f4e b4e rc8 ecl ecr rc16");
  std::array in{d.source(1, t), d.source(2, t), d.source(3, t)};
  if (!mode.empty()) {
    const ir::PermuteMode sets{modes.at(mode)};
    d.record().form = sets;
    const Slot control = std::exchange(in[2], d.temporary(1));
    map_slots<u32, u32>(d, in[2], {control}, [sets](u32 c) { return sets.selectors_for(c); });
  }
  map_warps(d, d.destination(0, t), in,
            [](auto unit, const Lanes& a, const Lanes& b, const Lanes& selectors)
                TCSIM_INLINED { return permute_bytes(unit, a, b, selectors); });
}

}  // namespace

void add_bit_instructions(InstructionSet& set) {
  set.add("and", logic<std::bit_and<>>, Operation::bit_and);
  set.add("or", logic<std::bit_or<>>, Operation::bit_or);
  set.add("xor", logic<std::bit_xor<>>, Operation::bitwise);
  set.add("not", complement, Operation::bitwise);
  set.add("cnot", logical_not);
  set.add("lop3", three_input_logic, Operation::bitwise);
  set.add("shl", shift_left, Operation::shift_left);
  set.add("shr", shift_right, Operation::shift_right);
  set.add("shf", funnel_shift, Operation::funnel_shift);
  set.add("bfe", extract_field, Operation::extract_field);
  set.add("bfi", insert_field, Operation::insert_field);
  set.add("szext", extend_field);
  set.add("bmsk", bit_mask);
  set.add("popc", population_count);
  set.add("clz", leading_zeros);
  set.add("bfind", find_top_bit);
  set.add("fns", find_nth_bit);
  set.add("brev", reverse);
  set.add("prmt", permute, Operation::permute_bytes);
}

}  // namespace tcsim::sim
