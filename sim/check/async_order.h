// The order of asynchronous operations. Each is a thread of its own, with an epoch by which its
// accesses are complete. Waits and mbarriers pass that epoch to other threads.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "sim/check/happens_before.h"

namespace tcsim::sim {

class AsyncOrder {
 public:
  /// What an operation passes on to the mbarriers that it signals.
  struct Signal {
    VectorClock issuer;     ///< The issuing thread's clock at the issue.
    VectorClock completed;  ///< The work that is complete when it signals. No scope limits this.
    Epoch epoch;  ///< The arrival's epoch, for a tcgen05.commit or a cp.async.mbarrier.arrive.
  };

  explicit AsyncOrder(HappensBefore& order) : order_(order) {}

  void on_async(const AsyncEvent& event);
  /// For commits, waits and operations that will arrive at an mbarrier.
  void on_sync(const SyncEvent& event);

  /// The epoch by which an operation's access is complete. Call this as the access is announced.
  Epoch begin_access(const Actor& actor, AccessKind kind, Proxy proxy, u64 mbarrier = 0);
  /// The epoch by which a tcgen05.mma has read A from shared memory.
  Epoch begin_read_of_a(const Actor& actor);
  /// The epoch by which a copy has delivered its bytes to `mbarrier`.
  Epoch delivery_of(const Actor& actor, u64 mbarrier);
  const Signal& signal_of(const Actor& actor) const { return signals_.at(actor.async_id); }
  /// The address of the mbarrier that a warp's copy signals, given the epoch of its write, or 0.
  u64 mbarrier_of(u32 warp, Epoch epoch) const;
  /// The op that committed the group of the operation issued at `time`, or null.
  const Op* commit_of(u32 warp, AsyncUnit unit, u32 time) const;

 private:
  struct Group {
    const Op* commit;
    LaneMask lanes;
    u32 last;           ///< The time of the group's last operation.
    u32 last_map_read;  ///< The time of the warp's last read of a tensor map.
    u32 committed_at;   ///< The warp's own time at the commit.
  };
  struct Unit {
    /// The unit's clock component, unless its lanes wait one by one. For tcgen05, the next
    /// component counts issues.
    u32 component = 0;
    /// The component of tcgen05's reads of A. It is separate only on Rubin, where a commit can
    /// track those reads alone.
    u32 reads_of_a = 0;
    u32 issued = 0;
    u64 commits = 0;
    std::deque<Group> groups;  ///< The most recent groups.
  };
  struct WarpUnits {
    std::map<AsyncUnit, Unit> units;
    /// By mbarrier, the component of the writes that signal it. The next one is for their reads.
    std::map<u64, u32> signalled;
    u32 map_reads = 0;
  };

  WarpUnits& units_of(u32 warp);
  Unit& unit_of(u32 warp, AsyncUnit which);
  void commit(const SyncEvent& event);
  void wait(const SyncEvent& event);
  void complete_group(const Warp& warp, LaneMask lanes, const SyncEvent& event, const Group& group);
  void wait_for_warpgroup(const SyncEvent& event);
  void will_signal(const Actor& actor);

  HappensBefore& order_;
  std::deque<WarpUnits> warps_;
  std::unordered_map<u64, Signal> signals_;
};

/// The epoch at which a tcgen05 operation was issued. The tensor core works in order, so a later
/// operation need only be ordered after the issue.
constexpr Epoch issue_of(Epoch completion) { return {completion.component + 1, completion.time}; }

}  // namespace tcsim::sim
