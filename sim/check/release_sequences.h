// Order between clusters, which passes only through flags in global memory.
//
// A clock with a component for every thread of the grid would cost too much. So each cluster logs
// the clocks that it releases, and how long each flag's release sequence was when it acquired it.
// An acquisition is an event in the acquiring cluster's own clocks, like any other.
//
// An access of one cluster happens before an access of another if there is a path from the first
// through releases and acquisitions. The search for it nearly always ends at the first release that
// follows the access. Otherwise it goes backwards from the later access, and visits at most once
// each release that was acquired between the two.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

#include "sim/check/vector_clock.h"

namespace tcsim::sim {

/// A read of a flag by some lanes of a cluster.
struct Acquisition {
  u32 length;  ///< How many releases the flag's sequence had.
  Epoch epoch;
  LaneMask lanes;

  bool happens_before(const VectorClock& clock, View view) const {
    return (clock.lanes_covered(epoch, view) & lanes) != 0;
  }
};

struct ReleaseSequence {
  struct Entry {
    u32 cluster;
    u32 index;  ///< In the cluster's FlagLog.
    /// The serial number of the first acquisition that included the release, if there was one.
    u32 acquired_at = kNever;
  };
  static constexpr u32 kNever = ~u32{0};

  u32 length() const { return static_cast<u32>(releases.size()); }

  std::vector<Entry> releases;
  std::optional<u32> sole_cluster;  ///< Set if one cluster has made all the releases.
};

/// One cluster's acquisitions of each sequence, in order of length.
using Acquisitions = std::unordered_map<const ReleaseSequence*, std::vector<Acquisition>>;

/// The releases and acquisitions of one cluster, in the order in which it made them.
struct FlagLog {
  static constexpr std::size_t kStride = 32;

  struct Release {
    const ReleaseSequence* sequence;
    u32 length;  ///< Of the sequence, with this release.
    VectorClock clock;

    u32 acquired_at() const { return sequence->releases[length - 1].acquired_at; }
  };
  struct Read {
    const ReleaseSequence* sequence;
    u32 length;
    LaneMask lanes;
    u32 serial;  ///< Counts the acquisitions of the whole launch.
  };

  /// The releases from shortly before the first that can follow an event.
  std::span<const Release> since(Epoch epoch) const;

  std::vector<Release> releases;
  /// Entry i is the merged clock of the first (i + 1) * kStride releases.
  std::vector<VectorClock> checkpoints;
  /// The acquisitions of each component. The one at time t has the index t - 1.
  std::map<u32, std::vector<Read>> reads;
};

/// A clock of one cluster, with what that cluster has acquired.
struct ClusterClock {
  u32 cluster;
  const VectorClock& clock;
  const Acquisitions& acquired;
};

/// Shared by all clusters of a launch. Hold `mutex` to use it.
class ReleaseSequences {
 public:
  /// The most memory that the logs may take. Each event is charged kEventBytes besides its clock.
  static constexpr u64 kMostBytes = u64{4} << 30;
  static constexpr u64 kEventBytes = 256;

  ReleaseSequence* find(u64 flag) const;
  /// Replaces the flag's sequence with an empty one. Returns null after an overflow.
  ReleaseSequence* start(u64 flag);
  void end(u64 flag) { flags_.erase(flag); }
  /// `all` is the merged clock of the cluster's releases, with this one. `previous` is the result
  /// of its last release to the sequence, if it made one.
  std::size_t release(ReleaseSequence& sequence, u32 cluster, const VectorClock& clock,
                      const VectorClock& all, std::optional<std::size_t> previous);
  /// Acquires the whole sequence, at the next time of the component.
  void acquire(ReleaseSequence& sequence, u32 cluster, u32 component, LaneMask lanes);

  /// The `lanes` whose event at `epoch` in `cluster` happens before the observer's clock.
  LaneMask lanes_covered(const ClusterClock& observer, u32 cluster, Epoch epoch, LaneMask lanes,
                         View view) const;
  /// After an overflow, accesses of different clusters are taken to be ordered.
  bool has_overflowed() const { return bytes_ >= kMostBytes; }

  std::mutex mutex;

 private:
  std::deque<ReleaseSequence> sequences_;
  std::unordered_map<u64, ReleaseSequence*> flags_;
  std::unordered_map<u32, FlagLog> logs_;  ///< By cluster.
  u32 acquisitions_ = 0;
  u64 bytes_ = 0;
};

}  // namespace tcsim::sim
