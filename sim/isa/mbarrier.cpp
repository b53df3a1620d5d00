// The mbarrier instructions. A warp's lanes take effect in rising order.
#include "sim/isa/lanewise.h"
#include "sim/isa/memory_modifiers.h"
#include "sim/isa/multicast.h"
#include "sim/machine/memory.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

/// The opaque state that an arrival returns. As on a chip, its top bit is the phase's parity.
struct ArrivalState {
  static constexpr u64 kIsState = 1 << 30;
  static constexpr u64 kNoComplete = 1 << 29;

  static u64 of(const Mbarrier& barrier, bool no_complete) {
    return u64{std::rotr(static_cast<u32>(barrier.phase()), 1)} << 32 | kIsState |
           (no_complete ? kNoComplete : 0) | barrier.pending_arrivals();
  }
  static u32 phase(u64 state) { return std::rotl(static_cast<u32>(state >> 32), 1); }
};

/// Faults unless the mbarrier is in the warp's own CTA. Only byte counts, and arrivals that return
/// no state, can go to another CTA.
Mbarrier& require_own(Warp& warp, int lane, Mbarrier& barrier) {
  if (bit_field(barrier.address(), kRankShift, 8) == warp.cta().rank) return barrier;
  warp.fault("protocol/remote-mbarrier", lane_bit(lane),
             fmt::format("{} is in another CTA", barrier.name()));
}

Address take_barrier(Decoder& d, std::size_t index, bool may_be_remote) {
  d.require({80});
  d.type("b64");
  const Space space =
      d.space(may_be_remote ? "shared shared::cta shared::cluster" : "shared shared::cta");
  d.accesses(AccessKind::atomic, space, sizeof(u64));
  return d.address(index, space);
}

/// Emits `body(warp, lane, barrier)` for each lane.
template <class Body>
void emit_on_barrier(Decoder& d, const Address& address, Body body) {
  d.emit([=](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) { body(warp, lane, find_mbarrier(warp, lane, address)); });
  });
}

/// As emit_on_barrier(), but with .multicast::cluster::32b, whose mask is the last operand, for the
/// mbarrier at that offset in each CTA of the mask.
template <class Body>
void emit_on_each_barrier(Decoder& d, const Address& address, Body body) {
  if (!d.has(MulticastMask::kWide)) return emit_on_barrier(d, address, body);
  if (address.space == Space::shared)
    bad_input("a multicast needs .shared::cluster or a generic address");
  d.emit([=, mask = MulticastMask(d, d.operand_count() - 1)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      const u64 named =
          mbarrier_at(warp, lane, address.space, address_of(warp, address, lane)).address();
      for_lanes(mask.ranks(warp, lane, 0), [&](u32 rank) {
        body(warp, lane, find_mbarrier(warp, lane, Space::cluster_shared, in_cta(named, rank)));
      });
    });
  });
}

/// Takes one of the layouts in `choices`, if there is one. Returns whether it is .layout::v1.
bool take_layout(Decoder& d, std::string_view choices) {
  const std::string_view layout = d.take_any(choices);
  if (!layout.empty()) d.require({90});
  return layout == "layout::v1";
}

void check_layout(Decoder& d) {
  d.require({90});
  emit_on_barrier(d, take_barrier(d, 1, false),
                  [is_v1 = d.take_one("layout::v0 layout::v1") == "layout::v1",
                   result = d.destination(0, kPredicate)](Warp& warp, int lane, Mbarrier& barrier) {
                    warp[result][lane] =
                        require_own(warp, lane, barrier).takes_reports() == is_v1 ? 1 : 0;
                  });
}

void mbarrier_init(Decoder& d) {
  d.emit([takes_reports = take_layout(d, "layout::v0 layout::v1"),
          address = take_barrier(d, 0, false),
          count = d.source(1, kU32)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      require_own(warp, lane,
                  mbarrier_at(warp, lane, address.space, address_of(warp, address, lane)))
          .initialize(warp.actor(lane_bit(lane)), warp[count][lane], takes_reports);
    });
  });
}

/// Compilers let every thread invalidate the same mbarrier, so the mbarrier need not be valid.
void mbarrier_inval(Decoder& d) {
  d.emit([address = take_barrier(d, 0, false)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      require_own(warp, lane,
                  mbarrier_at(warp, lane, address.space, address_of(warp, address, lane)))
          .invalidate(warp.actor(lane_bit(lane)));
    });
  });
}

template <void (Mbarrier::*kCount)(const Actor&, u32)>
void count_bytes(Decoder& d) {
  d.require({90});
  take_ordering(d, "relaxed", Ordering::relaxed, Scope::cta);
  emit_on_each_barrier(d, take_barrier(d, 0, true),
                       [bytes = d.source(1, kU32)](Warp& warp, int lane, Mbarrier& barrier) {
                         (barrier.*kCount)(warp.actor(lane_bit(lane)), warp[bytes][lane]);
                       });
}

/// The lanes that have the same address and the same `value` as the first.
LaneMask lanes_alike(const Warp& warp, LaneMask lanes, const Address& address, Slot value) {
  return vectorized([&, lanes, value]() TCSIM_INLINED {
    const int first = std::countr_zero(lanes);
    const Lanes& low = warp[address.base];
    const Lanes& high = warp[address.base + (address.wide ? 1 : 0)];
    const Lanes& values = warp[value];
    LaneMask alike = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const u32 differs =
          (low[lane] ^ low[first]) | (high[lane] ^ high[first]) | (values[lane] ^ values[first]);
      alike |= kLaneBits[lane] & (differs == 0 ? ~0U : 0U);
    }
    return alike & lanes;
  });
}

/// Fast path for lanes that each give one arrival to the same mbarrier, whose phase expects them
/// all. Returns false if the general path is needed.
bool arrive_together(Warp& warp, LaneMask lanes, const Address& address, Slot number,
                     Ordering ordering) {
  const int leader = std::countr_zero(lanes);
  if (warp[number][leader] != 1 || lanes_alike(warp, lanes, address, number) != lanes) return false;
  Mbarrier& barrier = find_mbarrier(warp, leader, address);
  if (std::cmp_less(barrier.pending_arrivals(), std::popcount(lanes))) return false;
  barrier.arrive(warp.actor(lanes), std::popcount(lanes), false, ordering);
  return true;
}

template <bool kDrop>
void mbarrier_arrive(Decoder& d) {
  const std::string_view mode = d.take_any("expect_tx noComplete");
  const bool expects = mode == "expect_tx";
  const bool must_not_complete = mode == "noComplete";
  const bool multicasts = d.has(MulticastMask::kWide);
  const bool has_number = !mode.empty() || d.operand_count() > (multicasts ? 3 : 2);
  if (has_number && !must_not_complete) d.require({90});
  const Ordering ordering = take_ordering(d, "relaxed release", Ordering::release, Scope::cta);
  const Address address = take_barrier(d, 1, true);
  const Slot state = d.destination(0, kB64);
  const Slot number = has_number ? d.source(2, kU32) : d.constant(1);
  const bool returns_state = state != d.sink();
  const auto arrive = [=](Warp& warp, int lane, Mbarrier& barrier) {
    const Actor actor = warp.actor(lane_bit(lane));
    const u32 value = warp[number][lane];
    if (value == 0 && !expects) report(actor, "protocol/arrival-count-zero");
    if (expects) barrier.expect_bytes(actor, value);
    barrier.arrive(actor, expects ? 1 : value, kDrop, ordering);
  };
  if (multicasts && (returns_state || must_not_complete))
    bad_input("a multicast arrival returns no state, so its first operand must be _");
  if (multicasts) return emit_on_each_barrier(d, address, arrive);
  const bool is_plain = mode.empty() && !kDrop && !returns_state;
  d.emit([=](Warp& warp, LaneMask lanes) {
    if (is_plain && arrive_together(warp, lanes, address, number, ordering)) return;
    const Mbarrier* completed = nullptr;
    for_lanes(lanes, [&](int lane) {
      Mbarrier& barrier = find_mbarrier(warp, lane, address);
      if (&barrier == completed) {
        warp.report(
            "protocol/arrivals-span-phases", lanes,
            fmt::format("{} gets more arrivals at once than its phase expects", barrier.name()));
      }
      const u64 phase = barrier.phase();
      if (returns_state)
        warp.write(state, 2, lane,
                   ArrivalState::of(require_own(warp, lane, barrier), must_not_complete));
      arrive(warp, lane, barrier);
      if (barrier.phase() == phase) return;
      completed = &barrier;
      if (must_not_complete)
        warp.report("protocol/no-complete", lane_bit(lane),
                    fmt::format("a .noComplete arrival completes the phase of {}", barrier.name()));
    });
  });
}

/// A wait can tell only the current phase from the one before.
void check_awaited_phase(const Actor& actor, const Mbarrier& barrier, bool by_parity, u64 given) {
  if (by_parity && given > 1) {
    report(actor, "protocol/wait-parity");
  } else if (!by_parity && (given & ArrivalState::kIsState) != 0 &&
             static_cast<u32>(barrier.phase()) - ArrivalState::phase(given) > 1) {
    report(actor, "protocol/wait-state");
  }
}

/// The destinations of a wait: `waitComplete{|reportPredicate{, reportValue}}`.
class WaitResults {
 public:
  WaitResults(Decoder& d, bool may_report) {
    if (!may_report || d.operand(0).kind != ptx::Operand::Kind::pair) {
      complete_ = d.destination(0, kPredicate);
      return;
    }
    std::tie(complete_, reported_) = d.destination_pair(0, kPredicate);
    if (d.operand(1).kind != ptx::Operand::Kind::address)
      value_ = d.destination(1, {Type::Kind::untyped, 8});
  }

  std::size_t operands() const { return value_ == kNoSlot ? 1 : 2; }

  void write(Warp& warp, LaneMask lanes, bool passes, const Mbarrier& barrier) const {
    const auto assign = [&](Slot slot, bool value) {
      Lanes answer;
      answer.fill(value ? 1 : 0);
      warp.assign(slot, answer, lanes);
    };
    assign(complete_, passes);
    if (reported_ != kNoSlot) assign(reported_, passes && barrier.was_reported());
    // Only fabric operations report a value.
    if (value_ != kNoSlot) assign(value_, false);
  }

 private:
  Slot complete_ = kNoSlot;
  Slot reported_ = kNoSlot;
  Slot value_ = kNoSlot;
};

/// test_wait and try_wait. Neither blocks: lanes that fail let the others run, and are recorded for
/// a deadlock's report.
template <bool kMaySuspend>
void mbarrier_test(Decoder& d) {
  if (kMaySuspend) d.require({90});
  const bool by_parity = d.take("parity");
  const std::string_view phase_type =
      d.take_any(by_parity ? "phase_type::primary phase_type::conditional" : "phase_type::primary");
  if (!phase_type.empty()) d.require({90});
  const bool is_conditional = phase_type == "phase_type::conditional";
  const Ordering ordering = take_ordering(d, "relaxed acquire", Ordering::acquire, Scope::cta);
  const WaitResults results(d, phase_type == "phase_type::primary");
  const std::size_t next = results.operands();
  const Address address = take_barrier(d, next, false);
  const Slot phase = d.source(next + 1, by_parity ? kU32 : kB64);
  // A time limit, which may have any value.
  if (kMaySuspend && d.operand_count() > next + 2) d.source(next + 2, kU32);
  d.emit([=](Warp& warp, LaneMask lanes) {
    while (lanes != 0) {
      const int first = std::countr_zero(lanes);
      const u32 parity = by_parity ? warp[phase][first] & 1 : warp[phase + 1][first] >> 31;
      const LaneMask alike = lanes_alike(warp, lanes, address, by_parity ? phase : phase + 1);
      lanes &= ~alike;
      Mbarrier& barrier = require_own(warp, first, find_mbarrier(warp, first, address));
      check_awaited_phase(warp.actor(alike), barrier, by_parity,
                          warp.read(phase, by_parity ? 1 : 2, first));
      const bool passes = is_conditional ? barrier.has_completed_conditionally(parity)
                                         : barrier.has_completed(parity);
      if (passes) barrier.note_awaited();
      results.write(warp, alike, passes, barrier);
      warp.note_wait(alike, passes ? nullptr : &barrier);
      if (Listener* listener = warp.cluster().listener()) {
        listener->on_sync({warp.actor(alike),
                           passes ? SyncKind::mbarrier_pass : SyncKind::mbarrier_fail,
                           barrier.address(), barrier.phase(), 0, ordering});
      }
    }
  });
}

void pending_count(Decoder& d) {
  d.require({80});
  take_layout(d, "layout::v0");
  d.emit([count = d.destination(0, kU32), state = d.source(1, d.type("b64"))](Warp& warp,
                                                                              LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      if ((warp[state][lane] & ArrivalState::kNoComplete) == 0)
        report(warp.actor(lane_bit(lane)), "protocol/pending-count-state");
      warp[count][lane] = warp[state][lane] & Mbarrier::kMostCount;
    });
  });
}

/// The arrival of a cp.async.mbarrier.arrive, which queues behind the lane's earlier copies.
class DeferredArrival final : public AsyncOperation {
 public:
  DeferredArrival(Warp& warp, int lane, Mbarrier& barrier)
      : AsyncOperation(warp, lane_bit(lane), AsyncUnit::copy), barrier_(barrier) {
    announce_signal();
  }

 private:
  void read_sources() override {}
  void complete() override { barrier_.arrive(actor(), 1); }

  Mbarrier& barrier_;
};

void arrive_after_copies(Decoder& d) {
  emit_on_barrier(d, take_barrier(d, 0, false),
                  [counted = d.take("noinc")](Warp& warp, int lane, Mbarrier& barrier) {
                    require_own(warp, lane, barrier);
                    if (!counted) barrier.add_pending_arrival(warp.actor(lane_bit(lane)));
                    warp.async.issue(std::make_unique<DeferredArrival>(warp, lane, barrier));
                  });
}

}  // namespace

void add_mbarrier_instructions(InstructionSet& set) {
  set.add("mbarrier.init", mbarrier_init, Operation::mbarrier);
  set.add("mbarrier.inval", mbarrier_inval, Operation::mbarrier);
  set.add("mbarrier.expect_tx", count_bytes<&Mbarrier::expect_bytes>, Operation::mbarrier);
  set.add("mbarrier.complete_tx", count_bytes<&Mbarrier::deliver_bytes>, Operation::mbarrier);
  set.add("mbarrier.arrive", mbarrier_arrive<false>, Operation::mbarrier);
  set.add("mbarrier.arrive_drop", mbarrier_arrive<true>, Operation::mbarrier);
  set.add("mbarrier.test_wait", mbarrier_test<false>, Operation::mbarrier);
  set.add("mbarrier.try_wait", mbarrier_test<true>, Operation::mbarrier);
  set.add("mbarrier.check_layout", check_layout, Operation::mbarrier);
  set.add("mbarrier.pending_count", pending_count);
  set.add("cp.async.mbarrier.arrive", arrive_after_copies, Operation::mbarrier);
}

}  // namespace tcsim::sim
