// Order between clusters, which passes only through flags in global memory.
//
// A clock with a component for every thread of the grid would cost too much. So each flag's release
// sequence is a log of the clocks that were released to it. A cluster that acquires the flag gives
// the log a component, whose time is the length that it has seen. Whether an access of another
// cluster happened before is then a search through logs, which nearly always ends in the first.
#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "sim/check/vector_clock.h"

namespace tcsim::sim {

struct ReleaseSequence {
  /// What the first `length` releases hold between them, for rising lengths.
  template <class Knowledge>
  struct History {
    std::vector<std::pair<u32, Knowledge>> latest;
    bool is_cut = false;  ///< Whether older entries were dropped.
  };

  u32 length = 0;
  std::unordered_map<u32, History<VectorClock>> clusters;
  std::vector<std::pair<const ReleaseSequence*, History<Times>>> sequences;
};

/// The sequences that a cluster has acquired, each with its component.
using ImportedSequences = std::unordered_map<const ReleaseSequence*, u32>;

/// Shared by all clusters of a launch. Hold `mutex` to use it.
class ReleaseSequences {
 public:
  ReleaseSequence* find(u64 flag) const;
  /// Replaces the flag's sequence with an empty one, or with null if there are too many.
  ReleaseSequence* start(u64 flag);
  void end(u64 flag) { flags_.erase(flag); }
  static void append(ReleaseSequence& sequence, u32 cluster, const VectorClock& clock,
                     const ImportedSequences& imports);

  /// The `lanes` whose event at `epoch` in `cluster` happens before `clock`.
  LaneMask lanes_covered(const VectorClock& clock, const ImportedSequences& imports, u32 cluster,
                         Epoch epoch, LaneMask lanes, View view);

  std::mutex mutex;
  /// Set when order had to be forgotten. Accesses of two clusters are then taken to be ordered.
  bool has_overflowed = false;

 private:
  std::deque<ReleaseSequence> sequences_;
  std::unordered_map<u64, ReleaseSequence*> flags_;
};

}  // namespace tcsim::sim
