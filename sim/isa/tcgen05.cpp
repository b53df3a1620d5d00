// Allocating TMEM, and ordering the tcgen05 instructions.
#include "sim/isa/tcgen05.h"

#include "sim/isa/multicast.h"
#include "sim/machine/memory.h"

namespace tcsim::sim {
namespace {

int take_collective(Decoder& d) {
  d.take_one("sync");
  d.take_one("aligned");
  return take_cta_group(d);
}

/// The value of an operand that must be the same in every lane. Faults if it is not.
u32 uniform_value(const Warp& warp, Slot slot, std::string_view what) {
  const Lanes& values = warp[slot];
  const auto* other = std::ranges::find_if(values, [&](u32 value) { return value != values[0]; });
  if (other != values.end()) {
    warp.fault(
        "divergence/operand", kAllLanes,
        fmt::format("the lanes of the warp differ in {}: lane 0 gives {}, and lane {} gives {}",
                    what, values[0], other - values.begin(), *other));
  }
  return values[0];
}

int column_count(const Warp& warp, Slot slot, bool is_exclusive) {
  const u32 count = uniform_value(warp, slot, "the number of columns");
  const int most = ref::chip(warp.program().arch).tmem_columns();
  const bool fits = count != 0 && count % 32 == 0 && std::cmp_less_equal(count, most);
  if (is_exclusive && !fits) {
    warp.fault("protocol/tmem-allocation", kAllLanes,
               fmt::format("an exclusive allocation is a multiple of 32 columns up to {}, not {}",
                           most, count));
  }
  if (!is_exclusive && !(fits && std::has_single_bit(count))) {
    warp.fault("protocol/tmem-allocation", kAllLanes,
               fmt::format("TMEM comes in 32, 64, 128, 256 or 512 columns, not {}", count),
               fits ? "other multiples of 32 need .exclusive, from PTX 9.4 on" : "");
  }
  return static_cast<int>(count);
}

/// Whether the other CTA of the pair has reached the same alloc or dealloc. The ISA allows the
/// first CTA to wait for the second, and in tcsim it always does.
bool peer_has_arrived(Warp& warp, TensorMemory::Collective TensorMemory::*which, int columns) {
  TensorMemory& peer = warp.cluster().ctas()[warp.cta().rank ^ 1].tmem;
  TensorMemory::Collective& own = warp.cta().tmem.*which;
  const TensorMemory::Collective& other = peer.*which;
  if (own.arrivals == own.departures) {
    own.latest = {warp.actor(kAllLanes), 0, columns};
    ++peer.phase;
    if (++own.arrivals == other.arrivals && other.latest.columns != columns) {
      warp.cluster().report(
          "protocol/tmem-allocation",
          fmt::format("one CTA of a pair names {} columns of TMEM, and the other {}", columns,
                      other.latest.columns),
          {site_of(own.latest.actor), site_of(other.latest.actor)},
          "the two CTAs allocate and free the same columns together");
    }
  }
  return other.arrivals >= own.arrivals;
}

void allocate_tmem(Decoder& d) {
  const bool pair = take_collective(d) == 2;
  d.type("b32");
  d.emit(
      [pair, is_exclusive = d.take("exclusive"), to = d.address(0, d.space("shared::cta")),
       count = d.source(1, kU32)](Warp& warp, LaneMask lanes) {
        TensorMemory& tmem = warp.cta().tmem;
        if (tmem.relinquished)
          warp.fault("protocol/tmem-allocation", lanes,
                     "TMEM is allocated after the CTA has relinquished its permit");
        const int columns = column_count(warp, count, is_exclusive);
        const auto column =
            !pair || peer_has_arrived(warp, &TensorMemory::pair_allocations, columns)
                ? tmem.allocate(warp.actor(lanes), columns, is_exclusive)
                : std::nullopt;
        if (!column) return warp.retry(lanes, tmem);
        tmem.pair_allocations.departures = tmem.pair_allocations.arrivals;
        std::memcpy(begin_access(warp, 1, to, {AccessKind::write, 4})[0], &*column, 4);
      },
      Flow::aligned_control);
}

void deallocate_tmem(Decoder& d) {
  const bool pair = take_collective(d) == 2;
  d.take("exclusive");  // cuDNN's kernels free an exclusive allocation without it.
  d.emit(
      [pair, address = d.source(0, d.type("b32")), count = d.source(1, kU32)](Warp& warp,
                                                                              LaneMask lanes) {
        TensorMemory& tmem = warp.cta().tmem;
        const int columns = static_cast<int>(uniform_value(warp, count, "the number of columns"));
        if (pair && !peer_has_arrived(warp, &TensorMemory::pair_frees, columns))
          return warp.retry(lanes, tmem);
        tmem.pair_frees.departures = tmem.pair_frees.arrivals;
        tmem.free(warp.actor(lanes), ref::tmem_cell(warp[address][0]).col, columns);
      },
      Flow::aligned_control);
}

void relinquish(Decoder& d) {
  d.emit(
      [pair = take_collective(d) == 2](Warp& warp, LaneMask lanes) {
        warp.cta().tmem.relinquished = warp.actor(lanes);
        warp.cta().tmem.relinquished_as_pair = pair;
      },
      Flow::aligned);
}

template <SyncKind kKind>
void tcgen05_fence(Decoder& d) {
  d.require(ref::kDatacenterBlackwell);
  d.emit([](Warp& warp, LaneMask lanes) { warp.announce(kKind, lanes); });
}

class Commit final : public PipelinedOperation {
 public:
  Commit(Warp& warp, int lane, int cta_group, const std::vector<Mbarrier*>& barriers)
      : PipelinedOperation(warp, lane, cta_group) {
    for (Mbarrier* barrier : barriers) barriers_.emplace_back(barrier, barrier->generation());
    announce_signal();
  }

 private:
  void complete() override {
    for (const auto& [barrier, generation] : barriers_) {
      if (barrier->generation() == generation) {
        barrier->arrive(actor(), 1);
      } else {
        report(actor(), "protocol/inval-while-pending",
               fmt::format("{} is invalidated while this arrival is pending", barrier->name()));
      }
    }
  }

  std::vector<std::pair<Mbarrier*, u64>> barriers_;
};

void tcgen05_commit(Decoder& d) {
  const int cta_group = take_cta_group(d);
  d.take_one("mbarrier::arrive::one");
  d.type("b64");
  const Address address = d.address(0, d.space("shared::cluster"));
  const MulticastMask mask(d, 1);
  if (d.take("sync_restrict::shared::read::mma::a")) {
    d.require(ref::kRubin);
    d.record().memory.covers_only_reads = true;
  }
  d.emit([=](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      const u64 given = address_of(warp, address, lane);
      Space space = address.space;
      if (space == Space::generic && given < kWindowBytes) {
        report(warp.actor(lane_bit(lane)), "protocol/shared-address-as-generic");
        space = Space::cluster_shared;
      }
      const u64 named = mbarrier_at(warp, lane, space, given).address();
      const u32 ranks = mask.ranks(warp, lane, bit_field(named, kRankShift, 8));
      std::vector<Mbarrier*> barriers;
      for_lanes(ranks, [&](u32 rank) {
        barriers.push_back(&find_mbarrier(warp, lane, Space::cluster_shared, in_cta(named, rank)));
      });
      warp.async.issue(std::make_unique<Commit>(warp, lane, cta_group, barriers));
    });
  });
}

}  // namespace

int take_cta_group(Decoder& d) {
  d.require(ref::kDatacenterBlackwell);
  const int group = d.take_one("cta_group::1 cta_group::2").back() - '0';
  const auto first = *d.cached<std::pair<int, int>>(
      "cta_group", [&] { return std::pair(group, d.instruction().line); });
  if (group == 1 && first.first == 1) return group;
  d.emit([group, first](Warp& warp, LaneMask lanes) {
    if (group != first.first) {
      warp.fault("protocol/mixed-cta-group", lanes,
                 fmt::format("the kernel mixes cta_group::{} with the cta_group::{} of ptx line {}",
                             group, first.first, first.second));
    }
    if (warp.cluster().ctas().size() % 2 != 0)
      warp.fault("protocol/needs-cluster", lanes,
                 "cta_group::2 needs a cluster with an even number of CTAs");
  });
  return group;
}

std::vector<Cta*> ctas_of(Warp& warp, int cta_group) {
  if (cta_group == 1) return {&warp.cta()};
  std::deque<Cta>& all = warp.cluster().ctas();
  return {&all[warp.cta().rank & ~1U], &all[warp.cta().rank | 1]};
}

u64 read_matrix_descriptor(Warp& warp, Slot slot, int lane) {
  const u64 word = warp.read(slot, 2, lane);
  if (bit_field(word, 46, 3) != 0) return word;
  if (warp.checks()) report(warp.actor(lane_bit(lane)), "protocol/descriptor-fixed-field");
  return word | u64{1} << 46;
}

void check_unused_bits(const Actor& actor, std::string_view what, u64 value, u64 unused) {
  if ((value & unused) == 0) return;
  report(actor, "protocol/reserved-bits",
         fmt::format("{} {:#018x} sets bit {}, which is reserved", what, value,
                     std::countr_zero(value & unused)));
}

void check_tmem_column(const Actor& actor, std::string_view what, int column, int alignment) {
  if (column % alignment == 0) return;
  fault(actor, "misaligned/tmem-column",
        fmt::format("{} is at TMEM column {}, which is not a multiple of {}", what, column,
                    alignment));
}

PipelinedOperation::PipelinedOperation(Warp& warp, int lane, int cta_group)
    : AsyncOperation(warp, lane_bit(lane), AsyncUnit::tensor_core),
      ctas_(ctas_of(warp, cta_group)) {
  if (std::ranges::any_of(ctas_, [](const Cta* cta) { return cta->live_warps == 0; })) {
    warp.fault("protocol/pair-exited", lane_bit(lane));
  }
  Warp* before = std::exchange(ctas_[0]->tmem.last_issuer, &warp);
  if (before != nullptr && before != &warp) before->async.complete_all(AsyncUnit::tensor_core);
}

void add_tcgen05_instructions(InstructionSet& set) {
  set.add("tcgen05.alloc", allocate_tmem, Operation::tmem_allocation);
  set.add("tcgen05.dealloc", deallocate_tmem, Operation::tmem_allocation);
  set.add("tcgen05.relinquish_alloc_permit", relinquish, Operation::tmem_allocation);
  set.add("tcgen05.fence::before_thread_sync", tcgen05_fence<SyncKind::tensor_fence_before>,
          Operation::async_control);
  set.add("tcgen05.fence::after_thread_sync", tcgen05_fence<SyncKind::tensor_fence_after>,
          Operation::async_control);
  set.add("tcgen05.commit", tcgen05_commit, Operation::mbarrier);
}

}  // namespace tcsim::sim
