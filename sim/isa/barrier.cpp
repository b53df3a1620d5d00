// CTA and cluster barriers, and fences. A warp arrives when all of its live lanes have.
#include "sim/isa/lanewise.h"
#include "sim/isa/memory_modifiers.h"
#include "sim/machine/memory.h"

namespace tcsim::sim {
namespace {

using Words = Collective::Words;

void arrive(Warp& warp, LaneMask lanes, const Words& in, Barrier::Reduction reduction, bool waits) {
  const int first = std::countr_zero(lanes);
  const u32 number = in[0][first] % Cta::kBarriers;
  const u32 threads = in[1][first];
  if (number != in[0][first]) {
    warp.report("protocol/barrier-number", lanes,
                fmt::format("there is no barrier {}: a CTA has 0 to 15", in[0][first]));
  }
  if (threads % kWarpSize != 0) {
    warp.fault(
        "protocol/barrier-operand", lanes,
        fmt::format("a barrier counts whole warps, but is told to expect {} threads", threads));
  }
  Barrier& barrier = warp.cta().barrier(number);
  warp.barrier.number = number;
  warp.barrier.phase = barrier.phase;
  if (Listener* listener = warp.cluster().listener())
    listener->on_sync(
        {warp.actor(lanes), SyncKind::barrier_arrive, number, barrier.phase, threads});
  barrier.arrive(warp, {threads == 0 ? std::nullopt : std::optional(threads / kWarpSize), reduction,
                        lanes, lanes_where(in[2]) & lanes});
  if (waits) warp.paths.wait(lanes, barrier, warp.barrier.phase);
}

template <bool kAlwaysAligned>
void cta_barrier(Decoder& d) {
  d.take("cta");
  const bool aligned = kAlwaysAligned || d.take("aligned");
  const std::string_view mode = d.take_one("sync arrive red");
  const bool reduces = mode == "red";
  Barrier::Reduction reduction = Barrier::Reduction::none;
  Slot result = d.sink();
  Slot vote = d.constant(0);
  if (reduces) {
    const std::string_view operation = d.take_one("popc and or");
    reduction = operation == "popc"  ? Barrier::Reduction::count
                : operation == "and" ? Barrier::Reduction::all
                                     : Barrier::Reduction::any;
    result = d.destination(0, d.type(operation == "popc" ? "u32" : "pred"));
    vote = d.source(d.operand_count() > 3 ? 3 : 2, kPredicate);
  }
  const std::size_t first = reduces ? 1 : 0;
  const bool counted = mode == "arrive" || d.operand_count() > (reduces ? 3 : 1);
  const bool waits = mode != "arrive";
  d.emit_collective(
      {d.constant(kAllLanes),
       aligned,
       {d.source(first, kU32), counted ? d.source(first + 1, kU32) : d.constant(0), vote},
       {},
       [=](Warp& warp, LaneMask lanes, const Words& in, Words&) {
         arrive(warp, lanes, in, reduction, waits);
       }});
  if (!waits) return;
  d.emit([=](Warp& warp, LaneMask lanes) {
    warp.announce(SyncKind::barrier_pass, lanes, warp.barrier.number, warp.barrier.phase);
    if (reduces) for_lanes(lanes, [&](int lane) { warp[result][lane] = warp.barrier.result; });
  });
}

void cluster_arrive(Decoder& d) {
  d.require({90});
  take_ordering(d, "release relaxed", Ordering::release);
  d.record().memory.scope = Scope::cluster;
  d.emit_collective({d.constant(kAllLanes),
                     d.take("aligned"),
                     {},
                     {},
                     [](Warp& warp, LaneMask lanes, const Words&, Words&) {
                       if (warp.barrier.cluster_phase)
                         return warp.report("protocol/cluster-arrives-twice", lanes);
                       Barrier& barrier = warp.cluster().barrier();
                       warp.barrier.cluster_phase = barrier.phase;
                       warp.announce(SyncKind::cluster_arrive, lanes, 0, barrier.phase);
                       barrier.arrive(warp, {.lanes = lanes});
                     }});
}

void cluster_wait(Decoder& d) {
  d.require({90});
  take_ordering(d, "acquire", Ordering::acquire);
  d.record().memory.scope = Scope::cluster;
  d.emit_collective({d.constant(kAllLanes),
                     d.take("aligned"),
                     {},
                     {},
                     [](Warp& warp, LaneMask lanes, const Words&, Words&) {
                       const Barrier& barrier = warp.cluster().barrier();
                       warp.barrier.phase = warp.barrier.cluster_phase.value_or(barrier.phase);
                       warp.paths.wait(lanes, barrier, warp.barrier.phase);
                     }});
  d.emit([](Warp& warp, LaneMask lanes) {
    warp.barrier.cluster_phase.reset();
    warp.announce(SyncKind::cluster_pass, lanes, 0, warp.barrier.phase);
  });
}

/// Takes a fence's .sync_restrict modifier, and returns the state space that the fence is limited
/// to.
Space take_restriction(Decoder& d) {
  const std::string_view word =
      d.take_any("sync_restrict::shared::cta sync_restrict::shared::cluster");
  return word.empty()            ? Space::generic
         : word.ends_with("cta") ? Space::shared
                                 : Space::cluster_shared;
}

void proxy_fence(Decoder& d) {
  if (!d.take_any("generic::fabric fabric::generic fabric::fabric").empty()) refuse_several_gpus(d);
  const std::string_view kind = d.take_one("alias async async::generic tensormap::generic");
  ir::MemoryEffect& effect = d.record().memory;
  effect.proxy = kind == "alias"             ? Proxy::alias
                 : kind.starts_with("async") ? Proxy::async
                                             : Proxy::tensor_map;
  effect.space =
      kind == "async" ? d.space("global shared::cta shared::cluster") : take_restriction(d);
  if (kind == "async::generic" && d.take("sync_restrict::shared::cluster::read")) {
    d.require({90});
    effect.space = Space::cluster_shared;
    effect.covers_only_reads = true;
  }
  take_ordering(d, "acquire release", Ordering::acquire_release, Scope::system);
  if (d.operand_count() == 0) {
    d.emit([](Warp& warp, LaneMask lanes) { warp.announce(SyncKind::proxy_fence, lanes); });
    return;
  }
  d.immediate(1, 128, 128);
  d.emit([map = d.address(0, Space::generic)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      warp.announce(SyncKind::proxy_fence, lane_bit(lane), address_of(warp, map, lane));
    });
  });
}

/// tcsim's aliases of an address are coherent, so a fence between them has nothing to order.
void alias_read_fence(Decoder& d) {
  d.require({90});
  d.take_one("sync_restrict::read");
  d.take_one("release");
  d.take_one("sys");
}

void fence(Decoder& d) {
  if (d.take("mbarrier_init")) d.record().operation = Operation::mbarrier_init_fence;
  d.record().memory.space = take_restriction(d);
  const bool is_membar = d.instruction().mnemonic == "membar";
  take_ordering(d, "sc acq_rel acquire release",
                is_membar ? Ordering::sequential : Ordering::acquire_release);
  take_scope(d, {}, is_membar ? "cta gl sys" : "cta cluster gpu sys");
  d.emit([](Warp& warp, LaneMask lanes) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    warp.announce(SyncKind::fence, lanes);
  });
}

}  // namespace

void add_barrier_instructions(InstructionSet& set) {
  set.add("bar", cta_barrier<true>, Operation::barrier);
  set.add("barrier", cta_barrier<false>, Operation::barrier);
  set.add("barrier.cluster.arrive", cluster_arrive, Operation::barrier);
  set.add("barrier.cluster.wait", cluster_wait, Operation::barrier);
  set.add("fence.proxy", proxy_fence, Operation::proxy_fence);
  set.add("membar.proxy", proxy_fence, Operation::proxy_fence);
  set.add("fence.alias", alias_read_fence, Operation::hint);
  set.add("fence", fence, Operation::fence);
  set.add("membar", fence, Operation::fence);
}

}  // namespace tcsim::sim
