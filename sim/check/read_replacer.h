// Carries out a ReadReplacement in one cluster.
#pragma once

#include <unordered_map>

#include "sim/check/racing_reads.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {

class ReadReplacer {
 public:
  ReadReplacer(Cluster& cluster, const ReadReplacement& replacement)
      : cluster_(cluster), replacement_(replacement) {}

  // Logging.

  /// Logs a race that has a replaceable read. Returns false once the log is full.
  bool log(const std::string& identity, const Race& race, const AccessRecord& later);
  /// Call once the stores that were checked have been made. Their values compete with earlier
  /// reads.
  void settle();

  // Replacing.

  /// Points each lane of a load that is to be replaced at other bytes, and returns those lanes.
  LaneMask replace_lanes(const LaneAccessEvent& event, Epoch epoch);
  /// Plans the replacement of what an asynchronous operation will read.
  void replace_async(const Actor& actor, const AccessRecord& record);
  /// Puts the replacements in shared memory for one stage of an operation, or takes them out again.
  void begin_stage(u64 async_id);
  void end_stage(const AsyncEvent& event);

  /// Call for each page of an access before it is checked. Takes replaced bytes out of a read, and
  /// saves the bytes that a write is about to change.
  void before_check(ShadowEntry& access, u64 page);
  /// Makes the next accesses ordinary ones.
  void end_replaced_access() { current_ = nullptr; }

 private:
  /// Bytes of a page of shared memory, to be swapped with `values`.
  struct Patch {
    std::byte* page;
    PageMask bytes;
    PageBytes values;

    void swap();
  };
  struct PendingStore {
    RacingRead::Part* read;
    PageMask bytes;
    const std::byte* page;
  };

  const RacingRead* find(const ReadKey& key) const;
  std::byte* host_address(u64 page, const PageMask& accessed) const;
  PageBytes& overwritten(u64 page);

  Cluster& cluster_;
  const ReadReplacement& replacement_;
  const RacingRead* current_ = nullptr;  ///< The replaced read that is being checked.
  std::vector<PendingStore> stores_;
  std::map<u64, PageBytes> overwritten_;  ///< As RaceLog::overwritten, for shared memory.
  std::unordered_map<u64, std::vector<Patch>> patches_;  ///< By asynchronous operation.
  alignas(32) std::array<std::array<std::byte, 32>, kWarpSize> lane_bytes_{};
};

}  // namespace tcsim::sim
