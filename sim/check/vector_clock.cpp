#include "sim/check/vector_clock.h"

#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

[[gnu::always_inline]] inline void raise_each(Times* __restrict to, std::span<const Times> from,
                                              Times views) {
  for (const Times& times : from) (to++)->raise(times & views);
}

}  // namespace

std::ptrdiff_t VectorClock::first_entry_of(u32 component) const {
  return std::ranges::lower_bound(partial_, component, {}, &PartialEntry::component) -
         partial_.begin();
}

LaneMask VectorClock::lanes_covered(Epoch epoch, View view) const {
  if ((*this)[epoch.component][view] >= epoch.time) return kAllLanes;
  LaneMask lanes = 0;
  for (auto entry = partial_.begin() + first_entry_of(epoch.component);
       entry != partial_.end() && entry->component == epoch.component; ++entry)
    lanes |= entry->times[view] >= epoch.time ? entry->lanes : 0;
  return lanes;
}

Times& VectorClock::times_of(u32 component) {
  if (component >= times_.size()) times_.resize(component + 1);
  return times_[component];
}

inline void VectorClock::regroup(Entries::iterator first, Entries::iterator end) {
  const u32 component = first->component;
  LaneMask listed = 0;
  Times common = first->times;
  for (const PartialEntry& entry : std::span(first, end)) {
    listed |= entry.lanes;
    common.lower(entry.times);
  }
  if (listed == kAllLanes) times_of(component).raise(common);
  const Times whole = (*this)[component];
  // Lanes that have drifted far apart seldom meet again, so only a few entries are compared.
  constexpr std::ptrdiff_t kMostCompared = 4;
  auto kept = first;
  for (PartialEntry entry : std::span(first, end)) {
    if (whole.covers(entry.times)) continue;
    entry.times.raise(whole);
    const auto last = first + std::min(kept - first, kMostCompared);
    auto same = first;
    while (same != last && !(entry.times.covers(same->times) && same->times.covers(entry.times)))
      ++same;
    if (same != last) {
      same->lanes |= entry.lanes;
    } else {
      *kept++ = entry;
    }
  }
  partial_.erase(kept, end);
}

inline void VectorClock::raise_lanes(std::ptrdiff_t first, std::span<const PartialEntry> entries,
                                     const Times& views) {
  const u32 component = entries[0].component;
  std::ptrdiff_t end = first;
  while (end < std::ssize(partial_) && partial_[end].component == component) ++end;
  for (const PartialEntry& entry : entries) {
    const Times times = entry.times & views;
    LaneMask unlisted = entry.lanes;
    for (std::ptrdiff_t i = first; i < end && unlisted != 0; ++i) {
      const LaneMask both = partial_[i].lanes & unlisted;
      unlisted &= ~both;
      if (both == 0 || partial_[i].times.covers(times)) continue;
      const PartialEntry others{component, partial_[i].lanes & ~both, partial_[i].times};
      if (others.lanes != 0) partial_.insert(partial_.begin() + end++, others);
      partial_[i].lanes = both;
      partial_[i].times.raise(times);
    }
    if (unlisted != 0) partial_.insert(partial_.begin() + end++, {component, unlisted, times});
  }
  if (end - first > 1) regroup(partial_.begin() + first, partial_.begin() + end);
}

void VectorClock::raise(u32 component, const Times& times, LaneMask lanes) {
  if (lanes == kAllLanes) return times_of(component).raise(times);
  if ((*this)[component].covers(times)) return;
  vectorized([&]() TCSIM_INLINED {
    raise_lanes(first_entry_of(component), {{{component, lanes, times}}}, carried::kAll);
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
      raise_lanes(static_cast<std::ptrdiff_t>(at), all.subspan(first, count), views);
      first += count - 1;
    }
  });
}

void VectorClock::fence(const Times& views) {
  for (Times& times : times_) times.raise(views.at(times[View::unscoped]));
  for (PartialEntry& entry : partial_) entry.times.raise(views.at(entry.times[View::unscoped]));
}

}  // namespace tcsim::sim
