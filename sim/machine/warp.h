// A warp: the registers of its 32 lanes, their program counters, and their asynchronous work.
#pragma once

#include "sim/machine/async.h"
#include "sim/machine/call_stack.h"
#include "sim/machine/fault.h"
#include "sim/machine/grid.h"
#include "sim/machine/loop_watch.h"
#include "sim/machine/mbarrier.h"
#include "sim/machine/paths.h"
#include "sim/machine/register_file.h"
#include "sim/machine/spin_detector.h"

namespace tcsim::sim {

struct Cta;

/// Lanes whose last test of an mbarrier failed.
struct Stall {
  Actor actor;
  const Mbarrier* barrier = nullptr;
};

/// Where a warp is in the protocols of the CTA's barriers and the cluster's.
struct BarrierState {
  u32 result = 0;  ///< The result of a bar.red.
  u64 number = 0;  ///< The number of the CTA barrier that the warp last arrived at.
  u64 phase = 0;   ///< That barrier's phase at the arrival.
  std::optional<u64> cluster_phase;  ///< Set from a barrier.cluster.arrive until the wait.
};

/// The base address of one of the warp's last plain loads of global memory, if it rises by a fixed
/// stride from lane to lane. Later loads from the same base reuse the look-up.
struct StridedBase {
  LaneMask lanes = 0;
  u32 stride = 0;  ///< 0 for a broadcast. Any other needs all lanes.
  u64 offset = 0;  ///< The first lane's, in `bytes`.
  /// The base's allocation. Empty unless the base has a stride, and some reads of the allocation
  /// need no events.
  std::span<const std::byte> bytes{};
  const ByteSet* muted = nullptr;  ///< The bytes whose reads need none, or null for all.
  std::uintptr_t last_read = 0;    ///< Where the last load began on the host, for prefetching.
};

class Warp : public RegisterFile {
 public:
  Warp(Cluster& cluster, Cta& cta, int index);
  Warp(const Warp&) = delete;
  Warp& operator=(const Warp&) = delete;

  Cluster& cluster() const { return cluster_; }
  Cta& cta() const { return cta_; }
  Grid& grid() const { return grid_; }
  const Program& program() const { return grid_.program; }
  bool checks() const { return grid_.options.check; }
  int index() const { return index_; }
  Dim3 thread(int lane) const { return unflatten(index_ * kWarpSize + lane, grid_.geometry.block); }
  /// The value of %clock and of %globaltimer: a cycle lasts a nanosecond.
  u64 clock() const { return slept_ + steps_ * kCyclesPerStep; }
  /// How many ops the warp has begun.
  u64 steps() const { return steps_; }
  /// The last step at which all live lanes had to be converged.
  u64 converged_at() const { return converged_at_; }

  // For the scheduler.

  /// Runs `quantum` ops, and then to the end of the sequence, unless the warp waits first. Returns
  /// how many ops ran.
  u64 run(u64 quantum);
  bool is_finished() const { return live_ == 0; }
  LaneMask live() const { return live_; }
  const std::vector<Stall>& stalls() const { return stalls_; }

  // For ops that control the flow. The lanes have already moved on to the next op.

  u32 pc() const { return static_cast<u32>(op_ - program().ops.data()); }
  void jump(LaneMask lanes, u32 pc) { paths.add({pc, lanes}); }
  /// Runs the op again once `awaited` has changed.
  void retry(LaneMask lanes, const Waitable& awaited) {
    paths.add({pc(), lanes, Path::State::waiting, &awaited, awaited.phase, true});
  }
  void exit(LaneMask lanes);
  /// Records that `lanes` have converged at a collective.
  void note_convergence(LaneMask lanes);

  // For any op.

  /// Makes `op` the running op, which events and findings name. An op that only computes registers
  /// need not call this.
  void enter(const Op& op) {
    op_ = &op;
    steps_ = end_of_sequence_ - op.following;
    if (op.is_aligned()) converged_at_ = steps_;
  }
  void sleep(u64 nanoseconds) { slept_ += nanoseconds; }
  /// Records that `lanes` failed a test of `mbarrier` or, with null, that they passed one.
  void note_wait(LaneMask lanes, const Mbarrier* mbarrier);
  Actor actor(LaneMask lanes) const { return {this, op_, lanes}; }
  void announce(SyncKind kind, LaneMask lanes, u64 object = 0, u64 phase = 0) const;
  /// fault() and report() of fault.h, for `lanes` at the running op.
  [[noreturn]] void fault(RuleId rule, LaneMask lanes, std::string message = "",
                          std::string help = "") const;
  void report(RuleId rule, LaneMask lanes, std::string message = "", std::string help = "") const;

  Paths paths;
  CallStacks stacks;
  SpinDetector spin;
  std::unique_ptr<LoopWatch> watch;  ///< Set while the HangDetector attempts a proof.
  AsyncUnits async{*this};
  std::pair<const Op*, LaneMask> last_tile{};  ///< The tile loop that lanes last entered.
  BarrierState barrier;
  std::array<StridedBase, ir::kKnownBases> bases;

 private:
  static constexpr u64 kCyclesPerStep = 4;

  template <bool kIsWatched>
  void run_path(Path& path, u64 last_step);
  void run_control(const Op& op, LaneMask lanes);
  void end_iteration(LaneMask lanes);

  Cluster& cluster_;
  Cta& cta_;
  Grid& grid_;
  int index_;
  LaneMask live_;
  const Op* op_ = program().ops.data();
  bool yields_ = false;  ///< Ends the warp's turn. Its other paths run first in the next turn.
  u64 steps_ = 0;
  u64 end_of_sequence_ = 0;  ///< What `steps_` will be at the running sequence's last op.
  u64 slept_ = 0;
  u64 converged_at_ = 0;

  std::vector<Stall> stalls_;
};

/// Runs `body`, which decodes a matrix instruction's operands. An InputError from ref/ becomes a
/// fault of the kernel.
template <class Body>
auto or_protocol_fault(const Warp& warp, int lane, Body body) try {
  return body();
} catch (const InputError& error) {
  warp.fault("protocol/mma-operand", lane_bit(lane), error.what());
}

}  // namespace tcsim::sim
