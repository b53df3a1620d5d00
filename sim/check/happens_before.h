// The causality order of the PTX memory consistency model, for the threads of one cluster.
//
// Each thread has a vector clock. Lanes that have done the same synchronisation form a group and
// share one, so a warp is one group until, say, a single lane waits on an mbarrier; the next
// barrier joins them again. What a lane knows of its own past is kept beside the clock, since the
// other lanes of its group do not know it.
//
// A release leaves a clock in an object (a flag, an mbarrier's phase), and an acquire takes it.
// Both name the distance to the thread at the other end. An operation whose scope does not reach
// that far passes the clock on only in the `unscoped` view, and a relaxed one only in the
// `executed` view unless a fence completes the release or acquire pattern.
//
// It departs from the ISA in one way: fence.sc does not synchronise with another fence.sc, since
// their order is an accident of the schedule.
#pragma once

#include <memory>

#include "sim/check/vector_clock.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {

/// The clock components on which a lane is ordered only after its own events: its instructions, and
/// the copies that it waits for by itself.
enum class OwnComponent : u8 { program, copies, bulk_reads, bulk_writes, map_reads };
constexpr std::size_t kOwnComponents = 5;

/// The scopes that differ within one device: cta, cluster and gpu.
constexpr std::size_t kDistances = 3;

struct ThreadClock {
  VectorClock others;
  std::array<Times, kOwnComponents> own{};

  Times& operator[](OwnComponent component) { return own[static_cast<std::size_t>(component)]; }
};

struct LaneGroup {
  LaneMask lanes = kAllLanes;
  ThreadClock clock;
  /// By distance, the clock that a relaxed write releases because of an earlier fence.
  std::array<std::shared_ptr<const ThreadClock>, kDistances> at_fence;
  /// By distance, the clock that a later fence will acquire because of a relaxed read.
  std::array<VectorClock, kDistances> observed;
};

class HappensBefore {
 public:
  struct WarpClocks {
    std::vector<LaneGroup> groups;
    LaneMask present = kAllLanes;
    u32 time = 1;
    u32 reads_fenced_at = 0;  ///< The time of the last proxy fence that orders only reads.
    u64 step = 0;
    bool published = false;  ///< Whether another thread can know of the current time.
    std::array<u32, kOwnComponents> components{};
    /// The lanes that have used each own component.
    std::array<LaneMask, kOwnComponents> issuers{kAllLanes};
    VectorClock at_tcgen05_fence;

    // The ISA wants a fence and its flag in one thread. Kernels often put a barrier between them.
    VectorClock fenced;    ///< What threads that met this warp at barriers had fenced.
    VectorClock observed;  ///< What those threads had observed with relaxed loads.
    VectorClock compared;  ///< What this warp's lanes observed with a relaxed atom.cas.
  };

  explicit HappensBefore(const Cluster& cluster);

  u32 new_components(u32 count = 1) { return std::exchange(components_, components_ + count); }
  u32 index_of(const Warp& warp) const { return warp.cta().rank * warps_per_cta_ + warp.index(); }
  u32 warps_per_cta() const { return warps_per_cta_; }

  /// A warp's clocks, brought up to the instruction that the warp is running.
  WarpClocks& clocks_of(const Warp& warp) {
    WarpClocks& clocks = warps_[index_of(warp)];
    if (clocks.step != warp.steps()) advance(warp, clocks);
    return clocks;
  }
  Epoch epoch_of(const Warp& warp) { return {index_of(warp), clocks_of(warp).time}; }
  /// Whether the event at `epoch`, of any lane, happens before some lane of `warp`.
  bool knows(const Warp& warp, Epoch epoch, View view = View::executed) {
    return knows(clocks_of(warp), epoch, view);
  }
  /// Whether some lane of the warp with that index has waited for its operation at `epoch`.
  bool has_awaited(u32 warp, Epoch epoch) const {
    return knows(warps_[warp], epoch, View::executed);
  }
  /// Whether the event at `epoch`, of one of `lanes`, happens before every lane of the actor.
  bool each_knows(const Actor& actor, Epoch epoch, LaneMask lanes, View view);
  /// Merges the clocks of the actor's lanes into `to`.
  void publish(const Actor& actor, VectorClock& to, const Times& views = carried::kAll);

  /// The two sides of a strong access or a barrier, with the scope of the actor's instruction.
  void release(const Actor& actor, Ordering order, Scope distance, VectorClock& to);
  void acquire(const Actor& actor, Ordering order, Scope distance, const VectorClock& from);

  /// Orders `lanes` after the event at `epoch`.
  void learn(const Warp& warp, LaneMask lanes, Epoch epoch,
             const Times& views = carried::kUnfenced);
  /// Records that `lanes` start an operation on an own component, and returns the component's
  /// index.
  u32 use_own_component(const Warp& warp, LaneMask lanes, OwnComponent component);
  /// Orders each of `lanes` after its own operations on a component, up to `time`.
  void complete_own_component(const Warp& warp, LaneMask lanes, OwnComponent component, u32 time);

  /// What the warps that arrive at a CTA barrier leave there.
  struct BarrierClocks {
    VectorClock clock;
    VectorClock fenced;
    VectorClock observed;
  };
  void arrive(const Warp& warp, BarrierClocks& barrier);
  void pass(const Warp& warp, const BarrierClocks& barrier);

  /// For fences, warp barriers and exits.
  void on_sync(const SyncEvent& event);
  /// The merged clocks of the warps that have exited from a CTA.
  const VectorClock& at_exit(u32 rank) const { return exits_[rank]; }

 private:
  static bool knows(const WarpClocks& clocks, Epoch epoch, View view);
  void advance(const Warp& warp, WarpClocks& clocks);
  void join(WarpClocks& clocks, LaneMask lanes, const Times& views);
  void fence(const Actor& actor);
  void proxy_fence(const Actor& actor);

  u32 warps_per_cta_;
  u32 components_;
  std::vector<WarpClocks> warps_;
  std::vector<VectorClock> exits_;
  VectorClock joined_;
};

}  // namespace tcsim::sim
