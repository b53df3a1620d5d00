#include "sim/check/vector_clock.h"

#include "sim/machine/register_file.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

[[gnu::always_inline]] inline void raise_each(Times* __restrict to, std::span<const Times> from,
                                              Times views) {
  for (const Times& times : from) (to++)->raise(times & views);
}

/// Calls `visit(lanes, times)` for each set of lanes whose times are equal.
template <class Visit>
[[gnu::always_inline]] inline void for_each_alike(const std::array<Times, kWarpSize>& by_lane,
                                                  Visit visit) {
  Lanes executed;
  for (int lane = 0; lane < kWarpSize; ++lane) executed[lane] = by_lane[lane][View::executed];
  for (LaneMask rest = kAllLanes; rest != 0;) {
    const Times& times = by_lane[std::countr_zero(rest)];
    LaneMask alike = 0;
    for (int lane = 0; lane < kWarpSize; ++lane)
      alike |= kLaneBits[lane] & rest & (executed[lane] == times[View::executed] ? ~0U : 0U);
    for (LaneMask others = alike & (alike - 1); others != 0; others &= others - 1) {
      const int lane = std::countr_zero(others);
      if (!times.covers(by_lane[lane]) || !by_lane[lane].covers(times)) alike &= ~lane_bit(lane);
    }
    visit(alike, times);
    rest &= ~alike;
  }
}

}  // namespace

std::span<const VectorClock::PartialEntry> VectorClock::entries_of(u32 component) const {
  return std::ranges::equal_range(partial_, component, {}, &PartialEntry::component);
}

LaneMask VectorClock::lanes_covered(Epoch epoch, View view) const {
  if ((*this)[epoch.component][view] >= epoch.time) return kAllLanes;
  LaneMask lanes = 0;
  for (const PartialEntry& entry : entries_of(epoch.component))
    lanes |= entry.times[view] >= epoch.time ? entry.lanes : 0;
  return lanes;
}

Times& VectorClock::times_of(u32 component) {
  if (component >= times_.size()) times_.resize(component + 1);
  return times_[component];
}

void VectorClock::raise(u32 component, const Times& times, LaneMask lanes) {
  if (lanes == kAllLanes) return times_of(component).raise(times);
  if (!(*this)[component].covers(times)) raise_lanes({{{component, lanes, times}}}, carried::kAll);
}

void VectorClock::raise_lanes(std::span<const PartialEntry> entries, const Times& views) {
  const u32 component = entries[0].component;
  const std::span<const PartialEntry> old = entries_of(component);
  const auto place = partial_.begin() + (old.data() - partial_.data());
  // Most often one elected lane of the warp is ahead of the rest.
  if (entries.size() == 1 && old.empty()) {
    partial_.insert(place, {component, entries[0].lanes, entries[0].times & views});
    return;
  }
  // Lanes that have drifted far apart seldom meet again, so their entries are not regrouped.
  constexpr std::size_t kMostRegrouped = 4;
  if (entries.size() == 1 && (old.size() == 1 || old.size() > kMostRegrouped)) {
    const auto same = std::ranges::find(old, entries[0].lanes, &PartialEntry::lanes);
    if (same != old.end()) return place[same - old.begin()].times.raise(entries[0].times & views);
  }

  vectorized([&]() TCSIM_INLINED {
    std::array<Times, kWarpSize> by_lane;
    by_lane.fill((*this)[component]);
    for (const PartialEntry& entry : old)
      for_lanes(entry.lanes, [&](int lane) TCSIM_INLINED { by_lane[lane].raise(entry.times); });
    for (const PartialEntry& entry : entries) {
      const Times times = entry.times & views;
      for_lanes(entry.lanes, [&](int lane) TCSIM_INLINED { by_lane[lane].raise(times); });
    }
    Times common = by_lane[0];
    for (const Times& times : by_lane) common.lower(times);
    if (common != Times{}) times_of(component) = common;

    thread_local std::vector<PartialEntry> fresh;
    fresh.clear();
    for_each_alike(by_lane, [&](LaneMask lanes, const Times& times) TCSIM_INLINED {
      if (!common.covers(times)) fresh.push_back({component, lanes, times});
    });
    if (fresh.size() == old.size()) {
      std::ranges::copy(fresh, place);
    } else {
      partial_.insert(partial_.erase(place, place + std::ssize(old)), fresh.begin(), fresh.end());
    }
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
    // Both lists are in order, and mostly have one entry for a component, for the same lanes.
    const std::span<const PartialEntry> all = other.partial_;
    for (std::size_t at = 0, first = 0; first < all.size(); ++first) {
      const PartialEntry& theirs = all[first];
      const Times times = theirs.times & views;
      if ((*this)[theirs.component].covers(times)) continue;
      while (at < partial_.size() && partial_[at].component < theirs.component) ++at;
      if (at < partial_.size() && partial_[at].component == theirs.component &&
          partial_[at].lanes == theirs.lanes &&
          (at + 1 == partial_.size() || partial_[at + 1].component != theirs.component)) {
        partial_[at].times.raise(times);
        continue;
      }
      std::size_t count = 1;
      while (first + count < all.size() && all[first + count].component == theirs.component)
        ++count;
      raise_lanes(all.subspan(first, count), views);
      first += count - 1;
    }
  });
}

void VectorClock::fence(const Times& views) {
  for (Times& times : times_) times.raise(views.at(times[View::unscoped]));
  for (PartialEntry& entry : partial_) entry.times.raise(views.at(entry.times[View::unscoped]));
}

}  // namespace tcsim::sim
