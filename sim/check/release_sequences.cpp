#include "sim/check/release_sequences.h"

#include <map>

namespace tcsim::sim {
namespace {

constexpr std::size_t kMostSequences = 1 << 18;
constexpr std::size_t kMostHistory = 128;

template <class Knowledge>
Knowledge& extend(ReleaseSequence::History<Knowledge>& history, u32 length) {
  auto& latest = history.latest;
  if (latest.size() == kMostHistory) {
    latest.erase(latest.begin(), latest.begin() + kMostHistory / 2);
    history.is_cut = true;
  }
  Knowledge known = latest.empty() ? Knowledge{} : latest.back().second;
  return latest.emplace_back(length, std::move(known)).second;
}

/// What the first `length` releases hold. If that entry was dropped, returns the oldest that is
/// kept, which holds more.
template <class Knowledge>
const Knowledge* known_at(const ReleaseSequence::History<Knowledge>& history, u32 length) {
  for (auto entry = history.latest.rbegin(); entry != history.latest.rend(); ++entry) {
    if (entry->first <= length) return &entry->second;
  }
  return history.is_cut ? &history.latest.front().second : nullptr;
}

/// A breadth-first search from a clock through the release sequences that it has acquired.
struct Search {
  struct Visit {
    const ReleaseSequence* sequence;
    u32 length;
    View view;
  };

  /// A proxy fence may be on either side of a flag.
  void follow(const ReleaseSequence* sequence, const Times& times, View view) {
    if (!needs_proxy_fence(view)) return add({sequence, times[view], view});
    add({sequence, times[view], View::unscoped});
    add({sequence, times[View::unscoped], view});
  }
  void add(const Visit& visit) {
    u32& longest = seen[{visit.sequence, visit.view}];
    if (visit.length > longest) queue.push_back(visit);
    longest = std::max(longest, visit.length);
  }

  std::deque<Visit> queue;
  std::map<std::pair<const ReleaseSequence*, View>, u32> seen;
};

}  // namespace

ReleaseSequence* ReleaseSequences::find(u64 flag) const {
  const auto found = flags_.find(flag);
  return found == flags_.end() ? nullptr : found->second;
}

ReleaseSequence* ReleaseSequences::start(u64 flag) {
  has_overflowed |= sequences_.size() == kMostSequences;
  return has_overflowed ? nullptr : flags_[flag] = &sequences_.emplace_back();
}

void ReleaseSequences::append(ReleaseSequence& sequence, u32 cluster, const VectorClock& clock,
                              const ImportedSequences& imports) {
  extend(sequence.clusters[cluster], ++sequence.length).merge(clock);
  for (const auto& [other, component] : imports) {
    if (other == &sequence || clock[component] == Times{}) continue;
    auto link = std::ranges::find_if(
        sequence.sequences, [other = other](const auto& entry) { return entry.first == other; });
    if (link == sequence.sequences.end()) link = sequence.sequences.insert(link, {other, {}});
    const auto& latest = link->second.latest;
    if (latest.empty() || !latest.back().second.covers(clock[component]))
      extend(link->second, sequence.length).raise(clock[component]);
  }
}

LaneMask ReleaseSequences::lanes_covered(const VectorClock& clock, const ImportedSequences& imports,
                                         u32 cluster, Epoch epoch, LaneMask lanes, View view) {
  if (has_overflowed) return kAllLanes;
  Search search;
  for (const auto& [sequence, component] : imports) search.follow(sequence, clock[component], view);
  LaneMask covered = 0;
  for (; !search.queue.empty(); search.queue.pop_front()) {
    const auto [sequence, length, needed] = search.queue.front();
    if (const auto found = sequence->clusters.find(cluster); found != sequence->clusters.end()) {
      if (const VectorClock* released = known_at(found->second, length))
        covered |= released->lanes_covered(epoch, needed);
      if ((lanes & ~covered) == 0) break;
    }
    for (const auto& [other, history] : sequence->sequences) {
      if (const Times* times = known_at(history, length)) search.follow(other, *times, needed);
    }
  }
  return covered;
}

}  // namespace tcsim::sim
