#include "sim/check/release_sequences.h"

#include <map>
#include <set>

namespace tcsim::sim {
namespace {

using Release = ReleaseLog::Release;

/// Calls `visit(before, after)` with the views in which the two sides of a flag must be ordered,
/// for the whole to be ordered in `view`. A proxy fence may be on either side.
template <class Visit>
void for_each_split(View view, Visit visit) {
  if (!needs_proxy_fence(view)) return visit(view, view);
  visit(view, View::unscoped);
  visit(View::unscoped, view);
}

/// A search forwards from releases, through the clusters that acquired them, to one clock.
class Search {
 public:
  Search(const std::unordered_map<u32, ReleaseLog>& logs, const VectorClock& clock,
         const Acquisitions& acquired)
      : logs_(logs), clock_(clock), acquired_(acquired) {}

  /// Whether the clock's own cluster acquired the release before the clock.
  bool is_acquired(const Release& release, View view) const {
    const auto found = acquired_.find(release.sequence);
    if (found == acquired_.end()) return false;
    const auto first =
        std::ranges::lower_bound(found->second, release.length, {}, &Acquisition::length);
    return std::any_of(first, found->second.end(),
                       [&](const Acquisition& each) { return each.happens_before(clock_, view); });
  }

  /// Whether the release happens before the clock by way of other releases.
  bool is_passed_on(const Release& release, View view) {
    std::deque<std::pair<const Release*, View>> queue{{&release, view}};
    for (; !queue.empty(); queue.pop_front()) {
      const auto [from, needed] = queue.front();
      if (!is_acquired(*from, needed)) {
        follow(*from, needed, queue);
        continue;
      }
      // The paths that are still queued have not been followed to their ends.
      followed_.clear();
      queued_.clear();
      return true;
    }
    return false;
  }

 private:
  /// Queues the releases that come after an acquisition of `from`.
  void follow(const Release& from, View view, std::deque<std::pair<const Release*, View>>& queue) {
    u32& shortest = followed_.try_emplace({from.sequence, view}, ~u32{0}).first->second;
    const std::vector<Acquisition>& all = from.sequence->acquisitions;
    for (auto each = std::ranges::lower_bound(all, from.length, {}, &Acquisition::length);
         each != all.end() && each->length < shortest; ++each) {
      const auto log = logs_.find(each->cluster);
      if (log == logs_.end()) continue;
      for (const Release& next : log->second.since(each->epoch)) {
        for_each_split(view, [&](View before, View after) {
          if (each->happens_before(next.clock, before) && queued_.emplace(&next, after).second)
            queue.emplace_back(&next, after);
        });
      }
    }
    shortest = std::min(shortest, from.length);
  }

  const std::unordered_map<u32, ReleaseLog>& logs_;
  const VectorClock& clock_;
  const Acquisitions& acquired_;
  /// For a sequence, the length from which on its acquisitions have been followed.
  std::map<std::pair<const ReleaseSequence*, View>, u32> followed_;
  std::set<std::pair<const Release*, View>> queued_;
};

}  // namespace

std::span<const Release> ReleaseLog::since(Epoch epoch) const {
  const auto first = std::ranges::partition_point(checkpoints, [&](const VectorClock& clock) {
    return !clock.covers_any_lane(epoch, View::executed);
  });
  return std::span(releases).subspan(kStride * (first - checkpoints.begin()));
}

ReleaseSequence* ReleaseSequences::find(u64 flag) const {
  const auto found = flags_.find(flag);
  return found == flags_.end() || has_overflowed() ? nullptr : found->second;
}

ReleaseSequence* ReleaseSequences::start(u64 flag) {
  return has_overflowed() ? nullptr : flags_[flag] = &sequences_.emplace_back();
}

std::size_t ReleaseSequences::release(ReleaseSequence& sequence, u32 cluster,
                                      const VectorClock& clock,
                                      std::optional<std::size_t> previous) {
  ReleaseLog& log = logs_[cluster];
  // After one fence, a thread may make millions of relaxed atomics that release nothing new.
  if (previous && (sequence.acquisitions.empty() ||
                   sequence.acquisitions.back().length < log.releases[*previous].length)) {
    VectorClock& old = log.releases[*previous].clock;
    VectorClock both = old;
    both.merge(clock, carried::kAllButExecuted);
    if (both == old) {
      old.merge(clock);
      return *previous;
    }
  }
  ++events_;
  sequence.sole_cluster = sequence.length == 0 || sequence.sole_cluster == cluster
                              ? std::optional(cluster)
                              : std::nullopt;
  log.releases.push_back({&sequence, ++sequence.length, clock});
  if (log.releases.size() % ReleaseLog::kStride == 0) {
    VectorClock merged = log.checkpoints.empty() ? VectorClock() : log.checkpoints.back();
    for (const Release& each : std::span(log.releases).last(ReleaseLog::kStride))
      merged.merge(each.clock);
    log.checkpoints.push_back(std::move(merged));
  }
  return log.releases.size() - 1;
}

void ReleaseSequences::acquire(ReleaseSequence& sequence, const Acquisition& acquisition) {
  ++events_;
  sequence.acquisitions.push_back(acquisition);
}

LaneMask ReleaseSequences::lanes_covered(const VectorClock& clock, const Acquisitions& acquired,
                                         u32 cluster, Epoch epoch, LaneMask lanes,
                                         View view) const {
  if (has_overflowed()) return kAllLanes;
  const auto log = logs_.find(cluster);
  if (log == logs_.end() || acquired.empty()) return 0;
  const std::span<const Release> releases = log->second.since(epoch);
  Search search(logs_, clock, acquired);
  LaneMask covered = 0;
  for (const bool is_direct : {true, false}) {
    // The last release goes first, since a consumer may wait for only that one.
    for (std::size_t i = 0; i < releases.size() && covered != lanes; ++i) {
      const Release& release = i == 0 ? releases.back() : releases[i - 1];
      for_each_split(view, [&](View before, View after) {
        const LaneMask more = release.clock.lanes_covered(epoch, before) & lanes & ~covered;
        if (more != 0 &&
            (is_direct ? search.is_acquired(release, after) : search.is_passed_on(release, after)))
          covered |= more;
      });
    }
  }
  return covered;
}

}  // namespace tcsim::sim
