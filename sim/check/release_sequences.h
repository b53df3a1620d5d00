// Order between clusters, which passes only through flags in global memory.
//
// A clock with a component for every thread of the grid would cost too much. So each cluster logs
// the clocks that it releases, and each flag's release sequence logs who acquired it, and how long
// it was then. An acquisition is an event in the acquiring cluster's own clocks, like any other.
//
// An access of one cluster happens before an access of another if there is a path from the first
// through releases and acquisitions. The search for it nearly always ends at the first release that
// follows the access.
#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "sim/check/vector_clock.h"

namespace tcsim::sim {

/// A read of a flag by some lanes of a cluster.
struct Acquisition {
  u32 length;  ///< How many releases the flag's sequence had.
  u32 cluster;
  Epoch epoch;
  LaneMask lanes;

  bool happens_before(const VectorClock& clock, View view) const {
    return (clock.lanes_covered(epoch, view) & lanes) != 0;
  }
};

struct ReleaseSequence {
  u32 length = 0;
  std::optional<u32> sole_cluster;        ///< Set if one cluster has made all the releases.
  std::vector<Acquisition> acquisitions;  ///< In order of length.
};

/// One cluster's acquisitions of each sequence, in order of length.
using Acquisitions = std::unordered_map<const ReleaseSequence*, std::vector<Acquisition>>;

/// The releases of one cluster, in the order in which it made them.
struct ReleaseLog {
  static constexpr std::size_t kStride = 32;

  struct Release {
    const ReleaseSequence* sequence;
    u32 length;  ///< Of the sequence, with this release.
    VectorClock clock;
  };

  /// The releases from shortly before the first that can follow an event.
  std::span<const Release> since(Epoch epoch) const;

  std::vector<Release> releases;
  /// Entry i is the merged clock of the first (i + 1) * kStride releases.
  std::vector<VectorClock> checkpoints;
};

/// Shared by all clusters of a launch. Hold `mutex` to use it.
class ReleaseSequences {
 public:
  /// The most releases and acquisitions that are kept, which take about 2 GB.
  static constexpr u64 kMostEvents = 1 << 23;

  ReleaseSequence* find(u64 flag) const;
  /// Replaces the flag's sequence with an empty one. Returns null after an overflow.
  ReleaseSequence* start(u64 flag);
  void end(u64 flag) { flags_.erase(flag); }
  /// `previous` is the result of the cluster's last release to the sequence, if it made one.
  std::size_t release(ReleaseSequence& sequence, u32 cluster, const VectorClock& clock,
                      std::optional<std::size_t> previous);
  void acquire(ReleaseSequence& sequence, const Acquisition& acquisition);

  /// The `lanes` whose event at `epoch` in `cluster` happens before `clock`. `acquired` is of the
  /// cluster that `clock` belongs to.
  LaneMask lanes_covered(const VectorClock& clock, const Acquisitions& acquired, u32 cluster,
                         Epoch epoch, LaneMask lanes, View view) const;
  /// After an overflow, accesses of different clusters are taken to be ordered.
  bool has_overflowed() const { return events_ >= kMostEvents; }

  std::mutex mutex;

 private:
  std::deque<ReleaseSequence> sequences_;
  std::unordered_map<u64, ReleaseSequence*> flags_;
  std::unordered_map<u32, ReleaseLog> logs_;  ///< By cluster.
  u64 events_ = 0;
};

}  // namespace tcsim::sim
