#include "sim/isa/lanewise.h"

namespace tcsim::sim {
namespace {

u64 extend_as(u64 bits, Type type) {
  return static_cast<u64>(extend(bits, type.bits, type.is_signed()));
}

}  // namespace

void each_slot(Body& d, TypedSlot result, std::vector<TypedSlot> sources, LaneFunction function) {
  d.emit_vectorised([result, sources = std::move(sources), function = std::move(function)](
                        Warp& warp, LaneMask lanes) {
    std::array<std::array<u64, kWarpSize>, 4> in{};
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const auto [slot, type] = sources[i];
      const Lanes& low = warp[slot];
      const Lanes& high = warp[slot + (type.words() > 1 ? 1 : 0)];
      const u64 mask = low_bits(type.bits);
      const u64 sign = type.is_signed() ? mask - (mask >> 1) : 0;
      for (int lane = 0; lane < kWarpSize; ++lane)
        in[i][lane] = (((low[lane] | u64{high[lane]} << 32) & mask) ^ sign) - sign;
    }
    Lanes& low = warp[result.slot];
    Lanes& high = warp[result.slot + (result.type.words() > 1 ? 1 : 0)];
    for_lanes(lanes, [&, type = result.type](int lane) {
      const u64 value =
          extend_as(function(in[0][lane], in[1][lane], in[2][lane], in[3][lane]), type);
      high[lane] = static_cast<u32>(value >> 32);
      low[lane] = static_cast<u32>(value);
    });
  });
}

void each_operand(Decoder& d, const std::vector<Type>& types, LaneFunction function) {
  std::vector<TypedSlot> sources;
  for (std::size_t i = 1; i < types.size(); ++i)
    sources.push_back({d.source(i, types[i]), types[i]});
  each_slot(d, {d.destination(0, types[0]), types[0]}, std::move(sources), std::move(function));
}

LaneFunction per_element(Type type, LaneFunction function) {
  if (type.count == 1) return function;
  return [type, function = std::move(function)](u64 a, u64 b, u64 c, u64 e) {
    const int bits = type.element_bits();
    u64 packed = 0;
    for (int at = 0; at < type.bits; at += bits) {
      const auto part = [&](u64 whole) {
        return static_cast<u64>(extend(whole >> at, bits, type.is_signed()));
      };
      packed |= (function(part(a), part(b), part(c), part(e)) & low_bits(bits)) << at;
    }
    return packed;
  };
}

void emit_copy(Body& d, Slot to, Slot from, int words) {
  if (words == 1) return map_slots<u32, u32>(d, to, {from}, std::identity{});
  for (int word = 0; word < words; word += 2)
    map_slots<WordPair, WordPair>(d, to + word, {from + word}, std::identity{});
}

}  // namespace tcsim::sim
