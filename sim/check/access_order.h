// Whether one access is ordered after an earlier one that it conflicts with, lane by lane.
#pragma once

#include <map>

#include "sim/check/async_order.h"
#include "sim/check/flags.h"
#include "sim/check/race.h"

namespace tcsim::sim {

class AccessOrder {
 public:
  /// The lanes of two accesses that lack order, and the most serious gap between them.
  struct Conflict {
    OrderGap gap = OrderGap::none;
    LaneMask earlier_lanes = 0;
    LaneMask lanes = 0;
    bool is_relaxed_path = false;
  };

  AccessOrder(HappensBefore& order, const Flags& flags) : order_(order), flags_(flags) {}

  void on_tensor_map_acquire(const SyncEvent& event);
  /// Sets the current access, which the other methods compare with earlier ones.
  void begin(const Actor& actor, const AccessRecord& record, u64 address);

  /// Fast path: whether every lane of the current access is ordered after every lane of `earlier`.
  bool is_plainly_ordered(const AccessRecord& earlier) const {
    if (common_ == nullptr || earlier.cluster != now_->cluster) return false;
    const Times& known = (*common_)[earlier.epoch.component];
    return known[view_] >= earlier.epoch.time &&
           (earlier.proxy != Proxy::generic || known[proxy_view_] >= earlier.epoch.time);
  }
  /// Whether two accesses are strong, and each has the other's thread in its scope.
  bool are_morally_strong(const AccessRecord& a, const AccessRecord& b) const;
  /// An upper bound on the gap between the current access and `earlier`, whichever lanes overlap.
  /// It takes no account of flags in global memory.
  OrderGap bound(const AccessRecord& earlier);
  Conflict compare(const ShadowEntry& earlier, const ShadowEntry& now);

 private:
  /// How some lanes of the current access are ordered after an earlier access.
  struct Knowledge {
    std::array<LaneMask, kViews> lanes{};  ///< In each view, the earlier lanes that happen before.
    /// A mask of the views in which a lane's own part of the earlier access happens before.
    Times own;
  };
  struct MapFence {
    Epoch epoch;
    VectorClock known;
  };

  LaneMask lanes_covered(const VectorClock& clock, const AccessRecord& earlier, LaneMask wanted,
                         View view) const;
  void add_own_knowledge(const LaneGroup& group, const AccessRecord& earlier,
                         Knowledge& knowledge) const;
  void add_knowledge(const LaneGroup& group, const AccessRecord& earlier, LaneMask wanted,
                     Knowledge& knowledge) const;
  OrderGap gap_after(const AccessRecord& earlier, LaneMask lanes, const Knowledge& knowledge);
  OrderGap gap_of(const AccessRecord& earlier, const Times& known);
  bool is_map_acquired(const AccessRecord& earlier);
  void compare_lanes(const ShadowEntry& earlier, LaneMask theirs, LaneMask lanes,
                     const Knowledge& knowledge, Conflict& conflict);

  HappensBefore& order_;
  const Flags& flags_;
  std::map<std::pair<u64, u32>, MapFence> map_fences_;  ///< By address and warp.

  const Warp* warp_ = nullptr;
  const AccessRecord* now_ = nullptr;
  const HappensBefore::WarpClocks* clocks_ = nullptr;
  const VectorClock* common_ = nullptr;
  u64 address_ = 0;
  View view_ = View::shared;
  View proxy_view_ = View::shared;
  bool is_non_coherent_ = false;
};

}  // namespace tcsim::sim
