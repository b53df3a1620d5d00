#include "sim/machine/warp.h"

#include "sim/machine/cluster.h"
#include "sim/machine/collective.h"

namespace tcsim::sim {

Warp::Warp(Cluster& cluster, Cta& cta, int index)
    : RegisterFile(cluster.grid().program),
      cluster_(cluster),
      cta_(cta),
      grid_(cluster.grid()),
      index_(index),
      live_(static_cast<LaneMask>(
          low_bits(static_cast<int>(volume(grid_.geometry.block)) - index * kWarpSize))) {
  paths.add({program().entry_of(program().functions.size() - 1), live_});
  for (const Preset& preset : program().presets) {
    if (preset.is_by_lane) {
      for_lanes(live_, [&](int lane) {
        write(preset.slot, preset.words, lane, preset.value(*this, lane));
      });
      continue;
    }
    const u64 value = preset.value(*this, 0);
    for (int word = 0; word < preset.words; ++word)
      (*this)[preset.slot + word].fill(static_cast<u32>(value >> 32 * word));
  }
  if (const u32 bytes = program().kernel().frame_bytes; bytes != 0) {
    for_lanes(live_, [&](int lane) { stacks[lane].bytes.resize(bytes); });
    if (checks()) stacks.shadow.allocate(live_, 0, bytes);
  }
}

u64 Warp::run(u64 quantum) {
  const u64 first = steps_;
  yields_ = false;
  while (!yields_) {
    if (steps_ - first >= quantum) {
      cluster_.activity.worked = true;
      break;
    }
    Path* path = paths.choose(steps_);
    if (path == nullptr) break;
    watch ? run_path<true>(*path, first + quantum) : run_path<false>(*path, first + quantum);
  }
  if (Listener* listener = cluster_.listener(); listener != nullptr && steps_ != first)
    listener->on_pause();
  return steps_ - first;
}

/// The interpreter's loop. Runs a path until its lanes reach or pass another path, or come to an op
/// that may make them wait. Lanes that branch apart are kept in `ahead`, since they mostly rejoin
/// before then.
template <bool kIsWatched>
void Warp::run_path(Path& path, u64 last_step) {
  const Op* const ops = program().ops.data();
  const u32 other_path = paths.next_after(path.pc);
  LaneMask lanes = path.lanes;
  u32 pc = path.pc;
  u32 limit = other_path;
  Branches ahead;
  const Op* control = nullptr;
  LaneMask active = 0;
  for (end_of_sequence_ = steps_; end_of_sequence_ < last_step && !yields_;) {
    if (pc >= limit) {
      if (ahead.is_empty() || ahead.first_pc() >= other_path) break;
      ahead.resume_first(pc, lanes);
      limit = ahead.is_empty() ? other_path : std::min(other_path, ahead.first_pc());
    }
    if constexpr (kIsWatched) watch->on_sequence(pc, lanes);
    const Op& op = ops[pc];
    pc += 1 + op.following;
    end_of_sequence_ += 1 + op.following;
    active = lanes;
    if (op.guard != kNoSlot) {
      active &= lanes_where((*this)[op.guard]) ^ (op.guard_negated ? kAllLanes : 0);
      if (active == 0) continue;
    }
    if (op.flow == Flow::plain || (op.flow == Flow::aligned && active == kAllLanes)) {
      op.handler(&op, *this, active);
    } else if (op.flow == Flow::collective && is_for_whole_warp(*this, op, active)) {
      enter(op);
      note_convergence(active);
      op.handler(&op, *this, active);
    } else if (op.flow != Flow::branch) {
      control = &op;
      pc -= op.following;
      end_of_sequence_ -= op.following;
      break;
    } else if (active == lanes) {
      if (kIsWatched && op.target < pc) watch->on_back_edge(op.target, lanes, *this);
      if (op.target < pc && spin.has_polled()) end_iteration(lanes);
      pc = op.target;
    } else {
      const LaneMask behind = op.target < pc ? active : lanes & ~active;
      ahead.add(std::max(pc, op.target), lanes & ~behind);
      pc = std::min(pc, op.target);
      lanes = behind;
      limit = std::min(limit, ahead.first_pc());
    }
  }
  steps_ = end_of_sequence_;
  path.pc = pc;
  if (!ahead.is_empty()) paths.split(path, lanes, ahead);
  if (yields_) paths.yield(lanes);
  if (control != nullptr) run_control(*control, active);
}

void Warp::run_control(const Op& op, LaneMask lanes) {
  op_ = &op;
  if (op.flow == Flow::collective) return arrive_at_collective(*this, op, lanes);
  if (op.is_aligned() && lanes != live_) return paths.converge(lanes, pc(), live_);
  if (op.is_aligned() && lanes != kAllLanes) {
    // Later instructions lack the same lanes, so a cluster reports only the first.
    const RuleId rule("divergence/exited-lanes");
    if (cluster_.broken_rules.emplace(nullptr, &*rule).second)
      report(rule, lanes,
             fmt::format("the whole warp must run this instruction, but {} exited or never started",
                         describe_lanes(~lanes)));
    // The handler runs the op's whole sequence.
    end_of_sequence_ += op.following;
    if (op.following != 0) jump(lanes, pc() + 1 + op.following);
  }
  op.handler(&op, *this, lanes);
}

void Warp::note_convergence(LaneMask lanes) {
  if (lanes == live_) {
    converged_at_ = steps_;
  } else if (!std::has_single_bit(lanes)) {
    announce(SyncKind::convergence, lanes);
  }
}

void Warp::end_iteration(LaneMask lanes) {
  const SpinDetector::Spin kind = spin.end_iteration(lanes);
  if (kind == SpinDetector::Spin::none) return;
  yields_ = true;
  cluster_.activity.spun = true;
  cluster_.activity.spun_on_global |= kind == SpinDetector::Spin::on_global;
}

void Warp::exit(LaneMask lanes) {
  paths.exit(lanes);
  live_ &= ~lanes;
  cluster_.activity.note_change();
  if (live_ != 0) return;
  announce(SyncKind::exit, lanes);
  cluster_.retire(*this);
}

void Warp::note_wait(LaneMask lanes, const Mbarrier* mbarrier) {
  std::erase_if(stalls_, [&](const Stall& stall) { return (stall.actor.lanes & lanes) != 0; });
  if (mbarrier == nullptr) return;
  stalls_.push_back({actor(lanes), mbarrier});
  yields_ = true;
  cluster_.activity.stalled = true;
}

void Warp::announce(SyncKind kind, LaneMask lanes, u64 object, u64 phase) const {
  if (Listener* listener = cluster_.listener())
    listener->on_sync({actor(lanes), kind, object, phase});
}

void Warp::fault(RuleId rule, LaneMask lanes, std::string message, std::string help) const {
  sim::fault(actor(lanes), rule, std::move(message), std::move(help));
}

void Warp::report(RuleId rule, LaneMask lanes, std::string message, std::string help) const {
  sim::report(actor(lanes), rule, std::move(message), std::move(help));
}

}  // namespace tcsim::sim
