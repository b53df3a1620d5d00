// CTA and cluster barriers, and fences. A warp arrives when all of its live lanes have.
#include "sim/isa/lanewise.h"
#include "sim/isa/memory_modifiers.h"

namespace tcsim::sim {
namespace {

using Words = Meeting::Words;

void arrive(Warp& warp, LaneMask lanes, const Words& in, Barrier::Reduction reduction, bool waits) {
  const int first = std::countr_zero(lanes);
  const u32 number = in[0][first];
  const u32 threads = in[1][first];
  if (number >= Cta::kBarriers) {
    warp.fault(FindingKind::protocol, lanes,
               fmt::format("there is no barrier {}: a CTA has 0 to 15", number));
  }
  if (threads % kWarpSize != 0) {
    warp.fault(
        FindingKind::protocol, lanes,
        fmt::format("a barrier counts whole warps, but is told to expect {} threads", threads));
  }
  Barrier& barrier = warp.cta().barrier(number);
  warp.barrier_number = number;
  warp.barrier_phase = barrier.phase;
  warp.announce(SyncKind::barrier_arrive, lanes, number, barrier.phase);
  barrier.arrive(warp, {threads == 0 ? std::nullopt : std::optional(threads / kWarpSize), reduction,
                        lanes, Warp::where(in[2]) & lanes});
  if (waits) warp.wait(lanes, barrier, warp.barrier_phase);
}

template <bool kAlwaysAligned>
void cta_barrier(Decoder& d) {
  d.take("cta");
  const bool aligned = kAlwaysAligned || d.take("aligned");
  const std::string_view mode = d.take_one("sync arrive red");
  const bool reduces = mode == "red";
  Barrier::Reduction reduction = Barrier::Reduction::none;
  Slot result = d.linker().sink();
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
  d.emit_meeting(
      {d.constant(kAllLanes),
       aligned,
       {d.source(first, kU32), counted ? d.source(first + 1, kU32) : d.constant(0), vote},
       {},
       [=](Warp& warp, LaneMask lanes, const Words& in, Words&) {
         arrive(warp, lanes, in, reduction, waits);
       }});
  if (!waits) return;
  d.emit([=](Warp& warp, LaneMask lanes) {
    warp.announce(SyncKind::barrier_pass, lanes, warp.barrier_number, warp.barrier_phase);
    if (reduces) for_lanes(lanes, [&](int lane) { warp[result][lane] = warp.barrier_result; });
  });
}

void cluster_arrive(Decoder& d) {
  d.require({90});
  d.take_any("release relaxed");
  d.emit_meeting({d.constant(kAllLanes),
                  d.take("aligned"),
                  {},
                  {},
                  [](Warp& warp, LaneMask lanes, const Words&, Words&) {
                    if (warp.cluster_phase) {
                      warp.fault(
                          FindingKind::protocol, lanes,
                          "a warp arrives at the cluster barrier twice with no wait between");
                    }
                    Barrier& barrier = warp.cluster().barrier();
                    warp.cluster_phase = barrier.phase;
                    warp.announce(SyncKind::cluster_arrive, lanes, 0, barrier.phase);
                    barrier.arrive(warp, {.lanes = lanes});
                  }});
}

void cluster_wait(Decoder& d) {
  d.require({90});
  d.take("acquire");
  d.emit_meeting({d.constant(kAllLanes),
                  d.take("aligned"),
                  {},
                  {},
                  [](Warp& warp, LaneMask lanes, const Words&, Words&) {
                    const Barrier& barrier = warp.cluster().barrier();
                    warp.barrier_phase = warp.cluster_phase.value_or(barrier.phase);
                    warp.wait(lanes, barrier, warp.barrier_phase);
                  }});
  d.emit([](Warp& warp, LaneMask lanes) {
    warp.cluster_phase.reset();
    warp.announce(SyncKind::cluster_pass, lanes, 0, warp.barrier_phase);
  });
}

void fence(Decoder& d) {
  const bool proxy = d.take("proxy");
  bool to_async = false;
  if (proxy) {
    to_async = d.take_one("alias async async::generic tensormap::generic").starts_with("async");
    d.space("global shared::cta shared::cluster");
    if (d.operand_count() != 0) {
      d.address(0, Space::generic);
      d.immediate(1, 128, 128);
    }
  }
  d.take_any("mbarrier_init sync_restrict::shared::cta sync_restrict::shared::cluster");
  d.take_any("sc acq_rel acquire release");
  if (proxy) {
    d.take_any(kScopes);
  } else {
    d.take_one(d.opcode().starts_with("membar") ? "cta gl sys" : kScopes);
  }
  d.emit([to_async](Warp& warp, LaneMask lanes) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    warp.announce(to_async ? SyncKind::proxy_fence : SyncKind::fence, lanes);
  });
}

}  // namespace

void add_barrier_instructions(InstructionSet& set) {
  set.add("bar", cta_barrier<true>);
  set.add("barrier", cta_barrier<false>);
  set.add("barrier.cluster.arrive", cluster_arrive);
  set.add("barrier.cluster.wait", cluster_wait);
  set.add("fence", fence);
  set.add("membar", fence);
}

}  // namespace tcsim::sim
