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

  /// Brings the operation to `wanted`, if it is not there yet.
  void advance(AsyncStage wanted);
  AsyncStage stage() const { return stage_; }

 protected:
  /// Issues it, from the instruction that the warp is running.
  AsyncOperation(Warp& warp, LaneMask lanes);

  virtual void read_sources() = 0;
  virtual void complete() = 0;

  Warp& warp() const { return warp_; }
  const Actor& actor() const { return actor_; }
  /// Tells the listener, if there is one, of an access by this operation.
  void announce(AccessKind kind, Proxy proxy, std::span<const Range> ranges) const;

 private:
  void enter(AsyncStage stage);

  Warp& warp_;
  Actor actor_;
  u64 id_;
  AsyncStage stage_ = AsyncStage::issued;
};

/// The operations of one kind that a warp has in flight, in the groups that its lanes commit.
class AsyncQueue {
 public:
  void issue(std::shared_ptr<AsyncOperation> operation, LaneMask lanes);
  void commit(LaneMask lanes);
  /// Advances all but each lane's `newest` latest groups.
  void wait(LaneMask lanes, u64 newest, AsyncStage stage = AsyncStage::completed);
  /// Takes the oldest operation one stage further. Returns false if there is none.
  bool advance_oldest();

 private:
  /// More than a chip can hold: beyond it, the oldest completes.
  static constexpr std::size_t kMostInFlight = 1024;

  struct Entry {
    std::shared_ptr<AsyncOperation> operation;
    LaneMask lanes;
    std::array<u64, kWarpSize> group;
  };

  std::deque<Entry> entries_;
  std::array<u64, kWarpSize> committed_{};
};

}  // namespace tcsim::sim
