// Divergence. Lanes that branch apart become separate paths, each with its own program counter. The
// ready path at the lowest address runs first, which makes them reconverge where the branches join.
#pragma once

#include <string>

#include "sim/machine/program.h"

namespace tcsim::sim {

/// Something that lanes wait for. A path resumes when `phase` differs from the phase that it waited
/// in.
class Waitable {
 public:
  virtual ~Waitable() = default;
  /// What is awaited and what has come so far, for a deadlock's report.
  virtual std::string describe() const = 0;

  u64 phase = 0;
};

/// Lanes that are at the same op.
struct Path {
  enum class State : u8 {
    ready,
    converging,  ///< At an op that more lanes must reach.
    waiting,
  };

  u32 pc = 0;
  LaneMask lanes = 0;
  State state = State::ready;
  const Waitable* awaited = nullptr;
  u64 phase = 0;
  bool retries = false;  ///< Whether the waiting op runs again when the path resumes.
};

/// Ready lanes that have branched ahead of the running lanes. This is cheaper than a Path for each,
/// and most such branches rejoin soon.
class Branches {
 public:
  struct Branch {
    u32 pc;
    LaneMask lanes;
  };

  bool is_empty() const { return count_ == 0; }
  u32 first_pc() const { return branches_[count_ - 1].pc; }
  std::span<const Branch> all() const { return std::span(branches_).first(count_); }

  void add(u32 pc, LaneMask lanes) {
    std::size_t at = count_;
    while (at > 0 && branches_[at - 1].pc < pc) --at;
    if (at > 0 && branches_[at - 1].pc == pc) {
      branches_[at - 1].lanes |= lanes;
      return;
    }
    for (std::size_t i = count_++; i > at; --i) branches_[i] = branches_[i - 1];
    branches_[at] = {pc, lanes};
  }
  /// Call when the running lanes have reached or passed the lowest branch. They merge with that
  /// branch, or become a branch while its lanes run.
  void resume_first(u32& pc, LaneMask& lanes) {
    Branch first = branches_[--count_];
    if (pc == first.pc) {
      first.lanes |= lanes;
    } else {
      add(pc, lanes);
    }
    pc = first.pc;
    lanes = first.lanes;
  }

 private:
  std::array<Branch, kWarpSize> branches_;  ///< From the highest address down.
  std::size_t count_ = 0;
};

class Paths {
 public:
  auto begin() const { return paths_.begin(); }
  auto end() const { return paths_.end(); }

  /// Merges the paths that have reconverged, and returns the one to run, if any is ready. `now`
  /// counts the warp's steps.
  Path* choose(u64 now);
  /// The lowest address after `pc` that a path is at.
  u32 next_after(u32 pc) const;
  /// Lets the other paths run before these lanes.
  void yield(LaneMask lanes) { yielded_ |= lanes; }
  /// Reduces `path` to `lanes`, and adds a path for each of the branches.
  void split(Path& path, LaneMask lanes, const Branches& branches);

  /// Adds a path, and takes its lanes out of the other paths.
  void add(const Path& path);
  /// Holds the lanes where they are until `awaited` has left `phase`.
  void wait(LaneMask lanes, const Waitable& awaited, u64 phase);
  /// Holds the lanes at `pc`. If `awaited` is given, they go on once those lanes are there.
  void converge(LaneMask lanes, u32 pc, LaneMask awaited = 0);
  void exit(LaneMask lanes);

 private:
  void remove(LaneMask lanes);
  void merge();

  std::vector<Path> paths_;
  LaneMask chosen_ = 0;
  LaneMask yielded_ = 0;
  u64 diverged_since_ = 0;
};

}  // namespace tcsim::sim
