// The reads that take part in races, as a replay needs them to ask whether their values matter.
//
// One replay logs every execution of a read that races, with the value that it could have seen
// instead. Later replays give those reads poison, or that competing value, and hide them from the
// race detector. The shadow keeps only a warp's latest read of a byte, so hiding a read can uncover
// an earlier one that races too. Those replays therefore go on logging, until nothing is left.
#pragma once

#include <map>
#include <mutex>

#include "sim/check/race.h"

namespace tcsim::sim {

using PageBytes = std::array<std::byte, kPageBytes>;

/// The executions of one read instruction by one warp between two synchronisations. They all race
/// alike, and the key is the same in each replay.
struct ReadKey {
  u32 cluster, warp, component, time, op;

  static ReadKey of(const AccessRecord& read) {
    return {read.cluster, read.warp, read.epoch.component, read.epoch.time, read.op};
  }
  auto operator<=>(const ReadKey&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct RacingRead {
  struct Part {
    PageMask bytes;
    PageMask contested;                ///< The bytes whose competing value is known.
    std::vector<std::byte> competing;  ///< A whole page, unless `contested` is empty.

    /// Takes `values` as the competing ones, for the `where` bytes that have none yet.
    void contest(const PageMask& where, const std::byte* values);
  };

  LaneMask lanes = 0;
  std::map<u64, Part> pages;
};

using RacingReads = std::map<ReadKey, RacingRead>;

void merge(RacingReads& into, const RacingReads& more);

/// What one replay has found. Hold `mutex` to use it during the replay.
struct RaceLog {
  std::map<std::string, RacingReads> by_race;  ///< By the identity of the race's finding.
  /// What each byte of global memory held before its latest write.
  std::map<u64, PageBytes> overwritten;
  u64 entries = 0;
  std::mutex mutex;

  /// A kernel with more racing reads than this is simply racy, and its races stay errors.
  bool is_full() const { return entries > 1 << 22; }
};

/// The variation that logs racing reads, and replaces some.
struct ReadReplacement {
  RaceLog* log = nullptr;
  const RacingReads* reads = nullptr;  ///< Null to replace none.
  std::optional<std::byte> poison{};   ///< Without it, each read gets its competing value.
};

/// Whether a replay can replace the value of one of a race's accesses: a weak load, or an
/// asynchronous read of shared memory.
bool has_replaceable_read(const Race& race, const AccessRecord& later);

}  // namespace tcsim::sim
