#include "sim/check/async_order.h"

namespace tcsim::sim {
namespace {

/// How many commit groups are kept. A wait that leaves out more is taken to cover only the groups
/// that were dropped.
constexpr std::size_t kMostGroups = 256;

/// Whether each lane waits for its own operations of the unit, and not the warp for all of them.
constexpr bool is_awaited_by_lane(AsyncUnit unit) {
  return one_of(unit, {AsyncUnit::copy, AsyncUnit::bulk_group, AsyncUnit::signalling});
}

}  // namespace

AsyncOrder::WarpUnits& AsyncOrder::units_of(u32 warp) {
  if (warp >= warps_.size()) warps_.resize(warp + 1);
  return warps_[warp];
}

AsyncOrder::Unit& AsyncOrder::unit_of(u32 warp, AsyncUnit which) {
  const auto [entry, added] = units_of(warp).units.try_emplace(which);
  if (added && !is_awaited_by_lane(which))
    entry->second.component = order_.new_components(which == AsyncUnit::tensor_core ? 2 : 1);
  return entry->second;
}

void AsyncOrder::on_async(const AsyncEvent& event) {
  const Actor& actor = event.actor;
  if (event.stage == AsyncStage::completed && !signals_.empty()) signals_.erase(actor.async_id);
  if (event.stage != AsyncStage::issued) return;
  if (actor.unit == AsyncUnit::signalling)
    return order_.publish(actor, signals_[actor.async_id].issuer);
  Unit& unit = unit_of(order_.index_of(*actor.warp), actor.unit);
  ++unit.issued;
  if (actor.unit != AsyncUnit::tensor_core) return;
  if (unit.issued == 1)
    unit.reads_of_a =
        actor.warp->program().arch == Arch::sm_107a ? order_.new_components() : unit.component;
  order_.learn(*actor.warp, kAllLanes, issue_of({unit.component, unit.issued}));
}

Epoch AsyncOrder::begin_read_of_a(const Actor& actor) {
  const Unit& unit = unit_of(order_.index_of(*actor.warp), actor.unit);
  return {unit.reads_of_a, unit.issued};
}

Epoch AsyncOrder::delivery_of(const Actor& actor, u64 mbarrier) {
  const auto [entry, added] =
      units_of(order_.index_of(*actor.warp)).signalled.try_emplace(mbarrier);
  if (added) entry->second = order_.new_components(2);
  return {entry->second, static_cast<u32>(actor.async_id)};
}

Epoch AsyncOrder::begin_access(const Actor& actor, AccessKind kind, Proxy proxy, u64 mbarrier) {
  const u32 warp = order_.index_of(*actor.warp);
  const auto on_own_component = [&](OwnComponent component, u32 time) {
    return Epoch{order_.use_own_component(*actor.warp, actor.lanes, component), time};
  };
  if (actor.unit == AsyncUnit::signalling) {
    Epoch epoch = delivery_of(actor, mbarrier);
    if (kind != AccessKind::read) return epoch;
    ++epoch.component;
    if (proxy == Proxy::tensor_map)
      epoch = on_own_component(OwnComponent::map_reads, ++units_of(warp).map_reads);
    signals_.at(actor.async_id).completed.raise(epoch);
    return epoch;
  }
  if (proxy == Proxy::tensor_map)
    return on_own_component(OwnComponent::map_reads, ++units_of(warp).map_reads);
  const Unit& unit = unit_of(warp, actor.unit);
  if (!is_awaited_by_lane(actor.unit)) return {unit.component, unit.issued};
  return on_own_component(actor.unit == AsyncUnit::copy ? OwnComponent::copies
                          : kind == AccessKind::read    ? OwnComponent::bulk_reads
                                                        : OwnComponent::bulk_writes,
                          unit.issued);
}

void AsyncOrder::will_signal(const Actor& actor) {
  Signal& signal = signals_[actor.async_id];
  order_.publish(actor, signal.issuer);
  signal.epoch = begin_access(actor, AccessKind::write, Proxy::generic);
  if (actor.unit == AsyncUnit::copy) {
    const LaneMask issuers =
        order_.clocks_of(*actor.warp).issuers[static_cast<int>(OwnComponent::copies)];
    // Each lane's arrival is an operation of its own, so the time is that of the last copy.
    Unit& unit = unit_of(order_.index_of(*actor.warp), actor.unit);
    signal.epoch.time = --unit.issued;
    return signal.completed.raise(signal.epoch.component, carried::kUnfenced.at(unit.issued),
                                  actor.lanes | ~issuers);
  }
  // The tensor core works in order, so a commit also stands for what other warps issued before it.
  for (const WarpUnits& other : warps_) {
    const auto pipeline = other.units.find(AsyncUnit::tensor_core);
    if (pipeline == other.units.end()) continue;
    const Unit& unit = pipeline->second;
    const u32 issued = signal.issuer[issue_of({unit.component}).component][View::unscoped];
    signal.completed.raise({unit.reads_of_a, issued});
    if (!actor.instruction().memory.covers_only_reads)
      signal.completed.raise({unit.component, issued});
  }
}

void AsyncOrder::commit(const SyncEvent& event) {
  const Warp& warp = *event.actor.warp;
  const u32 index = order_.index_of(warp);
  const auto which = static_cast<AsyncUnit>(event.object);
  Unit& unit = unit_of(index, which);
  ++unit.commits;
  if (unit.groups.size() == kMostGroups) unit.groups.pop_front();
  HappensBefore::WarpClocks& clocks = order_.clocks_of(warp);
  unit.groups.push_back(
      {event.actor.op, event.actor.lanes, unit.issued, units_of(index).map_reads, clocks.time});
  clocks.published |= which == AsyncUnit::product;
}

void AsyncOrder::complete_group(const Warp& warp, LaneMask lanes, const SyncEvent& event,
                                const Group& group) {
  const auto which = static_cast<AsyncUnit>(event.object);
  if (which == AsyncUnit::copy)
    return order_.complete_own_component(warp, lanes, OwnComponent::copies, group.last);
  if (which != AsyncUnit::bulk_group) {
    const Epoch epoch{unit_of(order_.index_of(warp), which).component, group.last};
    // The access to TMEM is over, so even a relaxed arrival hands it on, as in cuDNN's kernels.
    order_.clocks_of(warp).fenced.raise(epoch);
    return order_.learn(warp, kAllLanes, epoch);
  }
  order_.complete_own_component(warp, lanes, OwnComponent::map_reads, group.last_map_read);
  order_.complete_own_component(warp, lanes, OwnComponent::bulk_reads, group.last);
  if (static_cast<AsyncStage>(event.phase) == AsyncStage::completed)
    order_.complete_own_component(warp, lanes, OwnComponent::bulk_writes, group.last);
}

void AsyncOrder::wait(const SyncEvent& event) {
  const Warp& warp = *event.actor.warp;
  const Unit& unit = unit_of(order_.index_of(warp), static_cast<AsyncUnit>(event.object));
  LaneMask waiting = event.actor.lanes;
  std::array<u32, kWarpSize> newer{};  // Each lane counts its own groups.
  for (auto group = unit.groups.rbegin(); group != unit.groups.rend() && waiting != 0; ++group) {
    LaneMask due = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      due |= newer[lane] == event.count ? kLaneBits[lane] : 0;
      newer[lane] += (group->lanes & kLaneBits[lane]) != 0 ? 1 : 0;
    }
    due &= waiting & group->lanes;
    if (due != 0) complete_group(warp, due, event, *group);
    waiting &= ~due;
  }
  if (waiting != 0 && unit.commits > kMostGroups)
    complete_group(warp, waiting, event, unit.groups[0]);
}

/// A wgmma completes for its four warps at once.
void AsyncOrder::wait_for_warpgroup(const SyncEvent& event) {
  const Warp& warp = *event.actor.warp;
  const u32 index = order_.index_of(warp);
  const u64 commits = unit_of(index, AsyncUnit::product).commits;
  if (commits <= event.count) return;
  const u32 first = index - warp.index() % 4;
  const u32 end = std::min(first + 4, index - warp.index() + order_.warps_per_cta());
  for (u32 other = first; other < end; ++other) {
    const Unit& unit = unit_of(other, AsyncUnit::product);
    const u64 newer = unit.commits - (commits - event.count);
    const Group& group =
        unit.groups[newer < unit.groups.size() ? unit.groups.size() - 1 - newer : 0];
    order_.learn(warp, kAllLanes, {unit.component, group.last});
    order_.learn(warp, kAllLanes, {other, group.committed_at},
                 carried::kUnfenced & carried::kInPractice);
  }
}

u64 AsyncOrder::mbarrier_of(u32 warp, Epoch epoch) const {
  for (const auto& [address, component] : warps_.at(warp).signalled) {
    if (component == epoch.component) return address;
  }
  return 0;
}

const Op* AsyncOrder::commit_of(u32 warp, AsyncUnit unit, u32 time) const {
  if (warp >= warps_.size() || !warps_[warp].units.contains(unit)) return nullptr;
  for (const Group& group : warps_[warp].units.at(unit).groups) {
    if (group.last >= time) return group.commit;
  }
  return nullptr;
}

void AsyncOrder::on_sync(const SyncEvent& event) {
  if (event.kind == SyncKind::commit_group) return commit(event);
  if (event.kind == SyncKind::will_signal) return will_signal(event.actor);
  static_cast<AsyncUnit>(event.object) == AsyncUnit::product ? wait_for_warpgroup(event)
                                                             : wait(event);
}

}  // namespace tcsim::sim
