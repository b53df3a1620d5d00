// The four warps of a warpgroup must execute the same wgmma and setmaxnreg instructions, with the
// same operands, but they do not wait for each other there. The log keeps each instruction until
// all four have executed it, so that the later warps can be compared with the first.
#pragma once

#include <deque>

#include "sim/machine/warp.h"

namespace tcsim::sim {

constexpr std::size_t kWarpgroupWarps = 4;

class WarpgroupLog {
 public:
  struct Entry {
    Actor actor;
    std::array<u64, 2> operands{};

    bool has_opcode_of(const Entry& other) const {
      return actor.instruction().opcode_id == other.actor.instruction().opcode_id;
    }
  };

  /// Logs an instruction. Returns the entry of the first warp that reached the same position.
  Entry add(const Entry& entry);
  /// Whether `warp` has executed an instruction that another warp of its warpgroup has not.
  bool is_ahead(const Warp& warp) const;
  /// Reports the instructions that only some warps executed. Call when the CTA's last warp exits.
  void finish() const;

 private:
  struct Warpgroup {
    std::vector<u64> counts;  ///< How many instructions each warp has logged.
    u64 finished = 0;
    std::deque<Entry> unfinished{};
  };

  std::vector<Warpgroup> warpgroups_;
};

}  // namespace tcsim::sim
