#include "sim/check/release_sequences.h"

namespace tcsim::sim {
namespace {

using Release = FlagLog::Release;

/// Calls `visit(before, after)` with the views in which the two sides of a flag must be ordered,
/// for the whole to be ordered in `view`. A proxy fence may be on either side.
template <class Visit>
void for_each_split(View view, Visit visit) {
  if (!needs_proxy_fence(view)) return visit(view, view);
  visit(view, View::unscoped);
  visit(View::unscoped, view);
}

/// Whether the observer's own cluster acquired the release before the observer's clock.
bool has_acquired(const ClusterClock& observer, const Release& release, View view) {
  const auto found = observer.acquired.find(release.sequence);
  if (found == observer.acquired.end()) return false;
  const auto first =
      std::ranges::lower_bound(found->second, release.length, {}, &Acquisition::length);
  return std::any_of(first, found->second.end(), [&](const Acquisition& each) {
    return each.happens_before(observer.clock, view);
  });
}

/// A breadth-first search from a clock back to the releases that follow one event of some lanes.
class Search {
 public:
  Search(const std::unordered_map<u32, FlagLog>& logs, Epoch event) : logs_(logs), event_(event) {}

  void add_goal(const Release& release) {
    goals_.emplace(release.sequence, &release);
    earliest_ = std::min(earliest_, release.acquired_at());
  }

  /// The `lanes` whose event happens before the observer's clock.
  LaneMask run(const ClusterClock& observer, LaneMask lanes, View view) {
    missing_ = lanes;
    follow_clock(observer.cluster, observer.clock, view);
    for (; missing_ != 0 && !queue_.empty(); queue_.pop_front()) follow_releases(queue_.front());
    return lanes & ~missing_;
  }

 private:
  /// The releases of a sequence that have lengths in (first, last].
  struct Releases {
    const ReleaseSequence* sequence;
    u32 first;
    u32 last;
    View view;  ///< In which the event must happen before one of them.
  };

  void follow_releases(Releases range) {
    for (; range.last > range.first && missing_ != 0; --range.last) {
      const ReleaseSequence::Entry& entry = range.sequence->releases[range.last - 1];
      if (entry.acquired_at < earliest_) return;
      follow_clock(entry.cluster, logs_.at(entry.cluster).releases[entry.index].clock, range.view);
    }
  }

  /// Follows the acquisitions that happen before a clock of a cluster.
  void follow_clock(u32 cluster, const VectorClock& clock, View view) {
    const auto& reads = logs_.at(cluster).reads;
    for_each_split(view, [&](View before, View after) {
      clock.for_each_covered(after, [&](Epoch epoch, LaneMask lanes) {
        if (const auto found = reads.find(epoch.component); found != reads.end())
          follow_reads(std::span(found->second).first(epoch.time), lanes, before);
      });
    });
  }

  void follow_reads(std::span<const FlagLog::Read> reads, LaneMask lanes, View view) {
    if (missing_ == 0 || reads.back().serial < earliest_) return;
    auto& followed = followed_reads_[{reads.data(), view}];
    std::size_t first = reads.size();
    for_lanes(lanes, [&](int lane) {
      first = std::min<std::size_t>(first, followed.at(lane));
      followed.at(lane) = std::max<u32>(followed.at(lane), reads.size());
    });
    for (std::size_t i = reads.size(); i > first && missing_ != 0; --i) {
      const FlagLog::Read& read = reads[i - 1];
      if (read.serial < earliest_) return;
      if ((read.lanes & lanes) != 0) reach(read, view);
    }
  }

  void reach(const FlagLog::Read& read, View view) {
    u32& reached = reached_lengths_[{read.sequence, view}];
    if (read.length <= reached) return;
    queue_.push_back({read.sequence, std::exchange(reached, read.length), read.length, view});
    for (auto [goal, end] = goals_.equal_range(read.sequence); goal != end; ++goal) {
      if (goal->second->length <= read.length)
        missing_ &= ~goal->second->clock.lanes_covered(event_, view);
    }
  }

  const std::unordered_map<u32, FlagLog>& logs_;
  Epoch event_;
  LaneMask missing_ = 0;
  std::multimap<const ReleaseSequence*, const Release*> goals_;
  /// No acquisition with a lower serial number can follow the event.
  u32 earliest_ = ReleaseSequence::kNever;
  std::deque<Releases> queue_;
  std::map<std::pair<const ReleaseSequence*, View>, u32> reached_lengths_;
  /// For the acquisitions of a component, how many have been followed for each lane.
  std::map<std::pair<const FlagLog::Read*, View>, std::array<u32, kWarpSize>> followed_reads_;
};

}  // namespace

std::span<const Release> FlagLog::since(Epoch epoch) const {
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
                                      const VectorClock& clock, const VectorClock& all,
                                      std::optional<std::size_t> previous) {
  FlagLog& log = logs_[cluster];
  // After one fence, a thread may make millions of relaxed atomics that release nothing new.
  if (previous && log.releases[*previous].acquired_at() == ReleaseSequence::kNever) {
    VectorClock& old = log.releases[*previous].clock;
    VectorClock both = old;
    both.merge(clock, carried::kAllButExecuted);
    if (both == old) {
      old.merge(clock);
      return *previous;
    }
  }
  bytes_ += kEventBytes + clock.bytes();
  sequence.sole_cluster = sequence.releases.empty() || sequence.sole_cluster == cluster
                              ? std::optional(cluster)
                              : std::nullopt;
  sequence.releases.push_back({cluster, static_cast<u32>(log.releases.size())});
  log.releases.push_back({&sequence, sequence.length(), clock});
  if (log.releases.size() % FlagLog::kStride == 0) {
    log.checkpoints.push_back(all);
    bytes_ += all.bytes();
  }
  return log.releases.size() - 1;
}

void ReleaseSequences::acquire(ReleaseSequence& sequence, u32 cluster, u32 component,
                               LaneMask lanes) {
  logs_[cluster].reads[component].push_back({&sequence, sequence.length(), lanes, ++acquisitions_});
  bytes_ += kEventBytes;
  for (auto entry = sequence.releases.rbegin();
       entry != sequence.releases.rend() && entry->acquired_at == ReleaseSequence::kNever; ++entry)
    entry->acquired_at = acquisitions_;
}

LaneMask ReleaseSequences::lanes_covered(const ClusterClock& observer, u32 cluster, Epoch epoch,
                                         LaneMask lanes, View view) const {
  if (has_overflowed()) return kAllLanes;
  const auto log = logs_.find(cluster);
  if (log == logs_.end() || observer.acquired.empty()) return 0;
  const std::span<const Release> releases = log->second.since(epoch);
  LaneMask missing = lanes;
  // The last release goes first, since a consumer may wait for only that one.
  for (std::size_t i = 0; i < releases.size() && missing != 0; ++i) {
    const Release& release = i == 0 ? releases.back() : releases[i - 1];
    for_each_split(view, [&](View before, View after) {
      const LaneMask more = release.clock.lanes_covered(epoch, before) & missing;
      if (more != 0 && has_acquired(observer, release, after)) missing &= ~more;
    });
  }
  if (missing == 0) return lanes;
  Search search(logs_, epoch);
  LaneMask released = 0;
  for (const Release& release : releases) {
    const LaneMask more =
        release.clock.lanes_covered(epoch, needs_proxy_fence(view) ? View::unscoped : view) &
        missing;
    if (more == 0 || release.acquired_at() == ReleaseSequence::kNever) continue;
    search.add_goal(release);
    released |= more;
  }
  return (lanes & ~missing) | (released == 0 ? 0 : search.run(observer, released, view));
}

}  // namespace tcsim::sim
