// Checks the lifetime of memory that other CTAs use. A CTA's shared memory exists only from its
// start to its exit, and a pair's TMEM only until either CTA frees it.
#pragma once

#include <map>

#include "sim/check/happens_before.h"

namespace tcsim::sim {

class PeerChecker {
 public:
  PeerChecker(Cluster& cluster, HappensBefore& order) : cluster_(cluster), order_(order) {}

  /// Call for an access to shared memory or TMEM that is complete by `epoch`.
  void on_access(const Actor& actor, u64 address, Epoch epoch) {
    const auto rank = static_cast<u32>(bit_field(address, kRankShift, 8));
    if (rank != actor.warp->cta().rank) check_started(actor, rank);
    if (address >= kTensorWindow && actor.warp->cta().tmem.pair_allocations.arrivals != 0)
      on_pair_tmem(actor, address, epoch);
    if (actor.async_id != 0 && actor.unit == AsyncUnit::bulk_group) return note(actor, rank, epoch);
    on_arrival(actor, address, epoch);
  }
  void on_arrival(const Actor& actor, u64 address, Epoch epoch) {
    const auto rank = static_cast<u32>(bit_field(address, kRankShift, 8));
    if (rank != actor.warp->cta().rank) note(actor, rank, epoch);
  }
  void on_finish();

 private:
  /// A tcgen05.ld or st.
  struct TmemAccess {
    Actor actor;
    Epoch epoch;
    int column = 0;
  };

  void check_started(const Actor& actor, u32 rank);
  void on_pair_tmem(const Actor& actor, u64 address, Epoch epoch);
  void note(const Actor& actor, u32 rank, Epoch epoch) {
    latest_[{rank, epoch.component}] = {epoch, actor};
  }

  Cluster& cluster_;
  HappensBefore& order_;
  std::vector<u32> checked_;  ///< For each warp, a bit for each CTA whose start has been checked.
  std::map<std::pair<u32, u32>, std::pair<Epoch, Actor>> latest_;  ///< By CTA and component.
  std::map<u32, TmemAccess> latest_in_tmem_;                       ///< By component.
};

}  // namespace tcsim::sim
