// Two ways to emit an instruction in which each lane works on its own registers. Operand 0 is its
// destination.
//
//   map<u32, u32, u32>(d, {t, t, t}, std::plus{});   in the C++ types that are named
//   each(d, {t, t}, [](u64 a) { return a == 0; });   in 64 bits, extended as the PTX types say
//
// Both compute all 32 lanes in a loop that the compiler vectorises, if the function has no branch.
// map_warps() is for a function that needs several such loops, or vector_unit.h.
#pragma once

#include <functional>
#include <tuple>

#include "base/choose.h"
#include "sim/isa/decoder.h"
#include "sim/isa/instruction_set.h"
#include "sim/machine/cluster.h"
#include "sim/machine/vectorize.h"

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

template <class T, std::size_t kCount = kWarpSize, class Function>
std::array<T, kCount> array_of(Function function) {
  std::array<T, kCount> values;  // NOLINT(*-member-init)
  for (int i = 0; std::cmp_less(i, kCount); ++i) values[i] = static_cast<T>(function(i));
  return values;
}

template <class Function>
Lanes lanes_of(Function function) {
  Lanes values;
  for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = function(lane);
  return values;
}

/// A slot as the halves of its words, with each lane's low half first. A vector holds twice as many
/// halves as words.
constexpr std::size_t kHalves = 2 * std::size_t{kWarpSize};
using Halves = std::array<u16, kHalves>;

/// The element at `index` of an array that is taken as one of T.
template <class T>
T element_of(const auto& array, int index) {
  using Aliased [[gnu::may_alias]] = T;
  return reinterpret_cast<const Aliased*>(array.data())[index];
}

inline Halves halves_of(const Lanes& words) {
  return array_of<u16, kHalves>([&](int i) { return element_of<u16>(words, i); });
}

template <class Function>
Lanes from_halves(Function function) {
  using Half [[gnu::may_alias]] = u16;
  Lanes words;
  for (int i = 0; std::cmp_less(i, kHalves); ++i)
    reinterpret_cast<Half*>(words.data())[i] = function(i);
  return words;
}

/// An operand of a Map, as values of a C++ type.
template <class T>
class LaneValues {
 public:
  explicit LaneValues(const Lanes* words) : words_(words) {}

  T operator[](int lane) const {
    if constexpr (std::is_same_v<T, WordPair>) {
      return {words_[0][lane], words_[1][lane]};
    } else if constexpr (sizeof(T) == 4) {
      return std::bit_cast<T>(words_[0][lane]);
    } else {
      return static_cast<T>(words_[0][lane]);
    }
  }

 private:
  const Lanes* words_;
};

/// A loop of its own interleaves the words of a 64-bit operand, in one permutation for each vector.
template <class T>
requires(std::is_arithmetic_v<T> && sizeof(T) == 8) class LaneValues<T> {
 public:
  explicit LaneValues(const Lanes* words) {  // NOLINT(*-member-init)
    for (std::size_t lane = 0; lane < kWarpSize; ++lane) {
      interleaved_[2 * lane] = words[0][lane];
      interleaved_[2 * lane + 1] = words[1][lane];
    }
  }

  T operator[](int lane) const { return element_of<T>(interleaved_, lane); }

 private:
  alignas(Lanes) std::array<u32, 2 * std::size_t{kWarpSize}> interleaved_;
};

/// `function` is applied to inactive lanes too, so it must be safe for any input.
template <class Function, class Result, class... Sources>
struct Map {
  static constexpr int kSources = sizeof...(Sources);
  static constexpr bool kIsChained =
      std::is_empty_v<Function> && sizeof(Result) == 4 && ((sizeof(Sources) == 4) && ...);

  [[no_unique_address]] Function function;

  static Lanes compute(std::array<const Lanes*, 3> in) {
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return lanes_of([&](int lane) {
        return std::bit_cast<u32>(
            static_cast<Result>(Function{}(LaneValues<Sources>(in[kIndex])[lane]...)));
      });
    }
    (std::index_sequence_for<Sources...>{});
  }

  template <class Unit>
  void operator()(Unit unit, const Op& op, Warp& warp, LaneMask lanes) const {
    [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      apply(unit, warp.at_offset(op.registers[0]), lanes,
            LaneValues<Sources>(warp.at_offset(op.registers[kIndex + 1]))...);
    }
    (std::index_sequence_for<Sources...>{});
  }

  template <class Unit>
  void apply(Unit unit, Lanes* out, LaneMask lanes, const LaneValues<Sources>&... in) const {
    const Function copy = function;
    const auto result = [&](int lane) { return static_cast<Result>(copy(in[lane]...)); };
    Lanes low;
    Lanes high;
    if constexpr (std::is_same_v<Result, WordPair>) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const WordPair value = result(lane);
        low[lane] = value.low;
        high[lane] = value.high;
      }
    } else if constexpr (sizeof(Result) == 8) {
      const auto values = array_of<Result>(result);
      for (int lane = 0; lane < kWarpSize; ++lane) {
        low[lane] = element_of<u32>(values, 2 * lane);
        high[lane] = element_of<u32>(values, 2 * lane + 1);
      }
    } else if constexpr (sizeof(Result) == 4) {
      for (int lane = 0; lane < kWarpSize; ++lane) low[lane] = std::bit_cast<u32>(result(lane));
    } else {
      for (int lane = 0; lane < kWarpSize; ++lane) low[lane] = static_cast<u32>(s32{result(lane)});
    }
    store_lanes(unit, out[0], low, lanes);
    if constexpr (sizeof(Result) == 8) store_lanes(unit, out[1], high, lanes);
  }
};

template <class Function, std::size_t kSources>
struct WarpMap {
  [[no_unique_address]] Function function;

  template <class Unit>
  TCSIM_INLINED void operator()(Unit unit, const Op& op, Warp& warp, LaneMask lanes) const {
    [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) TCSIM_INLINED {
      const Function copy = function;
      store_lanes(unit, *warp.at_offset(op.registers[0]),
                  copy(unit, *warp.at_offset(op.registers[kIndex + 1])...), lanes);
    }
    (std::make_index_sequence<kSources>{});
  }
};

template <class Step, std::size_t kSources>
void emit_on_registers(Body& d, Slot result, std::array<Slot, kSources> sources, Step step) {
  Op& op = d.emit_vectorised(step);
  static_assert(kSources < std::tuple_size_v<decltype(op.registers)>);
  op.registers[0] = result;
  std::copy(sources.begin(), sources.end(), &op.registers[1]);
}

template <class Result, class... Sources, class Function>
void map_slots(Body& d, Slot result, std::array<Slot, sizeof...(Sources)> sources,
               Function function) {
  emit_on_registers(d, result, sources, Map<Function, Result, Sources...>{function});
}

/// `function` takes the vector unit and the Lanes of each source, and returns those of the result.
template <std::size_t kSources, class Function>
void map_warps(Body& d, Slot result, std::array<Slot, kSources> sources, Function function) {
  emit_on_registers(d, result, sources, WarpMap<Function, kSources>{function});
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
    std::array<std::array<u64, kWarpSize>, 4> in{};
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

/// Calls `use` with a u16 or a u32, whichever is as wide as an element of `type`.
template <class Use>
void with_element(Type type, Use use) {
  return type.element_bits() == 16 ? use(u16{}) : use(u32{});
}

/// The bits of a word that a type of at most 32 bits uses.
inline u32 word_mask(Type type) { return static_cast<u32>(low_bits(type.bits)); }

/// Applies a function of three elements, each a u16 or a u32, to a type of at most 32 bits.
template <class Element, class Function>
void map_elements(Body& d, Type type, Slot result, std::array<Slot, 3> in, Function function) {
  if constexpr (sizeof(Element) == 4) {
    map_slots<u32, u32, u32, u32>(d, result, in, function);
  } else {
    map_warps(
        d, result, in,
        [function, mask = word_mask(type)](auto, const Lanes& a, const Lanes& b, const Lanes& c) {
          const Lanes words = from_halves([&](int i) {
            return function(element_of<u16>(a, i), element_of<u16>(b, i), element_of<u16>(c, i));
          });
          return lanes_of([&](int lane) { return words[lane] & mask; });
        });
  }
}

/// For `count` source operands and a result that all have one type.
template <class Element, class Function>
void map_elements(Decoder& d, Type type, int count, Function function) {
  std::array<Slot, 3> in{};
  for (int i = 0; i < 3; ++i) in.at(i) = i < count ? d.source(i + 1, type) : d.constant(0);
  map_elements<Element>(d, type, d.destination(0, type), in, function);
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

}  // namespace tcsim::sim
