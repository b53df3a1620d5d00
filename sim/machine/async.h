// Async work is really deferred: an operation is issued, reads its sources and completes at three
// separate moments, by default as late as the rules allow.
#pragma once

#include <deque>
#include <memory>

#include "sim/machine/events.h"

namespace tcsim::sim {

class AsyncOperation {
 public:
  virtual ~AsyncOperation() = default;

  /// Runs the operation's stages up to `wanted`.
  void advance(AsyncStage wanted);
  AsyncStage stage() const { return stage_; }
  AsyncUnit unit() const { return actor_.unit; }
  const Actor& actor() const { return actor_; }

 protected:
  /// Issues the operation from the instruction that the warp is running.
  AsyncOperation(Warp& warp, LaneMask lanes, AsyncUnit unit);

  virtual void read_sources() = 0;
  virtual void complete() = 0;

  Warp& warp() const { return warp_; }
  bool has_listener() const;
  /// Tells the listener that the operation will arrive at an mbarrier once the earlier operations
  /// of its unit are complete.
  void announce_signal() const;
  /// Tells the listener of an access that the operation will make before it completes.
  void announce(AccessKind kind, Proxy proxy, std::span<const Range> ranges, u64 mbarrier = 0,
                u64 source = 0) const;

 private:
  void enter(AsyncStage stage);

  Warp& warp_;
  Actor actor_;

  AsyncStage stage_ = AsyncStage::issued;
};

/// The operations of one unit that a warp has in flight, in the groups that its lanes commit.
class AsyncQueue {
 public:
  struct Entry {
    std::unique_ptr<AsyncOperation> operation;
    std::array<u32, kWarpSize> group;
  };

  void issue(std::unique_ptr<AsyncOperation> operation);
  void commit(LaneMask lanes);
  /// Brings the operations of `lanes` to `stage`, except for each lane's `newest` most recent
  /// groups.
  void wait(LaneMask lanes, u32 newest, AsyncStage stage);
  /// Takes the oldest operation one stage further. Returns false if there is none.
  bool advance_oldest();

  /// How many groups the first lane has committed.
  u32 commits() const { return committed_[0]; }
  const std::deque<Entry>& entries() const { return entries_; }
  bool is_committed(const Entry& entry) const { return entry.group != committed_; }

 private:
  /// More operations than a chip can have in flight. Past this count, the oldest one is completed.
  static constexpr std::size_t kMostInFlight = 1024;

  std::deque<Entry> entries_;
  std::array<u32, kWarpSize> committed_{};
};

/// The asynchronous operations that one warp has in flight, in a queue for each unit.
class AsyncUnits {
 public:
  explicit AsyncUnits(Warp& warp) : warp_(warp) {}

  AsyncQueue& queue(AsyncUnit unit);
  void issue(std::unique_ptr<AsyncOperation> operation);
  void commit_group(AsyncUnit unit, LaneMask lanes);
  /// Implements a wait_group: AsyncQueue::wait, and the event for the listener.
  void wait_for_groups(AsyncUnit unit, LaneMask lanes, u32 newest,
                       AsyncStage stage = AsyncStage::completed);
  void wait_for_all(AsyncUnit unit, LaneMask lanes);
  /// Completes every operation of a unit. The kernel has not waited, so this gives no order.
  void complete_all(AsyncUnit unit);
  /// Takes each unit's oldest operation a stage further. Returns false if there is none.
  bool advance();
  /// Completes the operations whose ids are at most `last`.
  void complete_through(u64 last);

  /// Whether a tcgen05.ld is in flight whose registers no instruction has used yet.
  bool has_unused_loads = false;

 private:
  Warp& warp_;
  std::array<std::unique_ptr<AsyncQueue>, kAsyncUnits> queues_;
};

}  // namespace tcsim::sim
