// One cluster's accesses to global memory: races within the launch, and reads of bytes
// that were never written.
#pragma once

#include "sim/check/launch_state.h"
#include "sim/check/race_detector.h"
#include "sim/check/stream_checker.h"

namespace tcsim::sim {

class GlobalChecker {
 public:
  GlobalChecker(const Listener& owner, Cluster& cluster, LaunchState& launch,
                StreamChecker& streams, RaceDetector& races)
      : owner_(owner), cluster_(cluster), launch_(launch), streams_(streams), races_(races) {}

  void on_lane_access(const LaneAccessEvent& event);
  void on_access(const AccessEvent& event);
  /// Forgets the accesses to a block that malloc returns, since the heap orders its reuse.
  void on_heap_allocation(u64 address, u64 bytes);
  void on_finish();

 private:
  struct Buffer {
    std::span<std::byte> bytes;
    u64 address;
    TrackedAllocation* tracked;
    PageTable pages;
    bool was_all_read;  ///< When the cluster first used it.
  };
  struct Use {
    Buffer& buffer;
    const Actor& actor;
    AccessKind kind;
    AccessClass use;
  };

  Buffer& buffer_at(u64 address);
  /// Records that the allocation is read or written. Returns whether the access's bytes must be
  /// tracked too.
  bool note_use(const Use& access);
  /// Stops the events for reads of bytes that the footprint has, if they would change nothing.
  void mute_repeated_reads(const Buffer& buffer);
  void note_range(const Use& access, u64 address, u64 count);
  void add_to_footprint(const Use& access, u64 offset, u64 count);
  void check_written(const Use& access, u64 offset, u64 count);
  void access_page(const Use& access, const ShadowEntry& now, u64 address);

  const Listener& owner_;
  Cluster& cluster_;
  LaunchState& launch_;
  StreamChecker& streams_;
  RaceDetector& races_;
  std::map<u64, Buffer> buffers_;
  std::array<Buffer*, 16> recent_{};
};

}  // namespace tcsim::sim
