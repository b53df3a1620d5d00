#include "sim/machine/cluster.h"

#include "sim/machine/deadlock.h"

namespace tcsim::sim {
namespace {

constexpr u64 kQuantum = 4096;
constexpr u64 kTurnSteps = 1 << 18;
/// Rounds of polling global memory before the cluster makes way for another.
constexpr int kPatience = 4;
/// A round in which warps poll takes about as long as this many steps, and is charged as much.
constexpr u64 kPollingRoundSteps = 256;

}  // namespace

Cluster::Cluster(Grid& grid, u64 index) : undefined_reads(grid.poison), grid_(grid), index_(index) {
  const Geometry& geometry = grid.geometry;

  const auto warps = static_cast<u32>(ceil_div<u64>(volume(geometry.block), kWarpSize));
  for (u32 rank = 0; rank < volume(geometry.cluster); ++rank) {
    Cta& cta = ctas_.emplace_back();
    cta.rank = rank;
    cta.first_shared_address = ref::chip(grid.program.arch).first_shared_address();
    cta.id = geometry.cta_id(index, rank);
    cta.shared.resize(grid.program.dynamic_shared_address + geometry.dynamic_shared_bytes);
    if (grid.program.uses_reserved_shared)
      cta.shared.resize(round_up<std::size_t>(cta.shared.size(), 128) + kReservedSharedBytes);
    cta.live_warps = warps;
    live_warps_ += warps;
    for (u32 warp = 0; warp < warps; ++warp)
      order_.push_back(&warps_.emplace_back(*this, cta, warp));
  }
  if (grid.reverses_order) std::ranges::reverse(order_);
  if (grid.options.seed != 0) random_.emplace(grid.options.seed ^ index * 0x9e37'79b9'7f4a'7c15);
  if (grid.make_listener) listener_ = grid.make_listener(*this);
}

u64 Cluster::run_round_in_lockstep() {
  constexpr u64 kStride = 8;
  constexpr std::size_t kLatencyInRounds = 32;
  u64 steps = 0;
  for (Warp* warp : order_) steps += warp->run(is_interleaved() ? 1 : kStride);
  last_async_ids_.push_back(async_ids_);
  if (last_async_ids_.size() > kLatencyInRounds) {
    for (Warp& warp : warps_) warp.async.complete_through(last_async_ids_.front());
    last_async_ids_.pop_front();
  }
  return steps;
}

u64 Cluster::run_round() {
  if (grid_.in_lockstep || is_interleaved()) return run_round_in_lockstep();
  u64 steps = 0;
  if (!random_) {
    for (Warp* warp : order_) steps += warp->run(kQuantum);
    return steps;
  }
  std::mt19937_64& random = *random_;
  for (std::size_t i = 0; i < order_.size(); ++i) {
    std::swap(order_[i], order_[i + random() % (order_.size() - i)]);
    steps += order_[i]->run(u64{16} << random() % 9);
    while (random() % 2 == 0 && order_[i]->async.advance()) {
    }
  }
  return steps;
}

/// Advances asynchronous work when no warp can move. Bulk loads go first: warps mostly wait for
/// them, and a wgmma is cheaper to simulate once its whole warpgroup waits.
bool Cluster::advance_async() {
  bool any = false;
  for (Warp& warp : warps_) any |= warp.async.queue(AsyncUnit::signalling).advance_oldest();
  if (any) return true;
  for (Warp& warp : warps_) any |= warp.async.advance();
  return any;
}

void Cluster::finish() {
  for (Warp& warp : warps_) {
    while (warp.async.advance()) {
    }
  }
  if (listener_) listener_->on_finish();
}

/// Throws the deadlock if the cluster is proved to hang whatever other clusters do.
bool Cluster::is_stuck() {
  using enum HangDetector::Hang;
  const HangDetector::Hang hang = hangs_.after_round();
  if (hang == endless_loop) throw Fault{deadlock(*this, "deadlock/endless-loop")};
  if (hang == polls_cluster) throw Fault{explain_standstill(*this)};
  return hang == polls_global;
}

Cluster::Turn Cluster::take_turn() {
  const u64 first = steps_;
  bool worked = false;
  int patience = kPatience;
  has_changed_ = false;
  while (steps_ - first < kTurnSteps) {
    activity = {};
    const u64 steps = run_round();
    steps_ += steps;
    if (live_warps_ == 0) {
      finish();
      return Turn::finished;
    }
    const bool polled = activity.spun || activity.stalled;
    const bool advanced = (steps == 0 || (polled && !activity.worked)) && advance_async();
    if (steps == 0 && !advanced) throw Fault{explain_standstill(*this)};
    if (is_stuck()) return Turn::stuck;
    worked |= activity.worked;
    has_changed_ |= activity.changed;

    // The scheduler limits the wait of an idle cluster, which depends on the other clusters.
    // Interleaved steps have a limit of their own.
    if (!is_interleaved() && (worked || !activity.spun_on_global))
      spent_ += steps + (polled && !activity.changed ? kPollingRoundSteps : 0);
    if (spent_ > grid_.options.step_budget) throw Fault{deadlock(*this, "step-limit")};
    if (activity.spun_on_global && !advanced && --patience == 0)
      return worked ? Turn::waiting : Turn::idle;
    if (is_interleaved() && !activity.spun_on_global) return Turn::waiting;
  }
  return Turn::working;
}

void Cluster::retire(Warp& warp) {
  --live_warps_;
  if (--warp.cta().live_warps == 0) {
    warp.cta().tmem.retire(warp);
    warp.cta().products.finish();
  }
  warp.cta().registers.retire(warp);
  for (auto& [number, barrier] : warp.cta().barriers) barrier.on_warp_exit(false);
  barrier_.on_warp_exit(warp.barrier.cluster_phase == barrier_.phase);
}

void Cluster::rely_on(const ref::Variant& variant) {
  if (!contains(variants, variant)) variants.push_back(variant);
}

void Cluster::report(RuleId rule, std::string message, std::vector<Site> sites, std::string help) {
  Finding finding = make_finding(rule, std::move(message), std::move(sites), std::move(help));
  if (rule->stops_launch()) throw Fault{std::move(finding)};
  if (grid_.options.check) findings.add(std::move(finding));
}

}  // namespace tcsim::sim
