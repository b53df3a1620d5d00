// Checks each access against the shadow memory, page by page, and reports the races.
#pragma once

#include <set>

#include "sim/check/access_order.h"
#include "sim/check/read_replacer.h"

namespace tcsim::sim {

class LaunchState;
class MbarrierChecker;

class RaceDetector {
 public:
  RaceDetector(Cluster& cluster, HappensBefore& order, AsyncOrder& async, const Flags& flags,
               const MbarrierChecker& mbarriers, LaunchState& launch, ReadReplacer* replacer)
      : cluster_(cluster),
        order_(order),
        async_(async),
        mbarriers_(mbarriers),
        accesses_(order, flags),
        launch_(launch),
        replacer_(replacer) {}

  /// Makes an access the current one. For each page, set the entry's bytes, then call check() and
  /// record().
  ShadowEntry& begin(const LaneAccessEvent& event);
  ShadowEntry& begin(const AccessEvent& event);
  void check(ShadowPage& page, u64 address);
  /// Fast path for a whole warp's read of shared memory: whether it is ordered after every write to
  /// the page, and so needs no check().
  bool follows_all_writes(ShadowPage& page) const {
    const u64 bit = now_.record.warp < 64 && replacer_ == nullptr ? u64{1} << now_.record.warp : 0;
    if ((page.ordered_warps & bit) != 0) return true;
    if (bit == 0 || page.has(AccessClass::coherent_write)) return false;
    for (const ShadowEntry& write : page[AccessClass::write].entries) {
      if (!accesses_.is_plainly_ordered(write.record)) return false;
    }
    page.ordered_warps |= bit;
    return true;
  }
  void record(ShadowPage& page) {
    has_forgotten_ |= !page.add(now_, cluster_.grid().program.can_release);
  }

  const Actor& actor() const { return actor_; }
  /// Whether the current access is ordered after `earlier`, or their race is already reported,
  /// whichever bytes they share.
  bool is_settled(const AccessRecord& earlier) {
    if (accesses_.is_plainly_ordered(earlier)) return true;
    const OrderGap bound = accesses_.bound(earlier);
    return bound == OrderGap::none || reported_.contains({earlier.op, now_.record.op, bound});
  }
  /// Checks the current access against one earlier access, which need not be in the page's lists.
  void check_against(ShadowEntry& earlier, const ShadowPage& page, u64 address);

  /// Decides the pending stores. Call once the accesses that were checked have been made.
  void settle() {
    if (!stores_.empty()) settle_stores();
  }
  /// Whether a store is pending.
  bool awaits_values() const { return !stores_.empty(); }
  void on_tensor_map_acquire(const SyncEvent& event) { accesses_.on_tensor_map_acquire(event); }

  bool has_forgotten() const { return has_forgotten_; }
  bool has_race_between_clusters() const { return has_race_between_clusters_; }

 private:
  /// A store that races only if it changes the bytes, which is known once it has been made.
  struct PendingStore {
    Race race;
    AccessRecord store;
    std::vector<std::pair<const std::byte*, std::byte>> before;
  };

  ShadowEntry& begin(const Actor& actor, AccessKind kind, bool is_strong, Proxy proxy, u64 address);
  bool overlaps_only_own_lanes(const ShadowEntry& earlier) const;
  bool follows_stand_in(const ShadowEntry& earlier, const ShadowPage& page);
  bool repeats_copy(const AccessRecord& earlier, u64 address) const;
  PageMask bytes_of(const ShadowEntry& earlier, LaneMask lanes) const;
  void check_payload(ShadowPage& page, u64 address);
  bool are_payloads(const AccessRecord& earlier) const;
  void settle_stores();
  Finding describe(Race race) const;
  void report(const Race& race, const AccessRecord& later);

  Cluster& cluster_;
  HappensBefore& order_;
  AsyncOrder& async_;
  const MbarrierChecker& mbarriers_;
  AccessOrder accesses_;
  LaunchState& launch_;
  ReadReplacer* replacer_;  ///< Null unless this run logs racing reads.

  Actor actor_;
  ShadowEntry now_{};
  /// For a plain store, the host address less the device address.
  std::optional<u64> host_offset_;
  std::vector<PendingStore> stores_;
  std::set<std::tuple<u32, u32, OrderGap>> reported_;  ///< By the two ops.
  /// The identities of the races that are being logged, and so are never settled.
  std::map<std::tuple<u32, u32, OrderGap>, std::string> logged_;
  bool has_forgotten_ = false;
  bool has_race_between_clusters_ = false;
};

}  // namespace tcsim::sim
