// The accesses of a program's past work, for finding races with later work and with the host.
//
// The history is a shadow memory. Each 4 KB block of an allocation lists the accesses that a later
// one could race with. A new access replaces the older ones that are ordered before it, wherever
// anything that races with them must also race with it. So the size follows the bytes that were
// touched, and not the count of launches.
//
// A kernel's flag covers only the accesses that it released. So work has ticks: its flags and its
// released accesses are stamped with the tick of the release, and its other accesses with the next.
// A kernel that takes turns with other work is added turn by turn, and so has many ticks.
#pragma once

#include <memory>
#include <mutex>

#include "sim/check/stream_clock.h"
#include "sim/machine/footprint.h"

namespace tcsim::sim {

struct PastWork {
  std::string description;    ///< Such as "the kernel produce in stream 1".
  StreamClock after{};        ///< The work that is ordered before it. Kept only if it wrote a flag.
  bool signals_host = false;  ///< Whether its coherent writes are also coherent with the host.
};

struct PastAccess {
  const PastWork* work;
  StreamMoment moment;
  AccessClass use;
  u64 offset;  ///< Of its first byte within the range that was asked about.
};

class AllocationHistory {
 public:
  /// Calls `visit(PastAccess)` for the accesses to a range whose class `is_wanted`, and which
  /// `known` does not cover. It does not allocate, so a signal handler may call it.
  template <class Wanted, class Visit>
  void find(u64 offset, u64 count, const StreamClock& known, Wanted is_wanted, Visit visit) const {
    for (const auto& [entry, use] : everywhere_) {
      if (is_wanted(use) && !known.covers(entry.moment))
        visit(PastAccess{entry.work.get(), entry.moment, use, offset});
    }
    const auto search = [&](u64 index, const Block& block) {
      for (const AccessClass use : kAccessClasses) {
        if (!is_wanted(use)) continue;
        for (const Entry& entry : block[static_cast<int>(use)]) {
          if (known.covers(entry.moment)) continue;
          if (const auto byte = entry.find(index * kBlockBytes, offset, count))
            visit(PastAccess{entry.work.get(), entry.moment, use, *byte});
        }
      }
    };
    if (count / kBlockBytes > blocks_.size()) {
      for (const auto& [index, block] : blocks_) search(index, block);
      return;
    }
    for (u64 index = offset / kBlockBytes; index * kBlockBytes < offset + count; ++index) {
      if (const auto found = blocks_.find(index); found != blocks_.end())
        search(index, found->second);
    }
  }

  bool is_covered_by(const StreamClock& known) const { return known.covers(latest_); }

 private:
  friend class RunningWork;
  friend class WorkHistory;

  static constexpr u64 kBlockBytes = 4096;
  using Mask = std::array<u64, kBlockBytes / 64>;

  struct Entry {
    /// The first of its bytes in a range, if its block starts at `base`.
    std::optional<u64> find(u64 base, u64 offset, u64 count) const;
    bool meets(const Mask& mask) const;
    /// Returns whether none is left.
    bool remove(const Mask& mask);

    std::shared_ptr<const PastWork> work;
    StreamMoment moment;
    std::unique_ptr<Mask> bytes{};  ///< Null for the whole block.
  };
  using Block = std::array<std::vector<Entry>, kAccessClasses.size()>;

  std::unordered_map<u64, Block> blocks_;
  /// Accesses to every byte, such as a stream-ordered allocation, which counts as a write.
  std::vector<std::pair<Entry, AccessClass>> everywhere_;
  StreamClock latest_;  ///< A clock that covers this covers every entry.
};

class WorkHistory {
 public:
  /// Null if no work has touched the allocation.
  const AllocationHistory* of(u64 allocation) const;
  /// Adds an access to every byte of an allocation, at no cost for its size.
  void inherit(u64 allocation, std::string description, StreamMoment moment, AccessClass use);
  void forget(u64 allocation) { allocations_.erase(allocation); }
  /// Call once the host has waited for all work, when what flags had ordered no longer matters.
  void forget_flags() { learned_.clear(); }

  /// `clock`, and all that the work which it covers has learned from flags.
  StreamClock closure(StreamClock clock) const;
  /// What is ordered before a reader that acquires a flag.
  StreamClock behind(const PastAccess& flag) const;

 private:
  friend class RunningWork;

  std::unordered_map<u64, AllocationHistory> allocations_;
  /// By chain and time: what the work at that moment knew, if it had acquired any flag.
  std::map<u64, std::map<u64, StreamClock>> learned_;
};

/// One piece of work while it runs: what it may race with, and what it adds to the history.
class RunningWork {
 public:
  /// A conflict that only the waits of another host thread have ordered.
  struct ThreadConflict {
    u64 allocation;
    std::string work;
  };

  RunningWork(WorkHistory& history, const WorkOrder& order, std::string description);

  /// The history of an allocation, or null if all of it is ordered before this work. With
  /// `may_grow`, other work may add to it meanwhile, so it is never null.
  const AllocationHistory* concurrent_in(u64 allocation, bool may_grow = false);
  /// Calls `visit` for each access of other work that is not ordered before the start of this work.
  template <class Wanted, class Visit>
  void find(const AllocationHistory& past, u64 offset, u64 count, Wanted is_wanted,
            Visit visit) const {
    past.find(offset, count, at_start_, is_wanted, [&](const PastAccess& access) {
      if (access.work != work_.get()) visit(access);
    });
  }
  /// Whether griddepcontrol.wait orders an access before this work.
  bool is_prerequisite(const PastAccess& access) const { return complete_.covers(access.moment); }
  /// Notes that this work has read a flag, and returns what that orders. Any thread may call it.
  StreamClock acquire(const PastAccess& flag);

  /// Adds the accesses since the last call to the history.
  void add(const Footprint& footprint);
  void add_creation(u64 allocation);
  /// What is ordered before a reader of the flags that this work has written so far.
  StreamClock released() const;
  bool signals_host() const { return work_->signals_host; }

  std::optional<ThreadConflict> thread_conflict;

 private:
  using Entry = AllocationHistory::Entry;
  using Mask = AllocationHistory::Mask;

  void add(u64 allocation, const ByteSet& bytes, AccessClass use, StreamMoment moment);
  void add_to_block(u64 allocation, AllocationHistory::Block& block, const Mask& mask,
                    AccessClass use, StreamMoment moment);

  WorkHistory& history_;
  StreamMoment end_;
  std::shared_ptr<PastWork> work_;
  StreamClock at_start_;  ///< What is ordered, or presumed to be, before its first instruction.
  StreamClock complete_;  ///< `at_start_`, and the programmatic prerequisites.
  StreamClock certain_;   ///< `complete_` without what is presumed, but with the flags acquired.
  bool has_acquired_ = false;
  u64 releases_ = 0;
  std::mutex mutex_;
};

}  // namespace tcsim::sim
