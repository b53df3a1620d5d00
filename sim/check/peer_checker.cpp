#include "sim/check/peer_checker.h"

#include "sim/check/wording.h"

namespace tcsim::sim {

void PeerChecker::check_started(const Actor& actor, u32 rank) {
  checked_.resize(cluster_.warps().size());
  u32& checked = checked_[order_.index_of(*actor.warp)];
  if ((std::exchange(checked, checked | 1U << rank) >> rank & 1) != 0) return;
  for (u32 warp = 0; warp < order_.warps_per_cta(); ++warp) {
    if (order_.knows(*actor.warp, {rank * order_.warps_per_cta() + warp, 1})) return;
  }
  cluster_.report(
      "protocol/peer-not-started",
      fmt::format("{} reaches another CTA, which may not have started", describe_op(*actor.op)),

      {site_of(actor, fmt::format("to CTA {} of the cluster", rank))});
}

void PeerChecker::on_pair_tmem(const Actor& actor, u64 address, Epoch epoch) {
  const Operation operation = actor.instruction().operation;
  const auto column = static_cast<int>(address % kTensorGroupBytes / sizeof(u32));
  if (one_of(operation, {Operation::tmem_load, Operation::tmem_store}))
    latest_in_tmem_[epoch.component] = {actor, epoch, column};
  if (operation != Operation::tmem_allocation) return;
  const Cta& cta = actor.warp->cta();
  for (const auto& [component, access] : latest_in_tmem_) {
    const bool is_freed =
        column <= access.column && access.column < column + cta.tmem.pair_frees.latest.columns;
    if (!is_freed || access.actor.warp->cta().rank != (cta.rank ^ 1) ||
        order_.knows(*actor.warp, access.epoch))
      continue;
    return cluster_.report("race/pair-frees-tmem-early", "",
                           {site_of(actor), site_of(access.actor)});
  }
}

void PeerChecker::on_finish() {
  for (const auto& [key, access] : latest_) {
    const auto& [epoch, actor] = access;
    if (order_.at_exit(key.first).covers_any_lane(epoch, View::executed)) continue;
    if (key.first == actor.warp->cta().rank) {
      report(actor, "protocol/exit-before-store");
      continue;
    }
    cluster_.report(
        "protocol/peer-exited",
        fmt::format("{} reaches another CTA, which may have exited", describe_op(*actor.op)),

        {site_of(actor, fmt::format("to CTA {} of the cluster", key.first))});
  }
}

}  // namespace tcsim::sim
