// Checks each access against the shadow memory, page by page, and reports the races.
#pragma once

#include <set>

#include "sim/check/access_order.h"
#include "sim/check/unused_loads.h"

namespace tcsim::sim {

class MbarrierChecker;

class RaceDetector {
 public:
  RaceDetector(Cluster& cluster, HappensBefore& order, AsyncOrder& async, const Flags& flags,
               const MbarrierChecker& mbarriers)
      : cluster_(cluster),
        order_(order),
        async_(async),
        mbarriers_(mbarriers),
        accesses_(order, flags),
        unused_(cluster) {}

  /// Starts on an access. Set the entry's bytes for each page, and then check and record it there.
  ShadowEntry& begin(const LaneAccessEvent& event);
  ShadowEntry& begin(const AccessEvent& event);
  void check(ShadowPage& page, u64 address);
  void record(ShadowPage& page) { has_forgotten_ |= !page.add(now_); }

  const Actor& actor() const { return actor_; }
  /// Whether nothing new can be said of the access and an earlier one, whichever bytes they share.
  bool is_settled(const AccessRecord& earlier) {
    if (accesses_.is_plainly_ordered(earlier)) return true;
    const Verdict bound = accesses_.bound(earlier);
    return bound == Verdict::ordered || reported_.contains({earlier.op, now_.record.op, bound});
  }
  /// For an earlier access that is not in the page's lists.
  void check_against(ShadowEntry& earlier, const ShadowPage& page, u64 address);

  /// Call once the accesses that were checked have been made.
  void settle() {
    if (!stores_.empty()) settle_stores();
  }
  /// Whether the last store is a race unless it leaves the bytes as they are.
  bool awaits_values() const { return !stores_.empty(); }
  void on_guarded_store(const Actor& actor) { unused_.on_guarded_store(actor); }
  void on_tensor_map_acquire(const SyncEvent& event) { accesses_.on_tensor_map_acquire(event); }
  void on_finish() { unused_.on_finish(); }

  bool has_forgotten() const { return has_forgotten_; }
  bool has_race_between_clusters() const { return has_race_between_clusters_; }

 private:
  /// A race with a store, which is none if the store leaves the bytes as they are.
  struct PendingStore {
    Race race;
    std::vector<std::pair<const std::byte*, std::byte>> before;
  };

  ShadowEntry& begin(const Actor& actor, AccessKind kind, bool is_strong, Proxy proxy, u64 address);
  bool is_own_again(const ShadowEntry& earlier) const;
  bool is_excused(const ShadowEntry& earlier, const ShadowPage& page);
  bool repeats_copy(const AccessRecord& earlier, u64 address) const;
  PageMask bytes_of(const ShadowEntry& earlier, LaneMask lanes) const;
  void settle_stores();
  void report(Race race);

  Cluster& cluster_;
  HappensBefore& order_;
  AsyncOrder& async_;
  const MbarrierChecker& mbarriers_;
  AccessOrder accesses_;
  UnusedLoads unused_;

  Actor actor_;
  ShadowEntry now_{};
  std::optional<u64> host_offset_;  ///< From a plain store's address to the host's.
  std::vector<PendingStore> stores_;
  std::set<std::tuple<u32, u32, Verdict>> reported_;  ///< By the two ops.
  bool has_forgotten_ = false;
  bool has_race_between_clusters_ = false;
};

}  // namespace tcsim::sim
