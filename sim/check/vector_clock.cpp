#include "sim/check/vector_clock.h"

#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

[[gnu::always_inline]] inline void raise_each(Times* __restrict to, std::span<const Times> from,
                                              Times views) {
  for (const Times& times : from) (to++)->raise(times & views);
}

}  // namespace

LaneMask VectorClock::lanes_covered(Epoch epoch, View view) const {
  if ((*this)[epoch.component][view] >= epoch.time) return kAllLanes;
  LaneMask lanes = 0;
  for (const PartialEntry& entry : partial_) {
    if (entry.component == epoch.component && entry.times[view] >= epoch.time) lanes |= entry.lanes;
  }
  return lanes;
}

Times& VectorClock::times_of(u32 component) {
  if (component >= times_.size()) times_.resize(component + 1);
  return times_[component];
}

void VectorClock::raise(u32 component, const Times& times, LaneMask lanes) {
  if (lanes == kAllLanes) return times_of(component).raise(times);
  if (!(*this)[component].covers(times)) raise_lanes({component, lanes, times});
}

void VectorClock::raise_lanes(const PartialEntry& entry) {
  const auto first =
      std::ranges::lower_bound(partial_, entry.component, {}, &PartialEntry::component);
  auto end = first;
  LaneMask all_lanes = entry.lanes;
  auto match = partial_.end();
  for (; end != partial_.end() && end->component == entry.component; ++end) {
    if ((entry.lanes & ~end->lanes) == 0 && end->times.covers(entry.times)) return;
    if (end->lanes == entry.lanes || end->times == entry.times) match = end;
    all_lanes |= end->lanes;
  }
  if (match == partial_.end()) {
    partial_.insert(end, entry);
  } else {
    match->lanes |= entry.lanes;
    match->times.raise(entry.times);
  }
  if (all_lanes != kAllLanes) return;
  // Between them, the entries may now cover the whole warp.
  for (std::size_t i = 0; i < kViews; ++i) {
    const auto view = static_cast<View>(i);
    const Epoch epoch{entry.component, entry.times[view]};
    if (lanes_covered(epoch, view) == kAllLanes) raise(epoch, Times::mask({view}));
  }
  std::erase_if(partial_, [&](const PartialEntry& each) {
    return each.component == entry.component && (*this)[each.component].covers(each.times);
  });
}

void VectorClock::merge(const VectorClock& other, const Times& views) {
  vectorized([&]() TCSIM_INLINED {
    if (other.times_.size() > times_.size()) times_.resize(other.times_.size());
    raise_each(times_.data(), other.times_, views);
    std::size_t kept = 0;
    for (const PartialEntry& entry : partial_) {
      if (!(*this)[entry.component].covers(entry.times)) partial_[kept++] = entry;
    }
    partial_.resize(kept);
    // Both lists are in order, and mostly have entries for the same lanes.
    std::size_t at = 0;
    for (const PartialEntry& theirs : other.partial_) {
      const Times times = theirs.times & views;
      if ((*this)[theirs.component].covers(times)) continue;
      while (at < partial_.size() && partial_[at].component < theirs.component) ++at;
      const auto has_component = [&](std::size_t i) {
        return i < partial_.size() && partial_[i].component == theirs.component;
      };
      if (has_component(at) && !has_component(at + 1) && partial_[at].lanes == theirs.lanes) {
        partial_[at].times.raise(times);
      } else {
        raise_lanes({theirs.component, theirs.lanes, times});
      }
    }
  });
}

void VectorClock::fence(const Times& views) {
  for (Times& times : times_) times.raise(views.at(times[View::unscoped]));
  for (PartialEntry& entry : partial_) entry.times.raise(views.at(entry.times[View::unscoped]));
}

}  // namespace tcsim::sim
