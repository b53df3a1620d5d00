// What the checkers of all of a launch's clusters share, for one run of it.
//
// Nearly all global memory is only read, or each byte of it is written once. So each allocation
// starts with the cheapest tracking that can prove that. When the proof fails, the allocation moves
// up a level, and the launch is undone and run again.
#pragma once

#include <shared_mutex>

#include "base/hash.h"
#include "sim/check/journal.h"
#include "sim/check/racing_reads.h"
#include "sim/check/release_sequences.h"
#include "sim/check/shadow.h"
#include "sim/check/work_history.h"
#include "sim/machine/scheduler.h"

namespace tcsim::sim {

enum class Tracking : u8 {
  allocation,  ///< Whether it is read at all, and which bytes are written.
  bytes,       ///< Which bytes are read, too.
  cluster,     ///< Each cluster has a shadow of its own, and their bytes are compared as they end.
  grid,        ///< All clusters share one shadow.
};

/// The allocations that earlier runs have moved up, by address.
using TrackingPlan = std::map<u64, Tracking>;

/// Shadow pages of global memory, by address.
class PageTable {
 public:
  ShadowPage& operator[](u64 address);
  const std::unordered_map<u64, PagePointer>& pages() const { return pages_; }
  void forget(u64 address, u64 count);
  bool has_forgotten() const { return has_forgotten_; }

 private:
  std::unordered_map<u64, PagePointer> pages_;
  std::pair<u64, ShadowPage*> last_{};
  std::size_t fresh_pages_ = 0;
  bool has_forgotten_ = false;
};

struct TrackedAllocation {
  TrackedAllocation(const Allocation& memory, Journal& record, AllocationFootprint& touched)
      : allocation(memory), footprint(touched), journal(record, memory) {}

  const Allocation& allocation;
  AllocationFootprint& footprint;
  Journal::Recorder journal;
  Tracking tracking = Tracking::allocation;
  const AllocationHistory* concurrent = nullptr;  ///< Null if no other work can race in it.
  const ByteSet* initialized = nullptr;           ///< Null if all of it is.
  std::unique_ptr<ByteSet> poisoned;  ///< Null unless the run poisons, and `initialized` is set.
  std::atomic<bool> is_read = false;
  std::atomic<bool> is_written = false;
  std::atomic<bool> has_moved_up = false;

  std::mutex mutex;  ///< For the pages, or for adding a cluster's bytes to the footprint.
  PageTable pages;
};

/// Thrown to end a run whose tracking has proved too cheap.
struct TrackingTooCoarse {};

class LaunchState {
 public:
  LaunchState(const Dispatch& dispatch, Journal& journal, TrackingPlan& plan)
      : dispatch_(dispatch), journal_(journal), plan_(plan) {}

  TrackedAllocation& track(u64 address);
  /// Asks for finer tracking in the next run.
  void move_up(TrackedAllocation& tracked, Tracking least);
  bool needs_another_run() const { return needs_another_run_; }

  /// Records that a replay can ask whether the value of a race's read matters.
  void note_racing_read(const Finding& race);

  // For when the run is over.

  bool has_racing_read(const Finding& race) const;
  std::vector<const Allocation*> allocations_read() const;
  /// Equal for two runs that wrote the same bytes, whatever the values.
  u64 hash_of_writes() const;
  /// Restores the poisoned bytes that the launch did not write.
  void remove_poison();
  /// Marks the bytes that the launch wrote as initialised, and gives all that it touched.
  Footprint commit();
  /// As `commit`, for one turn of a launch that takes turns with other work.
  Footprint end_turn();
  /// What went unchecked for want of memory.
  std::vector<std::string> unchecked() const;

  ReadReplacement replacement;
  bool poisons = false;     ///< Whether the run puts poison in bytes that were never written.
  bool stops_early = true;  ///< Whether to throw TrackingTooCoarse.
  ReleaseSequences sequences;
  /// What the clusters' StreamCheckers have flushed since the last turn, and how to make them
  /// flush.
  Footprint turn;
  std::map<const void*, std::function<void()>> flushes;
  std::mutex turn_mutex;
  std::atomic<bool> has_forgotten = false;
  std::atomic<bool> has_race_between_clusters = false;
  /// Whether a thread has acquired through an atomic, as when it takes a lock or a ticket.
  std::atomic<bool> has_taken_turns = false;
  std::atomic<bool> has_read_poison = false;     ///< In global memory that was never written.
  std::atomic<bool> has_updated_global = false;  ///< By an atomic or a reduction.

 private:
  const Dispatch& dispatch_;
  Journal& journal_;
  TrackingPlan& plan_;
  std::shared_mutex mutex_;
  Footprint footprint_;
  std::map<u64, TrackedAllocation> allocations_;
  std::set<std::string> racing_reads_;  ///< The identities of their findings.
  std::atomic<bool> needs_another_run_ = false;
};

}  // namespace tcsim::sim
