// CTA and cluster barriers: what they order, and counts that can pair the wrong warps.
#pragma once

#include <map>

#include "sim/check/happens_before.h"

namespace tcsim::sim {

class BarrierChecker {
 public:
  BarrierChecker(Cluster& cluster, HappensBefore& order) : cluster_(cluster), order_(order) {}

  void arrive_in_cta(const SyncEvent& event);
  void pass_in_cta(const SyncEvent& event);
  void arrive_in_cluster(const SyncEvent& event);
  void pass_in_cluster(const SyncEvent& event);

 private:
  struct Phase {
    u64 number = 0;
    HappensBefore::BarrierClocks clocks;
    /// Kept only for a barrier with a thread count.
    std::vector<std::pair<Actor, Epoch>> arrivals;
    bool has_opened = false;
  };
  struct Phases {
    std::shared_ptr<Phase> current;
    std::shared_ptr<Phase> before;

    const std::shared_ptr<Phase>& at(u64 number);
  };
  /// The phases that a warp last arrived at.
  struct Arrived {
    std::shared_ptr<Phase> in_cta;
    std::shared_ptr<Phase> in_cluster;
  };

  Arrived& arrived_of(const Warp& warp);
  void check_pairing(const SyncEvent& event, const Phase& before);

  Cluster& cluster_;
  HappensBefore& order_;
  std::map<std::pair<u32, u64>, Phases> in_cta_;  ///< By rank and number.
  Phases in_cluster_;
  std::vector<Arrived> warps_;
};

}  // namespace tcsim::sim
