// Happens-before within one cluster. A warp counts as one thread.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "sim/check/clock.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {

class Order {
 public:
  explicit Order(const Cluster& cluster);

  void on_sync(const SyncEvent& event);
  void on_issue(const Actor& actor);
  /// For a strong access: what is written to a flag is passed to those who read it.
  void on_flag(const AccessEvent& event);

  u32 new_component() { return components_++; }
  /// The warp's number in the cluster.
  u32 index_of(const Warp& warp) const { return warp.cta().rank * warps_per_cta_ + warp.index(); }
  const Past& past_of(const Warp& warp) const { return warps_[index_of(warp)].past; }
  /// As of the warp's last tcgen05.fence::after_thread_sync.
  const Clock& tensor_past_of(const Warp& warp) const {
    return warps_[index_of(warp)].after_tensor_fence;
  }
  /// Of all the warps that have left a CTA.
  const Past& past_of_exit(u32 rank) const { return exits_[rank]; }
  /// For an operation that will signal an mbarrier, as of its issue.
  const Past& past_of_signal(u64 async_id) const { return signals_.at(async_id); }
  void forget_signal(u64 async_id) { signals_.erase(async_id); }

  /// The moment by which an access is over.
  Stamp stamp_of(const Actor& actor, AccessKind kind);
  /// Notes that an operation is over by the time that an mbarrier's phase is.
  void witness(u64 async_id, Stamp phase);

  bool covers(const Clock& clock, Stamp stamp) const {
    return stamp.component == kWitnessed ? is_witnessed(clock, stamp.time) : clock.covers(stamp);
  }
  /// Whether a tcgen05 operation has been issued, which is enough for the next in the pipeline.
  static bool covers_issue(const Clock& clock, Stamp stamp) {
    return clock.covers({stamp.component + 1, stamp.time});
  }
  /// The commit of the group that an operation is in, if that has not been awaited.
  const Op* commit_of(const Warp& warp, AsyncUnit unit, u32 time) const;

  /// Passes the warp's past on, or with a relaxed ordering only that of its last fence.
  void release(const Warp& warp, Past& to, Ordering ordering = Ordering::release);
  void acquire(const Warp& warp, const Past& from) { state_of(warp).past.merge(from); }

 private:
  /// Stands for the operations that complete in any order. The time is the operation's number.
  static constexpr u32 kWitnessed = ~u32{0};

  struct Group {
    const Op* commit;
    LaneMask lanes;
    u32 last;     ///< Its last operation.
    Past past{};  ///< Only for wgmma.
  };

  /// It has two components: its completions, and then its reads or, for tcgen05, its issues.
  struct Unit {
    u32 component = 0;
    u32 issued = 0;
    u64 commits = 0;
    std::deque<Group> groups;  ///< The latest ones.
  };

  /// One phase of a barrier.
  struct Crossing {
    Past past;
    bool opened = false;
  };

  struct WarpState {
    Past past;
    Past at_fence;
    Clock after_tensor_fence;
    std::map<AsyncUnit, Unit> units;
  };

  WarpState& state_of(const Warp& warp) { return warps_[index_of(warp)]; }
  Unit& unit_of(WarpState& state, AsyncUnit which);
  bool is_witnessed(const Clock& clock, u32 number) const;
  Crossing& barrier_of(const SyncEvent& event, bool of_cluster);
  void pass(const SyncEvent& event, bool of_cluster);
  void commit(const SyncEvent& event);
  void wait(const SyncEvent& event);
  void wait_for_warpgroup(const SyncEvent& event);
  void will_signal(const Actor& actor);

  u32 warps_per_cta_;
  u32 components_;
  std::vector<WarpState> warps_;
  std::vector<Past> exits_;
  std::map<std::array<u64, 3>, Crossing> barriers_;  ///< By CTA, number and phase.
  std::unordered_map<u64, Past> flags_;
  std::unordered_map<u64, Past> signals_;
  std::unordered_multimap<u32, Stamp> witnesses_;
};

}  // namespace tcsim::sim
