// Shuffles, votes and the other exchanges within a warp.
#include "sim/isa/lanewise.h"

#include "sim/isa/reduction_step.h"
#include "sim/isa/shuffle.h"
#include "sim/machine/vectorize.h"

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

void shuffle(Decoder& d) {
  const auto mode = static_cast<ir::ShuffleMode>(
      std::string_view("udbi").find(d.take_one("up down bfly idx")[0]));
  d.record().form = mode;
  const Type t = d.type("b32");
  const auto [value, in_range] = d.destination_pair(0, t);
  const auto exchange = [mode](Warp&, LaneMask lanes, const Words& in, Words& out) {
    vectorized([&, mode, lanes]() TCSIM_INLINED {
      Lanes values;
      Lanes sources;
      Lanes found;
      for (int lane = 0; lane < kWarpSize; ++lane) {
        values[lane] = choose((lanes & kLaneBits[lane]) != 0, in[0][lane], 0U);
        const int from = shuffled_lane(mode, lane, in[1][lane], in[2][lane]);
        found[lane] = static_cast<u32>(from >= 0);
        sources[lane] = from >= 0 ? from : lane;
      }
      out[1] = found;
      for (int lane = 0; lane < kWarpSize; ++lane) out[0][lane] = values[sources[lane]];
    });
  };
  d.emit_collective({take_members_or_active(d, 4),
                     false,
                     {d.source(1, t), d.source(2, t), d.source(3, t)},
                     {value, in_range},
                     exchange});
}

void vote(Decoder& d) {
  const std::string_view mode = d.take_one("all any uni ballot");
  const Type t = d.type(mode == "ballot" ? "b32" : "pred");
  d.emit_collective(
      {take_members_or_active(d, 2),
       false,
       {d.source(1, kPredicate)},
       {d.destination(0, t)},
       [ballot = mode == "ballot", if_none = mode == "uni", if_some = mode == "any"](
           Warp&, LaneMask lanes, const Words& in, Words& out) {
         const LaneMask votes = lanes_where(in[0]) & lanes;
         out[0].fill(ballot ? votes
                            : static_cast<u32>(votes == lanes || (votes == 0 ? if_none : if_some)));
       }});
}

void match(Decoder& d) {
  const bool all = d.take_one("any all") == "all";
  const Type t = d.type("b32 b64");
  const auto [mask, same] =
      all ? d.destination_pair(0, kB32) : std::pair(d.destination(0, kB32), d.sink());
  const Slot value = d.source(1, t);
  d.emit_collective({take_members(d, 2),
                     false,
                     {value, value + t.words() - 1},
                     {mask, same},
                     [all](Warp&, LaneMask lanes, const Words& in, Words& out) {
                       for_lanes(lanes, [&](int lane) {
                         LaneMask peers = 0;
                         for_lanes(lanes, [&](int other) {
                           if (in[0][other] == in[0][lane] && in[1][other] == in[1][lane])
                             peers |= lane_bit(other);
                         });
                         out[0][lane] = all && peers != lanes ? 0 : peers;
                         out[1][lane] = peers == lanes ? 1 : 0;
                       });
                     }});
}

void reduce(Decoder& d) {
  d.require({80});
  const std::string_view operation = d.take_one("add min max and or xor");
  const Type t = d.type(one_of(operation, {"min", "max"}) ? "u32 s32 f32"
                        : operation == "add"              ? "u32 s32"
                                                          : "b32");
  const auto combine = take_reduction_step(d, operation, t);
  d.emit_collective(
      {take_members(d, 2),
       false,
       {d.source(1, t)},
       {d.destination(0, t)},
       [combine, is_float = t.is_float()](Warp&, LaneMask lanes, const Words& in, Words& out) {
         u32 total = in[0][std::countr_zero(lanes)];
         // Even a single float goes through the step, which applies .abs and makes its NaN
         // canonical.
         for_lanes(is_float ? lanes : lanes & (lanes - 1),
                   [&](int lane) { total = static_cast<u32>(combine(total, in[0][lane])); });
         out[0].fill(total);
       }});
}

void elect(Decoder& d) {
  d.require({90});
  const auto [leader, elected] = d.destination_pair(0, kB32);
  d.emit_collective({take_members(d, 1),
                     false,
                     {},
                     {leader, elected},
                     [](Warp&, LaneMask lanes, const Words&, Words& out) {
                       out[0].fill(std::countr_zero(lanes));
                       out[1].fill(0);
                       out[1][std::countr_zero(lanes)] = 1;
                     }});
}

void warp_barrier(Decoder& d) {
  d.emit_collective(
      {take_members(d, 0), false, {}, {}, [](Warp& warp, LaneMask lanes, const Words&, Words&) {
         warp.announce(SyncKind::warp_barrier, lanes);
       }});
}

void active_mask(Decoder& d) {
  d.emit([result = d.destination(0, d.type("b32"))](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) { warp[result][lane] = lanes; });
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
