// Decides whether a cluster whose warps keep running can ever get further.
//
// Nothing is concluded from how long a cluster has run. Time only decides when to try a proof: each
// warp is then given a LoopWatch for a few rounds. After a failure the wait doubles, so a kernel
// that is merely long pays next to nothing.
#pragma once

#include "base/base.h"

namespace tcsim::sim {

class Cluster;

class HangDetector {
 public:
  enum class Hang {
    not_proved,
    endless_loop,   ///< Some lanes can never leave a loop, whatever other threads do.
    polls_cluster,  ///< Every lane is blocked, or polls something that only the cluster can change.
    polls_global,   ///< As polls_cluster, but another cluster or the host could end the wait.
  };

  explicit HangDetector(Cluster& cluster) : cluster_(cluster) {}

  /// Call after each round of the cluster's warps.
  Hang after_round();
  /// Call when what a polling loop reads may have changed.
  void on_change() {
    quiet_rounds_ = 0;
    is_unchanged_ = false;
  }

 private:
  void begin_watch();
  Hang examine();
  u64 hash_of_own_memory() const;

  Cluster& cluster_;
  u64 quiet_rounds_ = 0;        ///< Rounds since the last change in which some warp polled.
  u64 next_quiet_rounds_ = 64;  ///< A watch begins at this many quiet rounds.
  u64 next_steps_ = 1 << 22;    ///< A watch also begins at this many steps.

  // The current watch.
  int rounds_left_ = 0;
  bool is_unchanged_ = false;
  bool has_polled_global_ = false;
  u64 first_hash_ = 0;
};

}  // namespace tcsim::sim
