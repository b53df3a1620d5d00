// Proves that lanes are in a loop which they cannot leave by themselves.
//
// For a short while, a warp records the ops that it runs. When lanes come back to a loop's head,
// the recorded iteration is sliced backwards from its branches, which gives the registers that
// decide where the lanes go. If those registers have the values that they had an iteration earlier,
// then the next iteration is the same again, unless something that the slice reads from outside has
// changed.
//
// A counter that no branch depends on is not in the slice, and neither is a time-out that can only
// lead to a trap.
#pragma once

#include <map>

#include "sim/machine/register_file.h"

namespace tcsim::sim {

class LoopWatch {
 public:
  /// `most_ops` bounds the recording, and so the length of an iteration and the cost of the watch.
  LoopWatch(const Program& program, u64 most_ops)
      : program_(program), room_(most_ops), effort_(2 * most_ops) {}

  /// Call before `lanes` run the sequence of ops at `pc`.
  void on_sequence(u32 pc, LaneMask lanes);
  /// Call when all of `lanes` branch back to `pc`.
  void on_back_edge(u32 pc, LaneMask lanes, const RegisterFile& registers);

  /// The lanes that have run during the watch.
  LaneMask ran() const { return ran_; }
  /// The lanes whose branches depend on nothing outside their registers. They never leave the loop.
  LaneMask endless() const { return endless_; }
  /// The lanes that repeat their branches and side effects until what they read changes.
  LaneMask polling() const { return polling_; }
  /// Whether a polling lane reads what may be global memory with a load that SpinDetector misses.
  bool reads_global() const { return reads_global_; }

  /// One instruction that some lanes ran.
  struct Executed {
    const Op* op;
    LaneMask lanes;
  };

 private:
  /// The first arrival of some lanes at a loop's head.
  struct Head {
    RegisterFile registers;
    std::size_t position;  ///< In `trace_`.
    int returns = 0;
  };

  const Program& program_;
  u64 room_;
  u64 effort_;  ///< How many more recorded instructions may be sliced.
  std::vector<Executed> trace_;
  std::map<std::pair<u32, LaneMask>, Head> heads_;
  LaneMask ran_ = 0;
  LaneMask endless_ = 0;
  LaneMask polling_ = 0;
  bool reads_global_ = false;
};

}  // namespace tcsim::sim
