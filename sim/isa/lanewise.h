// Two ways to emit an instruction in which each lane works on its own registers. Operand 0 is its
// destination.
//
//   map<u32, u32, u32>(d, {t, t, t}, std::plus{});   in the C++ types that are named
//   each(d, {t, t}, [](u64 a) { return a == 0; });   in 64 bits, extended as the PTX types say
//
// Both compute all 32 lanes in a loop that the compiler vectorises, if the function has no branch.
#pragma once

#include <functional>
#include <tuple>

#include "base/choose.h"
#include "sim/isa/decoder.h"
#include "sim/isa/instruction_set.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {

using ptx::kB16;
using ptx::kB32;
using ptx::kB64;
using ptx::kPredicate;
constexpr Type kU32 = Type::of<u32>();
constexpr Type kS32 = Type::of<s32>();
constexpr Type kF32 = Type::of<float>();

constexpr std::string_view kIntegerTypes = "u16 u32 u64 s16 s32 s64";
constexpr std::string_view kBitTypes = "b16 b32 b64";

/// 64 bits as two words, as the registers hold them. Using it saves interleaving the words into a
/// u64.
struct WordPair {
  u32 low;
  u32 high;

  friend WordPair operator+(WordPair a, WordPair b) {
    return {a.low + b.low, a.high + b.high + static_cast<u32>(a.low + b.low < a.low)};
  }
  friend WordPair operator-(WordPair a, WordPair b) {
    return {a.low - b.low, a.high - b.high - static_cast<u32>(a.low < b.low)};
  }
  friend WordPair operator&(WordPair a, WordPair b) { return {a.low & b.low, a.high & b.high}; }
  friend WordPair operator|(WordPair a, WordPair b) { return {a.low | b.low, a.high | b.high}; }
  friend WordPair operator^(WordPair a, WordPair b) { return {a.low ^ b.low, a.high ^ b.high}; }
};

template <class T>
T lane_value(const Lanes* words, int lane) {
  if constexpr (std::is_same_v<T, WordPair>) {
    return {words[0][lane], words[1][lane]};
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(words[0][lane] | u64{words[1][lane]} << 32);
  } else if constexpr (sizeof(T) == 4) {
    return std::bit_cast<T>(words[0][lane]);
  } else {
    return static_cast<T>(words[0][lane]);
  }
}

/// `function` is applied to inactive lanes too, so it must be safe for any input.
template <class Function, class Result, class... Sources>
struct Map {
  [[no_unique_address]] Function function;

  void operator()(const Op& op, Warp& warp, LaneMask lanes) const {
    apply(op, warp, lanes, std::index_sequence_for<Sources...>{});
  }

  template <std::size_t... kIndex>
  void apply(const Op& op, Warp& warp, LaneMask lanes,
             std::index_sequence<kIndex...> /*sources*/) const {
    const std::array<const Lanes*, sizeof...(Sources)> in{
        warp.at_offset(op.registers[kIndex + 1])...};
    Lanes* const out = warp.at_offset(op.registers[0]);
    const Function copy = function;
    Lanes low;
    Lanes high;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const auto value = static_cast<Result>(copy(lane_value<Sources>(in[kIndex], lane)...));
      if constexpr (std::is_same_v<Result, WordPair>) {
        low[lane] = value.low;
        high[lane] = value.high;
      } else if constexpr (sizeof(Result) == 8) {
        low[lane] = static_cast<u32>(std::bit_cast<u64>(value));
        high[lane] = static_cast<u32>(std::bit_cast<u64>(value) >> 32);
      } else if constexpr (sizeof(Result) == 4) {
        low[lane] = std::bit_cast<u32>(value);
      } else {
        low[lane] = static_cast<u32>(s32{value});
      }
    }
    assign_lanes(out[0], low, lanes);
    if constexpr (sizeof(Result) == 8) assign_lanes(out[1], high, lanes);
  }
};

template <class Result, class... Sources, class Function>
void map_slots(Body& d, Slot result, std::array<Slot, sizeof...(Sources)> sources,
               Function function) {
  Op& op = d.emit_vectorised(Map<Function, Result, Sources...>{function});
  static_assert(sizeof...(Sources) < std::tuple_size_v<decltype(op.registers)>);
  op.registers[0] = result;
  std::copy(sources.begin(), sources.end(), &op.registers[1]);
}

template <class Result, class... Sources, class Function>
void map(Decoder& d, std::array<Type, 1 + sizeof...(Sources)> types, Function function) {
  std::array<Slot, sizeof...(Sources)> sources{};
  for (std::size_t i = 0; i < sources.size(); ++i) sources[i] = d.source(i + 1, types[i + 1]);
  map_slots<Result, Sources...>(d, d.destination(0, types[0]), sources, function);
}

/// Calls `use` with a u32 or a u64, whichever holds `type`, for operations that ignore the bits
/// above the type.
template <class Use>
void with_word(Type type, Use use) {
  return type.bits == 64 ? use(u64{}) : use(u32{});
}

/// Calls `use` with a u32, or with a WordPair for a type of 64 bits.
template <class Use>
void with_words(Type type, Use use) {
  return type.bits == 64 ? use(WordPair{}) : use(u32{});
}

/// Calls `use` with a value of the C++ type for an integer type of 16 to 64 bits.
template <class Use>
void with_integer(Type type, Use use) {
  if (type.bits == 16) return type.is_signed() ? use(s16{}) : use(u16{});
  if (type.bits == 32) return type.is_signed() ? use(s32{}) : use(u32{});
  return type.is_signed() ? use(s64{}) : use(u64{});
}

struct TypedSlot {
  Slot slot;
  Type type;
};

using LaneValues = std::array<u64, kWarpSize>;

/// Calls a function of one to four arguments with the first of these.
template <class Function>
u64 call_with(const Function& function, u64 a, u64 b, u64 c, u64 e) {
  if constexpr (std::is_invocable_v<Function, u64>) {
    return function(a);
  } else if constexpr (std::is_invocable_v<Function, u64, u64>) {
    return function(a, b);
  } else if constexpr (std::is_invocable_v<Function, u64, u64, u64>) {
    return function(a, b, c);
  } else {
    return function(a, b, c, e);
  }
}

/// Extends a value of a type to 64 bits, as that type says.
struct Extension {
  explicit Extension(Type type)
      : mask(low_bits(type.bits)), sign(type.is_signed() ? mask - (mask >> 1) : 0) {}

  u64 operator()(u64 bits) const { return ((bits & mask) ^ sign) - sign; }

  u64 mask;
  u64 sign;
};

/// The arguments are extended to 64 bits, and unused ones are zero. As for Map, the function must
/// be safe for any input.
template <class Function>
void each_slot(Body& d, TypedSlot result, std::vector<TypedSlot> sources, Function function) {
  d.emit_vectorised([result, sources = std::move(sources), function](Warp& warp, LaneMask lanes) {
    std::array<LaneValues, 4> in{};
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const Lanes& low = warp[sources[i].slot];
      const Lanes& high = warp[sources[i].slot + (sources[i].type.words() > 1 ? 1 : 0)];
      const Extension extended(sources[i].type);
      for (int lane = 0; lane < kWarpSize; ++lane)
        in[i][lane] = extended(low[lane] | u64{high[lane]} << 32);
    }
    const Function copy = function;
    const Extension extended(result.type);
    Lanes low;
    Lanes high;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const u64 value =
          extended(call_with(copy, in[0][lane], in[1][lane], in[2][lane], in[3][lane]));
      low[lane] = static_cast<u32>(value);
      high[lane] = static_cast<u32>(value >> 32);
    }
    warp.assign(result.slot, low, lanes);
    if (result.type.words() > 1) warp.assign(result.slot + 1, high, lanes);
  });
}

std::vector<TypedSlot> typed_sources(Decoder& d, const std::vector<Type>& types);

template <class Function>
void each(Decoder& d, const std::vector<Type>& types, Function function) {
  std::vector<TypedSlot> sources = typed_sources(d, types);
  each_slot(d, {d.destination(0, types[0]), types[0]}, std::move(sources), function);
}

/// Applies a function of three words to a type of at most 32 bits, or to each half of a packed
/// pair. The words have no other bits, and neither may the result.
template <class Function>
void map_elements(Body& d, Type type, Slot result, std::array<Slot, 3> in, Function function) {
  if (type.count == 1) {
    const auto mask = static_cast<u32>(low_bits(type.bits));
    return map_slots<u32, u32, u32, u32>(
        d, result, in, [=](u32 a, u32 b, u32 c) { return function(a & mask, b & mask, c & mask); });
  }
  map_slots<u32, u32, u32, u32>(d, result, in, [=](u32 a, u32 b, u32 c) {
    return function(a & 0xffff, b & 0xffff, c & 0xffff) | function(a >> 16, b >> 16, c >> 16) << 16;
  });
}

/// For `count` source operands and a result that all have one type.
template <class Function>
void map_elements(Decoder& d, Type type, int count, Function function) {
  std::array<Slot, 3> in{};
  for (int i = 0; i < 3; ++i) in.at(i) = i < count ? d.source(i + 1, type) : d.constant(0);
  map_elements(d, type, d.destination(0, type), in, function);
}

/// Copies whole words.
void emit_copy(Body& d, Slot to, Slot from, int words);

/// The nearest value that an integer type of at most 32 bits has.
struct Clamp {
  Clamp(int bits, bool is_signed)
      : most(static_cast<s64>(low_bits(is_signed ? bits - 1 : bits))),
        least(is_signed ? -most - 1 : 0) {}

  s64 operator()(s64 value) const { return std::min(std::max(value, least), most); }

  s64 most;
  s64 least;
};

/// The number that an extended argument stands for.
inline s128 value_of(u64 extended, Type type) {
  return type.is_signed() ? s128{static_cast<s64>(extended)} : s128{extended};
}

}  // namespace tcsim::sim
