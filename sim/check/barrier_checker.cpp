#include "sim/check/barrier_checker.h"

namespace tcsim::sim {

const std::shared_ptr<BarrierChecker::Phase>& BarrierChecker::Phases::at(u64 number) {
  if (current && current->number == number) return current;
  before = std::exchange(current, std::make_shared<Phase>());
  current->number = number;
  return current;
}

BarrierChecker::Arrived& BarrierChecker::arrived_of(const Warp& warp) {
  warps_.resize(cluster_.warps().size());
  return warps_[order_.index_of(warp)];
}

void BarrierChecker::arrive_in_cta(const SyncEvent& event) {
  const Warp& warp = *event.actor.warp;
  Phases& phases = in_cta_[{warp.cta().rank, event.object}];
  Phase& phase = *(arrived_of(warp).in_cta = phases.at(event.phase));
  if (event.count != 0) {
    if (phases.before) check_pairing(event, *phases.before);
    phase.arrivals.emplace_back(event.actor, order_.epoch_of(warp));
  }
  order_.arrive(warp, phase.clocks);
}

/// Reports an arrival that is not ordered after every arrival of the previous phase, since it could
/// have taken the place of one of them.
void BarrierChecker::check_pairing(const SyncEvent& event, const Phase& before) {
  const auto is_known = [&](const auto& arrival) {
    return order_.knows(*event.actor.warp, arrival.second);
  };
  if (std::ranges::all_of(before.arrivals, is_known)) return;
  std::vector sites{site_of(
      event.actor,
      fmt::format("arrives at barrier {}, with a count of {} threads", event.object, event.count))};
  for (const auto& arrival : before.arrivals)
    sites.push_back(site_of(
        arrival.first,
        is_known(arrival)
            ? "arrived at the phase before"
            : "arrived in the previous phase, but nothing keeps it from arriving in this one"));
  cluster_.report("protocol/barrier-pairing", "", std::move(sites));
}

/// At a barrier with no count, a warp that has exited counts as having arrived.
void BarrierChecker::pass_in_cta(const SyncEvent& event) {
  const Warp& warp = *event.actor.warp;
  Phase& phase = *arrived_of(warp).in_cta;
  if (!std::exchange(phase.has_opened, true) && phase.arrivals.empty())
    phase.clocks.clock.merge(order_.at_exit(warp.cta().rank));
  order_.pass(warp, phase.clocks);
}

void BarrierChecker::arrive_in_cluster(const SyncEvent& event) {
  Actor actor = event.actor;
  actor.lanes = kAllLanes;
  Phase& phase = *(arrived_of(*actor.warp).in_cluster = in_cluster_.at(event.phase));
  if (ir::releases(actor.instruction().memory.order))
    return order_.arrive(*actor.warp, phase.clocks);
  order_.release(actor, Ordering::relaxed, Scope::cluster, phase.clocks.clock);
}

void BarrierChecker::pass_in_cluster(const SyncEvent& event) {
  const Warp& warp = *event.actor.warp;
  std::shared_ptr<Phase>& phase = arrived_of(warp).in_cluster;
  if (!phase || phase->number != event.phase) phase = in_cluster_.at(event.phase);
  const bool is_first = !std::exchange(phase->has_opened, true);
  for (u32 rank = 0; is_first && rank < cluster_.ctas().size(); ++rank)
    phase->clocks.clock.merge(order_.at_exit(rank));
  order_.pass(warp, phase->clocks);
}

}  // namespace tcsim::sim
