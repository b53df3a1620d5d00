#include "sim/check/access_order.h"

namespace tcsim::sim {
namespace {

/// The lanes of an entry whose bytes overlap a range of its page.
LaneMask lanes_at(const ShadowEntry& entry, u32 offset, u32 bytes) {
  LaneMask lanes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const u32 at = entry.offsets[lane];
    lanes |= at < offset + bytes && offset < at + entry.record.lane_bytes ? kLaneBits[lane] : 0;
  }
  return lanes;
}

LaneMask lanes_within(const ShadowEntry& entry, const PageMask& bytes) {
  LaneMask lanes = 0;
  for_lanes(entry.record.lanes, [&](int lane) {
    const u16 at = entry.offsets[lane];
    lanes |= at != ShadowEntry::kElsewhere && bytes.has_any(at, entry.record.lane_bytes)
                 ? lane_bit(lane)
                 : 0;
  });
  return lanes;
}

}  // namespace

void AccessOrder::on_tensor_map_acquire(const SyncEvent& event) {
  const Warp& warp = *event.actor.warp;
  MapFence& fence = map_fences_[{event.object, order_.index_of(warp)}];
  fence.epoch = order_.epoch_of(warp);
  order_.publish(event.actor, fence.known);
}

void AccessOrder::begin(const Actor& actor, const AccessRecord& record, u64 address) {
  warp_ = actor.warp;
  now_ = &record;
  address_ = address;
  clocks_ = &order_.clocks_of(*actor.warp);
  const bool in_global = is_global(address);
  view_ = in_global ? View::global : View::shared;
  proxy_view_ = record.proxy != Proxy::async ? view_
                : in_global                  ? View::async_global
                                             : View::async_shared;
  is_non_coherent_ = in_global && actor.instruction().memory.non_coherent;
  const auto group = std::ranges::find_if(
      clocks_->groups, [&](const LaneGroup& each) { return (each.lanes & record.lanes) != 0; });
  common_ = record.lane_bytes == 0 || (record.lanes & ~group->lanes) == 0 ? &group->clock.others
                                                                          : nullptr;
  if (record.proxy == Proxy::tmem && record.is_async) common_ = &clocks_->at_tcgen05_fence;
  if (is_non_coherent_ || record.proxy == Proxy::tensor_map) common_ = nullptr;
}

bool AccessOrder::are_morally_strong(const AccessRecord& a, const AccessRecord& b) const {
  if (!a.is_strong || !b.is_strong) return false;
  const u32 warps = order_.warps_per_cta();
  const Scope distance = a.cluster != b.cluster             ? Scope::gpu
                         : a.warp / warps != b.warp / warps ? Scope::cluster
                                                            : Scope::cta;
  return std::min(a.scope, b.scope) >= distance;
}

/// The lanes of `earlier` that happen before a clock. Paths through flags in global memory are
/// costly to rule out, so they are looked for only from the `wanted` lanes.
LaneMask AccessOrder::lanes_covered(const VectorClock& clock, const AccessRecord& earlier,
                                    LaneMask wanted, View view) const {
  const LaneMask lanes =
      earlier.cluster == now_->cluster ? clock.lanes_covered(earlier.epoch, view) : 0;
  if ((wanted & ~lanes) == 0) return lanes;
  return lanes | flags_.lanes_covered(clock, earlier.cluster, earlier.epoch, wanted & ~lanes, view);
}

void AccessOrder::add_knowledge(const LaneGroup& group, const AccessRecord& earlier,
                                LaneMask wanted, Knowledge& knowledge) const {
  const auto add = [&](View view) {
    return knowledge.lanes[static_cast<int>(view)] |=
           lanes_covered(group.clock.others, earlier, wanted, view);
  };
  const LaneMask ordered = add(view_);
  if (proxy_view_ != view_ && earlier.proxy == Proxy::generic) add(proxy_view_);
  wanted &= ~ordered;
  for (const View view : {View::executed, View::unscoped, View::in_practice}) {
    knowledge.lanes[static_cast<int>(view)] |= ordered;
    if ((earlier.lanes & ~ordered) != 0) add(view);
  }
}

void AccessOrder::add_own_knowledge(const LaneGroup& group, const AccessRecord& earlier,
                                    Knowledge& knowledge) const {
  if (earlier.cluster != now_->cluster || earlier.warp != now_->warp) return;
  const std::size_t component =
      std::ranges::find(clocks_->components, earlier.epoch.component) - clocks_->components.begin();
  for (std::size_t view = 0; view < kViews && component < kOwnComponents; ++view) {
    if (group.clock.own[component].values[view] < earlier.epoch.time) continue;
    knowledge.own.values[view] = ~u32{0};
    if (now_->lane_bytes == 0) knowledge.lanes[view] |= group.lanes & now_->lanes;
  }
}

bool AccessOrder::is_map_acquired(const AccessRecord& earlier) {
  for (auto entry = map_fences_.lower_bound({address_, 0});
       entry != map_fences_.end() && entry->first.first == address_; ++entry) {
    const MapFence& fence = entry->second;
    const bool is_in_cta = entry->first.second / order_.warps_per_cta() == warp_->cta().rank;
    if (is_in_cta && order_.knows(*warp_, fence.epoch) &&
        (lanes_covered(fence.known, earlier, earlier.lanes, View::tensor_map) & earlier.lanes) != 0)
      return true;
  }
  return false;
}

/// What order the current access lacks after `earlier`. `known` is a mask of the views in which
/// `earlier` happens before it.
OrderGap AccessOrder::gap_of(const AccessRecord& earlier, const Times& known) {
  const AccessRecord& now = *now_;
  const auto is_in = [&](View view) { return known[view] != 0; };
  const bool is_read = earlier.kind == AccessKind::read;
  const auto is_pipelined = [](const AccessRecord& each) {
    return each.is_async && each.unit == AsyncUnit::tensor_core;
  };
  if (is_pipelined(earlier) && is_pipelined(now) &&
      order_.knows(*warp_, issue_of(earlier.epoch), View::unscoped))
    return OrderGap::none;
  if (is_read && !earlier.is_async && now.proxy == Proxy::async && !is_global(address_) &&
      is_in(View::executed) &&
      earlier.epoch.time <=
          order_.clocks_of(warp_->cluster().warps()[earlier.warp]).reads_fenced_at)
    return OrderGap::none;
  // Once an asynchronous read is complete, nothing can change what it saw.
  if (!is_in(View::unscoped))
    return is_read && earlier.is_async && is_in(View::executed) ? OrderGap::none
                                                                : OrderGap::unordered;
  if (is_non_coherent_) return OrderGap::non_coherent_load;
  if (now.proxy == Proxy::tensor_map)
    return is_map_acquired(earlier) ? OrderGap::none : OrderGap::no_tensor_map_fence;
  if (now.proxy == Proxy::tmem) {
    const bool is_handed_over = now.is_async && earlier.warp != now.warp;
    return is_handed_over &&
                   !clocks_->at_tcgen05_fence.covers_any_lane(earlier.epoch, View::unscoped)
               ? OrderGap::no_tcgen05_fence
               : OrderGap::none;
  }
  if (now.proxy == Proxy::async && earlier.proxy == Proxy::generic && !is_in(proxy_view_))
    return OrderGap::no_proxy_fence;
  // Shipped pipelines pass stages between asynchronous units with arrivals of .cta scope.
  const bool is_pipeline =
      is_read ? earlier.is_async || now.is_async : earlier.proxy != Proxy::generic && now.is_async;
  if (is_in(view_) || is_pipeline) return OrderGap::none;
  if (is_in(View::in_practice)) return OrderGap::only_in_practice;
  return earlier.proxy == Proxy::generic || is_global(address_) ? OrderGap::narrow_scope
                                                                : OrderGap::none;
}

/// The gap that is left if the current access must follow all of `lanes` of `earlier`.
OrderGap AccessOrder::gap_after(const AccessRecord& earlier, LaneMask lanes,
                                const Knowledge& knowledge) {
  Times known;
  for (std::size_t view = 0; view < kViews; ++view)
    known.values[view] = (lanes & ~knowledge.lanes[view]) == 0 ? 1 : 0;
  return gap_of(earlier, known);
}

OrderGap AccessOrder::bound(const AccessRecord& earlier) {
  OrderGap worst = OrderGap::none;
  for (const LaneGroup& group : clocks_->groups) {
    if ((group.lanes & now_->lanes) == 0) continue;
    Knowledge knowledge;
    add_own_knowledge(group, earlier, knowledge);
    add_knowledge(group, earlier, 0, knowledge);
    worst = std::max(worst, gap_after(earlier, earlier.lanes, knowledge));
    if (worst == OrderGap::unordered) break;
  }
  return worst;
}

/// Compares `lanes` of the current access with the earlier lanes that overlap them.
void AccessOrder::compare_lanes(const ShadowEntry& earlier, LaneMask theirs, LaneMask lanes,
                                const Knowledge& knowledge, Conflict& conflict) {
  const AccessRecord& record = earlier.record;
  while (theirs != 0) {
    // If the earlier lanes act together or write one value, being ordered after one of them is
    // enough.
    const LaneMask alike =
        record.lane_bytes == 0
            ? theirs
            : theirs & lanes_at(earlier, earlier.offsets[std::countr_zero(theirs)], 1);
    const bool needs_all = record.lane_bytes != 0 && record.kind == AccessKind::read;
    theirs &= ~alike;
    Times known;
    for (std::size_t view = 0; view < kViews; ++view) {
      const LaneMask covered =
          alike & (knowledge.lanes[view] | (knowledge.own.values[view] & lanes));
      known.values[view] = (needs_all ? covered == alike : covered != 0) ? 1 : 0;
    }
    // One instruction made the read for all its lanes, and the current lane is one of them and has
    // gone past it.
    if (needs_all && (knowledge.own[View::executed] & lanes & alike) != 0 && !record.is_async)
      known.raise(Times::mask({View::executed, View::unscoped, View::in_practice}));
    const OrderGap gap = gap_of(record, known);
    if (gap == OrderGap::none || gap < conflict.gap) continue;
    if (gap > conflict.gap) conflict = {gap, 0, 0, known[View::executed] != 0};
    const LaneMask others = alike & ~(knowledge.own[View::executed] & lanes);
    conflict.earlier_lanes |= others != 0 ? others : alike;
    conflict.lanes |= lanes;
  }
}

AccessOrder::Conflict AccessOrder::compare(const ShadowEntry& earlier, const ShadowEntry& now) {
  const AccessRecord& record = earlier.record;
  const PageMask common = earlier.bytes & now.bytes;
  const LaneMask theirs = record.lane_bytes == 0 ? record.lanes : lanes_within(earlier, common);
  const LaneMask ours = now_->lane_bytes == 0 ? now_->lanes : lanes_within(now, common);
  Conflict conflict;
  Knowledge knowledge;
  for (const LaneGroup& group : clocks_->groups) {
    const LaneMask lanes = group.lanes & ours;
    if (lanes == 0) continue;
    if (now_->lane_bytes != 0) knowledge = {};
    add_own_knowledge(group, record, knowledge);
    const bool knows_own = knowledge.own[view_] != 0 && !is_non_coherent_;
    const auto met_by = [&](int lane) {
      const LaneMask met = record.lane_bytes == 0
                               ? theirs
                               : theirs & lanes_at(earlier, now.offsets[lane], now_->lane_bytes);
      return met == lane_bit(lane) && knows_own ? 0 : met;
    };
    const bool meets_all = now_->lane_bytes == 0 || (lanes == ours && !knows_own);
    LaneMask wanted = meets_all ? theirs : 0;
    if (!meets_all) for_lanes(lanes, [&](int lane) { wanted |= met_by(lane); });
    add_knowledge(group, record, wanted, knowledge);
    if (now_->lane_bytes == 0 || wanted == 0 ||
        gap_after(record, wanted, knowledge) == OrderGap::none)
      continue;
    for_lanes(lanes, [&](int lane) {
      compare_lanes(earlier, met_by(lane), lane_bit(lane), knowledge, conflict);
    });
  }
  if (now_->lane_bytes == 0) compare_lanes(earlier, theirs, ours, knowledge, conflict);
  return conflict;
}

}  // namespace tcsim::sim
