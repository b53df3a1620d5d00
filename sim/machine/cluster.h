// A cluster of CTAs: the unit that a host thread runs.
#pragma once

#include <deque>
#include <map>
#include <random>
#include <set>

#include "ref/arithmetic/tile.h"
#include "sim/machine/barrier.h"
#include "sim/machine/hang_detector.h"
#include "sim/machine/register_pool.h"
#include "sim/machine/tensor_memory.h"
#include "sim/rules/finding_set.h"

namespace tcsim::sim {

/// What a wgmma.wait_group waits for. The phase counts the CTA's wgmma.commit_groups.
struct WarpgroupCommits final : Waitable {
  std::string describe() const override {
    return "the other warps of its warpgroup to commit the same wgmma group";
  }
};

/// What the cluster's warps did in the current round, from which take_turn() tells work from
/// waiting.
struct Activity {
  void note_change() { worked = changed = true; }
  void note_write(bool is_global) {
    worked = true;
    changed |= is_global;
  }

  bool worked = false;  ///< A warp changed anything but its registers, or used its whole quantum.
  /// A warp wrote global memory, signalled an mbarrier or exited, or asynchronous work advanced.
  bool changed = false;
  bool spun = false;            ///< A warp went round a spin-wait.
  bool spun_on_global = false;  ///< That spin-wait polls global memory.
  bool stalled = false;         ///< A warp tested an mbarrier and failed.
};

struct Cta {
  static constexpr u32 kBarriers = 16;

  Dim3 id{};
  u32 rank = 0;
  u32 live_warps = 0;
  std::vector<std::byte> shared;  ///< Indexed by shared address, so it has the reserved bytes.

  u32 first_shared_address = 0;

  u32 shared_base() const { return rank << kRankShift; }
  Barrier& barrier(u32 number) {
    return barriers.try_emplace(number, fmt::format("barrier {}", number), live_warps)
        .first->second;
  }

  RegisterPool registers;
  WarpgroupCommits commits;
  WarpgroupLog products;  ///< The CTA's wgmma.mma_async and wgmma.commit_group instructions.
  TensorMemory tmem;
  std::map<u32, Barrier> barriers;  ///< By number. A barrier is made on first use.
};

/// Keeps a spare accumulator tile, so that each MMA need not allocate one.
class TilePool {
 public:
  std::unique_ptr<ref::Tile<u32>> take() {
    return spare_ ? std::move(spare_) : std::make_unique<ref::Tile<u32>>();
  }
  void give_back(std::unique_ptr<ref::Tile<u32>> tile) { spare_ = std::move(tile); }

 private:
  std::unique_ptr<ref::Tile<u32>> spare_;
};

class Cluster {
 public:
  enum class Turn {
    finished,
    working,
    waiting,  ///< It did some work, and now waits for global memory to change.
    idle,     ///< It did nothing but wait for global memory to change.
    stuck,    ///< It is proved to get no further until global memory changes.
  };

  Cluster(Grid& grid, u64 index);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  /// Runs for a short while. Throws a Fault if the kernel faults or cannot go on.
  Turn take_turn();
  /// Whether the last turn may have changed something that other clusters wait for.
  bool has_changed() const { return has_changed_; }
  /// Call before a turn if global memory may have changed since the last one began.
  void on_global_change() { hangs_.on_change(); }
  /// Takes asynchronous work a stage further, for when no warp can move. Returns whether there was
  /// any.
  bool advance_async();

  std::deque<Warp>& mutable_warps() { return warps_; }
  const std::deque<Warp>& warps() const { return warps_; }

  Grid& grid() const { return grid_; }
  u64 index() const { return index_; }
  u64 steps() const { return steps_; }
  std::deque<Cta>& ctas() { return ctas_; }
  const std::deque<Cta>& ctas() const { return ctas_; }
  Warp& warp_of(const Cta& cta, int index) {
    return warps_[cta.rank * warps_.size() / ctas_.size() + index];
  }
  Barrier& barrier() { return barrier_; }
  Listener* listener() const { return listener_.get(); }
  /// The listener if it wants data-flow events, and otherwise null.
  Listener* inspector() const {
    return listener_ && listener_->wants_details() ? listener_.get() : nullptr;
  }
  /// The weak reads of an allocation that need no events.
  struct MutedReads {
    u64 allocation = 0;
    const ByteSet* bytes = nullptr;  ///< The reads that stay within these bytes, or all if null.
  };
  /// Has no effect if other listeners run too.
  void mute_reads(const Listener& listener, u64 allocation, const ByteSet* bytes = nullptr) {
    if (&listener == listener_.get()) muted_[muted_index(allocation)] = {allocation, bytes};
  }
  /// Null if every read of the allocation needs its event.
  const MutedReads* muted_reads(u64 allocation) const {
    const MutedReads& muted = muted_[muted_index(allocation)];
    return muted.allocation == allocation ? &muted : nullptr;
  }
  /// A warp's number in the cluster.
  u32 index_of(const Warp& warp) const {
    return warp.cta().rank * warps_.size() / ctas_.size() + warp.index();
  }
  u64 next_async_id() { return ++async_ids_; }

  /// Restarts the step budget, for a cluster that takes over a cancelled cluster's work.
  void renew_budget() { spent_ = 0; }
  /// Records, for the report's evidence, an MMA variant that a descriptor chose at run time.
  void rely_on(const ref::Variant& variant);

  /// Call when a warp's last lane exits.
  void retire(Warp& warp);
  /// report() of fault.h, for a finding that names several instructions.
  void report(RuleId rule, std::string message, std::vector<Site> sites, std::string help = "");

  Activity activity;
  std::unordered_map<u64, Mbarrier> mbarriers;  ///< By generic address.
  TilePool tiles;
  FindingSet findings;
  /// The ops that have been reported for a rule, so that a loop does not describe each repeat.
  std::set<std::pair<const Op*, const Rule*>> broken_rules;
  UndefinedReads undefined_reads;
  std::string printed;
  std::vector<ref::Variant> variants;

 private:
  static constexpr u64 kMutedAllocations = 32;

  static u64 muted_index(u64 allocation) {
    return (allocation >> kAllocationShift ^ allocation >> 12) % kMutedAllocations;
  }
  bool is_interleaved() const { return steps_ < grid_.interleaved_steps; }
  u64 run_round();
  u64 run_round_in_lockstep();
  void finish();
  bool is_stuck();

  Grid& grid_;
  u64 index_;
  u32 live_warps_ = 0;
  std::deque<Cta> ctas_;
  std::deque<Warp> warps_;
  std::vector<Warp*> order_;
  Barrier barrier_{"the cluster barrier", live_warps_};
  std::unique_ptr<Listener> listener_;
  std::array<MutedReads, kMutedAllocations> muted_{};
  std::optional<std::mt19937_64> random_;
  u64 async_ids_ = 0;
  std::deque<u64> last_async_ids_;  ///< In lockstep, the last id of each recent round.
  u64 steps_ = 0;
  u64 spent_ = 0;  ///< Of the step budget.
  bool has_changed_ = false;
  HangDetector hangs_{*this};
};

}  // namespace tcsim::sim
