// Moves between registers, and between address spaces.
#include "sim/isa/lanewise.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kSpaces =
    "global shared shared::cta shared::cluster local const param param::entry";

/// mov between one register and a vector of its parts, or between two vectors.
void move_parts(Decoder& d, Type type, int width) {
  const auto parts = [&](std::size_t index) {
    return static_cast<int>(d.items(d.operand(index), 0).size());
  };
  const auto part_type = [&](int count) {
    if (!one_of(count, {1, 2, 4}) || type.bits * width / count < 8)
      bad_input("{} bits cannot be in {} parts", type.bits * width, count);
    return width > 1 ? type : Type{Type::Kind::untyped, type.bits / count};
  };
  const int to_count = width > 1 ? width : parts(0);
  const int from_count = width > 1 ? width : parts(1);
  const std::vector<Slot> to = d.destination_words(0, to_count, part_type(to_count));
  const std::vector<Slot> from = d.source_words(1, from_count, part_type(from_count));
  if (to.size() > 8) bad_input("the vector is over 256 bits");
  const int to_bits = std::min(part_type(to_count).bits, 32);
  const int from_bits = std::min(part_type(from_count).bits, 32);

  if (to_bits == from_bits) {
    d.emit_vectorised([to, from](Warp& warp, LaneMask lanes) {
      std::array<Lanes, 8> words;
      for (std::size_t i = 0; i < from.size(); ++i) words[i] = warp[from[i]];
      for (std::size_t i = 0; i < to.size(); ++i) warp.assign(to[i], words[i], lanes);
    });
    return;
  }
  d.emit_vectorised([=](Warp& warp, LaneMask lanes) {
    std::array<Lanes, 2> whole{};
    const auto mask = static_cast<u32>(low_bits(from_bits));
    for (std::size_t i = 0, at = 0; i < from.size(); ++i, at += from_bits) {
      for (int lane = 0; lane < kWarpSize; ++lane)
        whole[at / 32][lane] |= (warp[from[i]][lane] & mask) << at % 32;
    }
    for (std::size_t i = 0, at = 0; i < to.size(); ++i, at += to_bits) {
      Lanes part;
      for (int lane = 0; lane < kWarpSize; ++lane) part[lane] = whole[at / 32][lane] >> at % 32;
      warp.assign(to[i], part, lanes);
    }
  });
}

void move(Decoder& d) {
  const int width = d.vector_width();
  const Type t = d.type("pred b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 f32 f64");
  if (width > 1 || d.items(d.operand(0), 0).size() > 1 || d.items(d.operand(1), 0).size() > 1)
    return move_parts(d, t, width);
  const Slot to = d.destination(d.items(d.operand(0), 1)[0], t);
  const Slot from = d.source(d.items(d.operand(1), 1)[0], t);
  if (!d.instruction().operands.back().is_literal) return emit_copy(d, to, from, t.words());
  d.emit_after_passes([to, from, words = t.words()](Body& body) {
    if (!body.alias_to_literal(to, from, words)) emit_copy(body, to, from, words);
  });
}

Space take_space(Decoder& d) {
  const Space space = d.space(kSpaces);
  if (space == Space::generic) d.take_one(kSpaces);
  return space;
}

void convert_address(Decoder& d) {
  const bool to_generic = !d.take("to");
  Space space = take_space(d);
  if (space == Space::param && !d.in_kernel() && d.lookup(d.operand(1)).variable != nullptr &&
      !d.lookup(d.operand(1)).is_register()) {
    space = Space::local;
  }
  const Type t = d.type("u64");
  d.record().form = ir::AddressConversion{space, to_generic};
  const Slot source = d.source(1, t);
  map_slots<WordPair, WordPair, WordPair>(
      d, d.destination(0, t),
      {source, d.constant(to_generic ? window_of(space) : 0 - window_of(space), 2)}, std::plus{});
}

void is_in_space(Decoder& d) {
  const Space space = take_space(d);
  const Slot result = d.destination(0, kPredicate);
  d.emit([=, source = d.source(1, kB64)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      const u64 address = warp.read(source, 2, lane);
      const Space found = space_of(address);
      const bool own_shared = found == Space::cluster_shared &&
                              static_cast<u32>(address) >> kRankShift == warp.cta().rank;
      // The parameter window lies within the global one.
      const bool inside = space == Space::shared
                              ? own_shared
                              : found == space || (space == Space::global && found == Space::param);
      warp[result][lane] = inside ? 1 : 0;
    });
  });
}

void map_address(Decoder& d) {
  d.require({90});
  d.take("shared::cluster");  // The rank's field is the same in a generic address.
  const Type t = d.type("u32 u64");
  each(d, {t, t, kU32}, [](u64 address, u64 rank) {
    return (address & ~(u64{0xff} << kRankShift)) | (rank & 0xff) << kRankShift;
  });
}

void rank_of_address(Decoder& d) {
  d.require({90});
  d.take("shared::cluster");
  each(d, {kU32, d.type("u32 u64")}, [](u64 address) { return bit_field(address, kRankShift, 8); });
}

}  // namespace

void add_move_instructions(InstructionSet& set) {
  set.add("mov", move, Operation::move);
  set.add("cvta", convert_address, Operation::convert_address);
  set.add("isspacep", is_in_space);
  set.add("mapa", map_address, Operation::convert_address);
  set.add("getctarank", rank_of_address);
}

}  // namespace tcsim::sim
