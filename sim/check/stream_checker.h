// One cluster's accesses to global memory, against the other work of its program: kernels, copies
// and library calls that the streams do not order before the launch.
//
// Looking back, it finds races with that work, unless griddepcontrol.wait or an acquired flag
// orders them. Looking ahead, it works out which of the cluster's accesses no flag of its own has
// released, since a later kernel that acquires such a flag still races with them.
#pragma once

#include "sim/check/flags.h"
#include "sim/check/launch_state.h"

namespace tcsim::sim {

class StreamChecker {
 public:
  StreamChecker(Cluster& cluster, LaunchState& launch, HappensBefore& order, const Flags& flags);
  StreamChecker(const StreamChecker&) = delete;
  StreamChecker& operator=(const StreamChecker&) = delete;
  ~StreamChecker();

  void on_access(const Actor& actor, AccessKind kind, AccessClass use,
                 const TrackedAllocation& tracked, u64 offset, u64 count) {
    if (tracked.concurrent != nullptr) check(actor, kind, use, tracked, offset, count);
    if (logs_accesses_) log(actor, use, tracked.allocation, offset, count);
  }
  /// Whether on_access has anything to do for an allocation.
  bool follows(const TrackedAllocation& tracked) const {
    return tracked.concurrent != nullptr || logs_accesses_;
  }
  void on_strong_access(const LaneAccessEvent& event, const TrackedAllocation& tracked);
  void on_dependency_wait(const Actor& actor);
  /// Adds what has been logged to the launch's footprint. Call when the cluster ends, and for a
  /// launch that takes turns, when each turn ends.
  void flush();

 private:
  struct Logged {
    const Allocation* allocation;
    u64 offset;
    u64 count;
    Epoch epoch;
    LaneMask lanes;
    AccessClass use;
  };
  /// A flag of other work that some thread of the cluster has read.
  struct Acquired {
    Epoch epoch;          ///< Known to the threads that have acquired it.
    StreamClock ordered;  ///< The work that it orders.
  };

  void check(const Actor& actor, AccessKind kind, AccessClass use, const TrackedAllocation& tracked,
             u64 offset, u64 count);
  bool is_ordered(const Actor& actor, const PastAccess& other);
  Epoch epoch_of_flag(const PastAccess& flag);
  void log(const Actor& actor, AccessClass use, const Allocation& allocation, u64 offset,
           u64 count);
  /// Takes the first `count` accesses out of the log.
  void flush(std::size_t count, bool checks_release);

  Cluster& cluster_;
  LaunchState& launch_;
  HappensBefore& order_;
  const Flags& flags_;
  LaunchOrder* place_;
  bool logs_accesses_;

  std::optional<Epoch> prerequisites_;  ///< Known to the threads that have waited for them.
  /// By the time of the first tick of their work, and then by their own time.
  std::map<u64, std::map<u64, Acquired>> acquired_;
  std::set<const Op*> reported_;
  std::vector<Logged> log_;
  u64 releases_flushed_ = 0;
  bool has_system_write_ = false;
};

}  // namespace tcsim::sim
