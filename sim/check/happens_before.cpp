#include "sim/check/happens_before.h"

namespace tcsim::sim {
namespace {

using WarpClocks = HappensBefore::WarpClocks;

constexpr std::size_t distance_index(Scope scope) {
  return static_cast<std::size_t>(std::min(scope, Scope::gpu));
}

const Times& views_within(Scope scope, std::size_t distance) {
  return distance_index(scope) >= distance ? carried::kAll : carried::kUnscoped;
}

/// Returns all 32 lanes if `lanes` has every lane that exists, so that a partial warp stays one
/// group.
LaneMask widen(const WarpClocks& warp, LaneMask lanes) {
  return (warp.present & ~lanes) == 0 ? kAllLanes : lanes;
}

/// Calls `change` for each group of `lanes`, after splitting any group that has other lanes too.
template <class Change>
void change_groups(WarpClocks& warp, LaneMask lanes, Change change) {
  lanes = widen(warp, lanes);
  for (std::size_t i = 0, count = warp.groups.size(); i < count; ++i) {
    const LaneMask all = warp.groups[i].lanes;
    if ((all & lanes) == 0) continue;
    if ((all & ~lanes) != 0) {
      LaneGroup rest = warp.groups[i];
      rest.lanes &= ~lanes;
      warp.groups.push_back(std::move(rest));
      warp.groups[i].lanes &= lanes;
    }
    change(warp.groups[i]);
  }
}

void publish_own(WarpClocks& warp, const ThreadClock& clock, LaneMask lanes, VectorClock& to,
                 const Times& views) {
  warp.published = true;
  for (std::size_t component = 0; component < kOwnComponents; ++component) {
    if (clock.own[component][View::executed] != 0)
      to.raise(warp.components[component], clock.own[component] & views,
               lanes | ~warp.issuers[component]);
  }
}

void publish_clock(WarpClocks& warp, const ThreadClock& clock, LaneMask lanes, VectorClock& to,
                   const Times& views) {
  to.merge(clock.others, views);
  publish_own(warp, clock, lanes, to, views);
}

/// The clock that a fence releases. A fence that carries only some views adds them to the previous
/// fence's clock, `last`.
std::shared_ptr<const ThreadClock> snapshot(const ThreadClock& clock, const ThreadClock* last,
                                            const Times& views) {
  if (views == carried::kAll) return std::make_shared<ThreadClock>(clock);
  auto result =
      last != nullptr ? std::make_shared<ThreadClock>(*last) : std::make_shared<ThreadClock>();
  result->others.merge(clock.others, views);
  for (std::size_t component = 0; component < kOwnComponents; ++component)
    result->own[component].raise(clock.own[component] & views);
  return result;
}

void release_fence(WarpClocks& warp, LaneGroup& group, Scope scope, const Times& views) {
  warp.published = true;
  for (std::size_t distance = 0; distance <= distance_index(scope); ++distance) {
    auto& kept = group.at_fence[distance];
    kept = distance > 0 && views == carried::kAll ? group.at_fence[0]
                                                  : snapshot(group.clock, kept.get(), views);
  }
}

/// Merges groups after a warp barrier, where they can differ only in their fences and relaxed
/// reads.
void coalesce(std::vector<LaneGroup>& groups, LaneMask lanes) {
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    for (auto other = groups.begin(); other != group; ++other) {
      if (other->lanes != 0 && ((group->lanes | other->lanes) & ~lanes) == 0 &&
          other->at_fence == group->at_fence && other->observed == group->observed)
        other->lanes |= std::exchange(group->lanes, 0);
    }
  }
  std::erase_if(groups, [](const LaneGroup& group) { return group.lanes == 0; });
}

}  // namespace

HappensBefore::HappensBefore(const Cluster& cluster)
    : warps_per_cta_(cluster.warps().size() / cluster.ctas().size()),
      components_(cluster.warps().size()),
      warps_(components_),
      exits_(cluster.ctas().size()) {
  for (const Warp& warp : cluster.warps()) {
    WarpClocks& clocks = warps_[index_of(warp)];
    clocks.present = warp.live();
    clocks.components[0] = index_of(warp);
  }
}

/// Brings a warp's clocks up to its current instruction. Its time advances only if the old time has
/// been published, so that most instructions change nothing.
void HappensBefore::advance(const Warp& warp, WarpClocks& clocks) {
  if (clocks.groups.empty()) {
    clocks.groups.emplace_back().clock[OwnComponent::program] = carried::kUnfenced.at(clocks.time);
  } else if (warp.converged_at() > clocks.step) {
    join(clocks, kAllLanes, carried::kInPractice);
  }
  clocks.step = warp.steps();
  if (!std::exchange(clocks.published, false)) return;
  const Times now = carried::kUnfenced.at(++clocks.time);
  for (LaneGroup& group : clocks.groups) group.clock[OwnComponent::program].raise(now);
}

void HappensBefore::join(WarpClocks& clocks, LaneMask lanes, const Times& views) {
  lanes = widen(clocks, lanes);
  const bool is_barrier = views == carried::kAll;
  const bool is_whole = lanes == kAllLanes;
  const bool is_one_group = is_whole && clocks.groups.size() == 1;
  joined_.clear();
  change_groups(clocks, lanes, [&](LaneGroup& group) {
    if (is_one_group) {
      publish_own(clocks, group.clock, kAllLanes, group.clock.others, views);
    } else {
      publish_clock(clocks, group.clock, group.lanes, joined_, views);
    }
    if (!is_whole) return;
    if (const auto& fenced = group.at_fence.back())
      publish_clock(clocks, *fenced, group.lanes, clocks.fenced, carried::kInPractice);
    for (const VectorClock& observed : group.observed) {
      if (!observed.is_empty()) clocks.observed.merge(observed, carried::kInPractice);
    }
  });
  change_groups(clocks, lanes, [&](LaneGroup& group) {
    if (!is_one_group) group.clock.others.merge(joined_);
    if (is_barrier) group.clock.own = {carried::kUnfenced.at(clocks.time)};
  });
  if (is_barrier && !is_one_group) coalesce(clocks.groups, lanes);
}

bool HappensBefore::knows(const WarpClocks& clocks, Epoch epoch, View view) {
  const std::size_t component =
      std::ranges::find(clocks.components, epoch.component) - clocks.components.begin();
  return std::ranges::any_of(clocks.groups, [&](const LaneGroup& group) {
    return (component < kOwnComponents && group.clock.own[component][view] >= epoch.time) ||
           group.clock.others.covers_any_lane(epoch, view);
  });
}

bool HappensBefore::each_knows(const Actor& actor, Epoch epoch, LaneMask lanes, View view) {
  const LaneMask others =
      epoch.component == index_of(*actor.warp) ? actor.lanes & ~lanes : actor.lanes;
  return std::ranges::all_of(clocks_of(*actor.warp).groups, [&](const LaneGroup& group) {
    return (group.lanes & others) == 0 ||
           (group.clock.others.lanes_covered(epoch, view) & lanes) != 0;
  });
}

void HappensBefore::publish(const Actor& actor, VectorClock& to, const Times& views) {
  WarpClocks& clocks = clocks_of(*actor.warp);
  for (const LaneGroup& group : clocks.groups) {
    if (const LaneMask lanes = group.lanes & widen(clocks, actor.lanes); lanes != 0)
      publish_clock(clocks, group.clock, lanes, to, views);
  }
}

void HappensBefore::release(const Actor& actor, Ordering order, Scope distance, VectorClock& to) {
  const Times& views = views_within(actor.instruction().memory.scope, distance_index(distance));
  if (ir::releases(order)) return publish(actor, to, views);
  publish(actor, to, carried::kRelaxed);
  WarpClocks& clocks = clocks_of(*actor.warp);
  to.merge(clocks.fenced, views);
  for (const LaneGroup& group : clocks.groups) {
    const LaneMask lanes = group.lanes & widen(clocks, actor.lanes);
    if (lanes == 0 || !group.at_fence[0]) continue;
    const auto& reaching = group.at_fence[distance_index(distance)];
    if (reaching) publish_clock(clocks, *reaching, lanes, to, views);
    if (reaching != group.at_fence[0])
      publish_clock(clocks, *group.at_fence[0], lanes, to, carried::kUnscoped);
  }
}

void HappensBefore::acquire(const Actor& actor, Ordering order, Scope distance,
                            const VectorClock& from) {
  if (from.is_empty()) return;
  const ir::MemoryEffect& effect = actor.instruction().memory;
  const Times& views = views_within(effect.scope, distance_index(distance));
  WarpClocks& clocks = clocks_of(*actor.warp);
  change_groups(clocks, actor.lanes, [&](LaneGroup& group) {
    if (ir::acquires(order)) return group.clock.others.merge(from, views);
    group.clock.others.merge(from, carried::kRelaxed);
    group.observed[distance_index(distance)].merge(from, views);
  });
  if (effect.compares && !ir::acquires(order))
    clocks.compared.merge(from, views & carried::kInPractice);
}

void HappensBefore::learn(const Warp& warp, LaneMask lanes, Epoch epoch, const Times& views) {
  change_groups(clocks_of(warp), lanes,
                [&](LaneGroup& group) { group.clock.others.raise(epoch, views); });
}

u32 HappensBefore::use_own_component(const Warp& warp, LaneMask lanes, OwnComponent component) {
  WarpClocks& clocks = clocks_of(warp);
  const auto index = static_cast<std::size_t>(component);
  if (clocks.issuers[index] == 0) clocks.components[index] = new_components();
  clocks.issuers[index] |= lanes;
  return clocks.components[index];
}

void HappensBefore::complete_own_component(const Warp& warp, LaneMask lanes, OwnComponent component,
                                           u32 time) {
  WarpClocks& clocks = clocks_of(warp);
  if ((clocks.issuers[static_cast<std::size_t>(component)] & lanes) == 0) return;
  change_groups(clocks, lanes, [&](LaneGroup& group) {
    group.clock[component].raise(carried::kUnfenced.at(time));
  });
}

void HappensBefore::arrive(const Warp& warp, BarrierClocks& barrier) {
  WarpClocks& clocks = clocks_of(warp);
  join(clocks, kAllLanes, carried::kAll);
  barrier.clock.merge(clocks.groups[0].clock.others);
  if (!clocks.compared.is_empty()) barrier.clock.merge(clocks.compared);
  if (!clocks.fenced.is_empty()) barrier.fenced.merge(clocks.fenced);
  if (!clocks.observed.is_empty()) barrier.observed.merge(clocks.observed);
}

void HappensBefore::pass(const Warp& warp, const BarrierClocks& barrier) {
  WarpClocks& clocks = clocks_of(warp);
  for (LaneGroup& group : clocks.groups) group.clock.others.merge(barrier.clock);
  if (!barrier.fenced.is_empty()) clocks.fenced.merge(barrier.fenced);
  if (!barrier.observed.is_empty()) clocks.observed.merge(barrier.observed);
}

void HappensBefore::fence(const Actor& actor) {
  const ir::MemoryEffect& effect = actor.instruction().memory;
  const Times& views = effect.space == Space::generic ? carried::kAll : carried::kSharedOnly;
  WarpClocks& clocks = clocks_of(*actor.warp);
  change_groups(clocks, actor.lanes, [&](LaneGroup& group) {
    if (ir::acquires(effect.order)) {
      for (std::size_t distance = 0; distance < kDistances; ++distance) {
        const Times acquired = views & views_within(effect.scope, distance);
        group.clock.others.merge(group.observed[distance], acquired);
        if (acquired == carried::kAll) group.observed[distance].clear();
      }
      if (effect.scope >= Scope::gpu) group.clock.others.merge(clocks.observed);
    }
    if (ir::releases(effect.order)) release_fence(clocks, group, effect.scope, views);
  });
}

void HappensBefore::proxy_fence(const Actor& actor) {
  const ir::MemoryEffect& effect = actor.instruction().memory;
  if (effect.proxy == Proxy::alias ||
      (effect.proxy == Proxy::tensor_map && effect.order == Ordering::acquire))
    return;
  if (effect.covers_only_reads) {
    WarpClocks& clocks = clocks_of(*actor.warp);
    clocks.reads_fenced_at = clocks.time;
    clocks.published = true;
    return;
  }
  const Times views = effect.proxy == Proxy::tensor_map ? Times::mask({View::tensor_map})
                      : effect.space == Space::generic
                          ? Times::mask({View::async_shared, View::async_global})
                      : effect.space == Space::global ? Times::mask({View::async_global})
                                                      : Times::mask({View::async_shared});
  // The forms with .sync_restrict order shared memory between threads, too.
  const bool has_order = effect.proxy == Proxy::async && effect.order != Ordering::acquire_release;
  if (has_order && effect.order == Ordering::acquire) fence(actor);
  WarpClocks& clocks = clocks_of(*actor.warp);
  clocks.published = true;
  change_groups(clocks, actor.lanes, [&](LaneGroup& group) {
    group.clock.others.fence(views);
    for (Times& times : group.clock.own) times.raise(views.at(times[View::unscoped]));
  });
  if (has_order && effect.order == Ordering::release) fence(actor);
}

void HappensBefore::on_sync(const SyncEvent& event) {
  const Actor& actor = event.actor;
  const Warp& warp = *actor.warp;
  switch (event.kind) {
    case SyncKind::warp_barrier:
      return join(clocks_of(warp), actor.lanes == warp.live() ? kAllLanes : actor.lanes,
                  carried::kAll);
    case SyncKind::convergence:
      return join(clocks_of(warp), actor.lanes, carried::kInPractice);
    case SyncKind::fence:
      if (actor.instruction().operation != Operation::mbarrier_init_fence) fence(actor);
      return;
    case SyncKind::proxy_fence:
      return proxy_fence(actor);
    case SyncKind::tensor_fence_before:
      // This fence is all that the ISA asks for before a relaxed arrival that hands TMEM over.
      return change_groups(clocks_of(warp), actor.lanes, [&](LaneGroup& group) {
        release_fence(clocks_of(warp), group, Scope::cta, carried::kUnscoped);
      });
    case SyncKind::tensor_fence_after:
      return publish(actor, clocks_of(warp).at_tcgen05_fence);
    case SyncKind::exit:
      return publish({&warp, actor.op, kAllLanes}, exits_[warp.cta().rank]);
    default:
      return;
  }
}

}  // namespace tcsim::sim
