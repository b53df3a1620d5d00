// Shuffles, votes and the other exchanges within a warp.
#include "sim/isa/lanewise.h"

#include "sim/isa/shuffle.h"
#include "sim/isa/vector_unit.h"

namespace tcsim::sim {
namespace {

using Words = Collective::Words;

/// The member mask is the last operand.
Slot take_members(Decoder& d, std::size_t index) {
  d.take_one("sync");
  return d.source(index, kB32);
}

/// Before sm_75, shfl and vote may lack .sync. Their members are then the lanes that run together.
Slot take_members_or_active(Decoder& d, std::size_t index) {
  if (d.has("sync") || d.target().sm >= 75) return take_members(d, index);
  const Slot active = d.temporary(1);
  d.emit([active](Warp& warp, LaneMask lanes) { warp[active].fill(lanes); });
  return active;
}

/// Runs an exchange for a warp whose lanes are all at the op and all members.
template <class Exchange>
struct WholeWarp {
  template <class Unit>
  TCSIM_INLINED void operator()(Unit unit, const Op& op, Warp& warp, LaneMask /*lanes*/) const {
    const auto [value, flag] = exchange(unit, kAllLanes, warp[in[0]], warp[in[1]], warp[in[2]]);
    store_lanes(unit, *warp.at_offset(op.registers[0]), value, kAllLanes);
    store_lanes(unit, *warp.at_offset(op.registers[1]), flag, kAllLanes);
  }

  Exchange exchange;
  std::array<Slot, 3> in;
};

using Results = std::array<Lanes, 2>;

Lanes in_all_lanes(u32 value) {
  return lanes_of([value](int) { return value; });
}

/// `exchange` takes the vector unit, the lanes that take part and three sources, and returns
/// Results.
template <class Exchange>
void emit_exchange(Body& d, Slot members, std::array<Slot, 3> sources,
                   std::pair<Slot, Slot> results, Exchange exchange) {
  Op& op = d.emit_vectorised(WholeWarp<Exchange>{exchange, sources}, Flow::collective);
  op.registers = {results.first, results.second};
  op.collective = std::make_unique<Collective>(
      Collective{members,
                 false,
                 {sources.begin(), sources.end()},
                 {results.first, results.second},
                 [exchange](Warp&, LaneMask lanes, const Words& in, Words& out) {
                   std::ranges::copy(exchange(Portable{}, lanes, in[0], in[1], in[2]), out.begin());
                 }});
}

template <ir::ShuffleMode kMode>
void emit_shuffle(Decoder& d) {
  d.record().form = kMode;
  const Type t = d.type("b32");
  const auto results = d.destination_pair(0, t);
  const Slot members = take_members_or_active(d, 4);
  emit_exchange(d, members, {d.source(1, t), d.source(2, t), d.source(3, t)}, results,
                [](auto unit, LaneMask lanes, const Lanes& a, const Lanes& offsets,
                   const Lanes& bounds) TCSIM_INLINED {
                  Lanes values;
                  Lanes sources;
                  Lanes found;
                  for (int lane = 0; lane < kWarpSize; ++lane) {
                    values[lane] = choose((~lanes & kLaneBits[lane]) == 0, a[lane], 0U);
                    const int from = shuffled_lane(kMode, lane, offsets[lane], bounds[lane]);
                    found[lane] = static_cast<u32>(from >= 0);
                    sources[lane] = from >= 0 ? from : lane;
                  }
                  return Results{look_up(unit, values, sources), found};
                });
}

void shuffle(Decoder& d) {
  using enum ir::ShuffleMode;
  const std::string_view mode = d.take_one("up down bfly idx");
  if (mode == "up") return emit_shuffle<up>(d);
  if (mode == "down") return emit_shuffle<down>(d);
  mode == "bfly" ? emit_shuffle<butterfly>(d) : emit_shuffle<ir::ShuffleMode::index>(d);
}

void vote(Decoder& d) {
  const std::string_view mode = d.take_one("all any uni ballot");
  const Type t = d.type(mode == "ballot" ? "b32" : "pred");
  const Slot members = take_members_or_active(d, 2);
  const Slot predicate = d.source(1, kPredicate);
  emit_exchange(d, members, {predicate, predicate, predicate}, {d.destination(0, t), d.sink()},
                [ballot = mode == "ballot", if_none = mode == "uni", if_some = mode == "any"](
                    auto, LaneMask lanes, const Lanes& a, const Lanes&, const Lanes&) {
                  const LaneMask votes = lanes_where(a) & lanes;
                  const bool holds = votes == lanes || (votes == 0 ? if_none : if_some);
                  const Lanes result = in_all_lanes(ballot ? votes : static_cast<u32>(holds));
                  return Results{result, result};
                });
}

void match(Decoder& d) {
  const bool all = d.take_one("any all") == "all";
  const Type t = d.type("b32 b64");
  const auto results =
      all ? d.destination_pair(0, kB32) : std::pair(d.destination(0, kB32), d.sink());
  const Slot value = d.source(1, t);
  emit_exchange(d, take_members(d, 2), {value, value + t.words() - 1, value}, results,
                [all](auto, LaneMask lanes, const Lanes& low, const Lanes& high, const Lanes&) {
                  Lanes peers{};
                  for_lanes(lanes, [&](int other) {
                    for (int lane = 0; lane < kWarpSize; ++lane) {
                      const u32 differing = (low[lane] ^ low[other]) | (high[lane] ^ high[other]);
                      peers[lane] |= choose(differing == 0, lane_bit(other), 0U);
                    }
                  });
                  const LaneMask unless_same = all ? 0 : kAllLanes;
                  return Results{
                      lanes_of([&](int i) {
                        return choose(peers[i] == lanes, lanes, peers[i] & unless_same);
                      }),
                      lanes_of([&](int i) { return static_cast<u32>(peers[i] == lanes); })};
                });
}

void reduce(Decoder& d) {
  d.require({80});
  const std::string_view operation = d.take_one("add min max and or xor");
  const Type t = d.type(one_of(operation, {"min", "max"}) ? "u32 s32 f32"
                        : operation == "add"              ? "u32 s32"
                                                          : "b32");
  const auto emit = [&](auto total_of) {
    const Slot members = take_members(d, 2);
    const Slot value = d.source(1, t);
    emit_exchange(d, members, {value, value, value}, {d.destination(0, t), d.sink()},
                  [total_of](auto, LaneMask lanes, const Lanes& a, const Lanes&, const Lanes&) {
                    const Lanes total = in_all_lanes(total_of(lanes, a));
                    return Results{total, total};
                  });
  };
  // Flipping bits turns min into an unsigned max, and `and` into `or`. So 0 changes no total.
  const auto emit_fold = [&](auto combine, u32 flip) {
    emit([=](LaneMask lanes, const Lanes& a) {
      u32 total = 0;
      for (int lane = 0; lane < kWarpSize; ++lane)
        total = combine(total, choose((~lanes & kLaneBits[lane]) == 0, a[lane] ^ flip, 0U));
      return total ^ flip;
    });
  };
  const auto greatest = [](u32 a, u32 b) { return std::max(a, b); };
  if (t.is_float()) {
    d.require({100, 107, "af"});
    return emit([kept = d.take("abs") ? ~host::kSign : ~0U, nan_wins = d.take("NaN"),
                 flip = operation == "min" ? ~0U : 0](LaneMask lanes, const Lanes& a) {
      // The keys of numbers are in their order, and neither 0 nor all ones, which NaNs get.
      const auto negatives_flipped = [](u32 x) {
        return x ^ static_cast<u32>(static_cast<s32>(x) >> 31) >> 1;
      };
      const u32 nan_key = nan_wins ? ~0U : 0;
      u32 best = 0;
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const u32 key = choose(host::is_nan(a[lane]), nan_key,
                               negatives_flipped(a[lane] & kept) ^ host::kSign ^ flip);
        best = std::max(best, choose((~lanes & kLaneBits[lane]) == 0, key, 0U));
      }
      return best == nan_key ? host::kNan : negatives_flipped(best ^ flip ^ host::kSign);
    });
  }
  if (operation == "add") return emit_fold(std::plus<u32>{}, 0);
  if (operation == "xor") return emit_fold(std::bit_xor<u32>{}, 0);
  if (one_of(operation, {"and", "or"}))
    return emit_fold(std::bit_or<u32>{}, operation == "and" ? ~0U : 0);
  emit_fold(greatest, (t.is_signed() ? host::kSign : 0) ^ (operation == "min" ? ~0U : 0));
}

void elect(Decoder& d) {
  d.require({90});
  const auto results = d.destination_pair(0, kB32);
  const Slot members = take_members(d, 1);
  emit_exchange(d, members, {members, members, members}, results,
                [](auto, LaneMask lanes, const Lanes&, const Lanes&, const Lanes&) {
                  const int leader = std::countr_zero(lanes);
                  return Results{in_all_lanes(leader), lanes_of([&](int lane) {
                                   return static_cast<u32>(lane == leader);
                                 })};
                });
}

void warp_barrier(Decoder& d) {
  d.emit_collective(
      {take_members(d, 0), false, {}, {}, [](Warp& warp, LaneMask lanes, const Words&, Words&) {
         warp.announce(SyncKind::warp_barrier, lanes);
       }});
}

void active_mask(Decoder& d) {
  d.emit([result = d.destination(0, d.type("b32"))](Warp& warp, LaneMask lanes) {
    fill_lanes(warp[result], lanes, lanes);
  });
}

}  // namespace

void add_warp_instructions(InstructionSet& set) {
  set.add("shfl", shuffle, Operation::shuffle);
  set.add("vote", vote, Operation::warp_collective);
  set.add("match", match, Operation::warp_collective);
  set.add("redux", reduce, Operation::warp_collective);
  set.add("elect", elect, Operation::warp_collective);
  set.add("bar.warp", warp_barrier, Operation::barrier);
  set.add("activemask", active_mask, Operation::warp_collective);
}

}  // namespace tcsim::sim
