#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

constexpr u64 kQuantum = 4096;
constexpr u64 kTurnSteps = 1 << 18;
/// Rounds of polling global memory before the cluster makes way for another.
constexpr int kPatience = 4;
constexpr std::size_t kMostSites = 64;

}  // namespace

Cluster::Cluster(Grid& grid, u64 index) : grid_(grid), index_(index) {
  const Geometry& geometry = grid.geometry;
  const Dim3 place = unflatten(index, geometry.clusters());
  const auto warps = static_cast<u32>(ceil_div<u64>(volume(geometry.block), kWarpSize));
  for (u32 rank = 0; rank < volume(geometry.cluster); ++rank) {
    Cta& cta = ctas_.emplace_back();
    cta.rank = rank;
    cta.id = unflatten(rank, geometry.cluster);
    for (std::size_t axis = 0; axis < 3; ++axis)
      cta.id[axis] += place[axis] * geometry.cluster[axis];
    cta.shared.resize(grid.program.dynamic_shared_address + geometry.dynamic_shared_bytes);
    cta.live_warps = warps;
    live_warps_ += warps;
    for (u32 warp = 0; warp < warps; ++warp)
      order_.push_back(&warps_.emplace_back(*this, cta, warp));
  }
  if (grid.options.seed != 0) random_.emplace(grid.options.seed ^ index * 0x9e37'79b9'7f4a'7c15);
  if (grid.make_listener) listener_ = grid.make_listener(*this);
}

u64 Cluster::run_round() {
  u64 steps = 0;
  if (!random_) {
    for (Warp* warp : order_) steps += warp->run(kQuantum);
    return steps;
  }
  std::mt19937_64& random = *random_;
  for (std::size_t i = 0; i < order_.size(); ++i) {
    std::swap(order_[i], order_[i + random() % (order_.size() - i)]);
    steps += order_[i]->run(u64{16} << random() % 9);
    while (random() % 2 == 0 && order_[i]->advance_async()) {
    }
  }
  return steps;
}

bool Cluster::advance_async() {
  bool any = false;
  for (Warp& warp : warps_) any |= warp.advance_async();
  return any;
}

Cluster::Turn Cluster::take_turn() {
  const u64 first = steps_;
  bool worked = false;
  int patience = kPatience;
  while (steps_ - first < kTurnSteps) {
    activity = {};
    const u64 steps = run_round();
    steps_ += steps;
    if (live_warps_ == 0) {
      while (advance_async()) {
      }
      return Turn::finished;
    }
    if ((steps == 0 || (activity.spun && !activity.worked)) && advance_async()) continue;
    if (steps == 0) fail_stuck();
    worked |= activity.worked;
    if (activity.spun_on_global && !worked) idle_steps_ += steps;
    if (steps_ - idle_steps_ > grid_.options.step_budget) {
      throw Fault{deadlock(
          fmt::format("a cluster is still running after its budget of {} warp instructions",
                      grid_.options.step_budget),
          "if the kernel is long and not endless, raise the budget with --max-steps")};
    }
    if (activity.spun_on_global && --patience == 0) return worked ? Turn::waiting : Turn::idle;
  }
  return Turn::working;
}

void Cluster::retire(Warp& warp) {
  --live_warps_;
  --warp.cta().live_warps;
  for (auto& [number, barrier] : warp.cta().barriers) barrier.excuse(false);
  barrier_.excuse(warp.cluster_phase == barrier_.phase);
}

void Cluster::fail_stuck() const {
  for (const Warp& warp : warps_) {
    const std::vector<Path>& paths = warp.paths();
    const auto stuck = std::find_if(paths.begin(), paths.end(), [](const Path& path) {
      return path.state == Path::State::gathering;
    });
    if (stuck == paths.end()) continue;

    const Op* ops = grid_.program.ops.data();
    const Op& op = ops[stuck->pc];
    const LaneMask wanted =
        op.flow == Flow::aligned
            ? kAllLanes
            : warp[op.meeting->members][std::countr_zero(stuck->lanes)] & warp.live();
    const LaneMask missing = wanted & ~stuck->lanes;
    Finding finding{
        FindingKind::divergence,
        Severity::error,
        fmt::format("{} can never reach an instruction that {} must run together",
                    describe_lanes(missing),
                    wanted == warp.live() || wanted == kAllLanes ? "the whole warp"
                                                                 : describe_lanes(wanted)),
        "make the condition around it the same in all of those lanes",
        {site_of({&warp, &op, stuck->lanes}, "waiting here")}};
    if (const LaneMask gone = missing & ~warp.live(); gone != 0) {
      finding.message += fmt::format(": {} exited or never started", describe_lanes(gone));
    }
    for (const Path& path : paths) {
      if ((path.lanes & missing) == 0) continue;
      const u32 pc = path.state == Path::State::waiting ? path.pc - 1 : path.pc;
      finding.sites.push_back(site_of({&warp, &ops[pc], path.lanes}, "waiting here instead"));
    }
    throw Fault{std::move(finding)};
  }
  throw Fault{deadlock("every warp is waiting, and nothing can arrive",
                       "check that each barrier is reached by as many threads as it expects")};
}

Finding Cluster::deadlock(std::string message, std::string help) const {
  Finding finding{FindingKind::deadlock, Severity::error, std::move(message), std::move(help), {}};
  // Running lanes come first, because the others are usually waiting for them.
  for (const bool running : {true, false}) {
    for (const Warp& warp : warps_) {
      for (const Path& path : warp.paths()) {
        if ((path.state == Path::State::ready) != running || finding.sites.size() == kMostSites)
          continue;
        const bool waiting = path.state == Path::State::waiting;
        const Actor actor{&warp, &grid_.program.ops[waiting ? path.pc - 1 : path.pc], path.lanes};
        finding.sites.push_back(site_of(actor, running   ? "running"
                                               : waiting ? "waiting for " + path.awaited->describe()
                                                         : "waiting for the rest of the warp"));
      }
    }
  }
  return finding;
}

bool same_fault(const Finding& a, const Finding& b) {
  return a.kind == b.kind && a.sites.front().ptx_line == b.sites.front().ptx_line;
}

void Cluster::add_finding(Finding finding) {
  const auto repeats = [&](const Finding& known) { return same_fault(known, finding); };
  if (std::none_of(findings.begin(), findings.end(), repeats))
    findings.push_back(std::move(finding));
}

}  // namespace tcsim::sim
