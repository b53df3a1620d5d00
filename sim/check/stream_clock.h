// Which submitted work CUDA orders before which. Most work runs as it is submitted, so this order
// is all that tells a dependency from luck.
//
// Each piece of work has a moment on a chain, whose moments are totally ordered, and a vector clock
// has the latest moment of each chain that it covers. Work continues any chain whose end it is
// ordered after, so streams and the branches of graphs need no numbers of their own. Clocks are
// sparse, and one number stands for "all work up to then", so a clock is only as long as the work
// that it covers is concurrent.
#pragma once

#include <unordered_map>
#include <vector>

#include "base/base.h"

namespace tcsim::sim {

struct StreamMoment {
  /// Each piece of work spans this many times, so that a flag can cover a part of it.
  static constexpr u64 kTicks = 1 << 24;

  /// For the moment at which work ends: the moment of its `number`-th release of a flag.
  StreamMoment tick(u64 number) const {
    return {chain, time - time % kTicks + std::min(number, kTicks - 2)};
  }

  u64 chain = 0;
  u64 time = 0;  ///< Rises with the order of submission, across all chains.
};

class StreamClock {
 public:
  /// Covers all the work that had been submitted by `floor`.
  explicit StreamClock(u64 floor) : floor_(floor) {}
  StreamClock() = default;

  u64 floor() const { return floor_; }
  /// The latest covered moment of each chain that is ahead of the floor, in the order of chains.
  const std::vector<StreamMoment>& moments() const { return moments_; }

  u64 time_on(u64 chain) const {
    const auto found = std::ranges::lower_bound(moments_, chain, {}, &StreamMoment::chain);
    return found != moments_.end() && found->chain == chain ? found->time : floor_;
  }
  bool covers(StreamMoment moment) const { return time_on(moment.chain) >= moment.time; }
  bool covers(const StreamClock& other) const {
    return floor_ >= other.floor_ &&
           std::ranges::all_of(other.moments_, [&](StreamMoment last) { return covers(last); });
  }

  void raise(StreamMoment moment) {
    if (moment.time <= floor_) return;
    auto place = std::ranges::lower_bound(moments_, moment.chain, {}, &StreamMoment::chain);
    if (place == moments_.end() || place->chain != moment.chain)
      place = moments_.insert(place, moment);
    place->time = std::max(place->time, moment.time);
  }
  void merge(const StreamClock& other) {
    if (other.floor_ > floor_) {
      floor_ = other.floor_;
      std::erase_if(moments_, [&](StreamMoment last) { return last.time <= floor_; });
    }
    for (const StreamMoment last : other.moments_) raise(last);
  }

 private:
  u64 floor_ = 0;
  std::vector<StreamMoment> moments_;
};

/// Gives out the moments.
class Chains {
 public:
  /// The moment at which new work ends, if it is ordered after `after`.
  StreamMoment extend(const StreamClock& after) {
    now_ += StreamMoment::kTicks;
    const auto continued =
        std::ranges::find_if(after.moments(), [&](StreamMoment last) { return is_end(last); });
    const u64 chain = continued != after.moments().end() ? continued->chain : now_;
    return {chain, ends_[chain] = now_};
  }

  /// A clock that covers all the work so far. The chains so far are not continued.
  StreamClock everything() {
    ends_ = decltype(ends_)();
    return StreamClock(floor_ = now_);
  }

  bool is_all_before(const StreamClock& clock) const { return clock.floor() == now_; }

  /// Replaces a long clock that covers all work with the short one that does.
  void shorten(StreamClock& clock) {
    constexpr std::size_t kLong = 8;
    const std::vector<StreamMoment>& moments = clock.moments();
    if (moments.size() >= std::max(kLong, ends_.size()) && clock.floor() == floor_ &&
        std::ranges::all_of(moments, [&](StreamMoment last) { return is_end(last); }))
      clock = everything();
  }

 private:
  bool is_end(StreamMoment moment) const {
    const auto found = ends_.find(moment.chain);
    return found != ends_.end() && found->second == moment.time;
  }

  u64 now_ = StreamMoment::kTicks - 1;
  u64 floor_ = 0;
  std::unordered_map<u64, u64> ends_;  ///< The last time of each chain that began after `floor_`.
};

/// The work that is complete at some point of a stream or a graph.
struct Frontier {
  StreamClock complete;
  /// What is complete for a kernel with a programmatic dependency, before its griddepcontrol.wait.
  /// This lacks the kernels just before.
  StreamClock early;

  void merge(const StreamClock& other) {
    complete.merge(other);
    early.merge(other);
  }
};

/// The place of one piece of work in the order.
struct WorkOrder {
  StreamMoment moment;
  Frontier after;  ///< Its two clocks differ only for a kernel with a programmatic dependency.
  /// What any host thread had waited for when the work was submitted. Whatever of this `after`
  /// lacks is ordered before the work only if the host's threads synchronise in some unseen way.
  StreamClock presumed;
};

}  // namespace tcsim::sim
