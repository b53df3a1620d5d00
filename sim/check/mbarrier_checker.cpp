#include "sim/check/mbarrier_checker.h"

#include "sim/check/wording.h"

namespace tcsim::sim {

void MbarrierChecker::on_sync(const SyncEvent& event) {
  if (event.kind == SyncKind::fence) {
    std::erase_if(unfenced_, [&](State* state) {
      return state->fenced = knows(event.actor, state->initialized);
    });
    return;
  }
  if (event.kind == SyncKind::mbarrier_init) return initialize(event);
  const auto found = states_.find(event.object);
  if (found == states_.end()) return;
  State& state = found->second;
  if (event.kind == SyncKind::mbarrier_inval) return state.uses.clear();
  if (event.kind == SyncKind::mbarrier_complete) return complete(state);
  check_valid(state, event);
  if (one_of(event.kind, {SyncKind::mbarrier_pass, SyncKind::mbarrier_fail}))
    return test(state, event);
  if (event.kind != SyncKind::mbarrier_expect) contribute(state, event);
}

bool MbarrierChecker::knows(const Actor& actor, Epoch epoch) {
  if (actor.async_id == 0) return order_.knows(*actor.warp, epoch);
  const AsyncOrder::Signal& signal = async_.signal_of(actor);
  return signal.issuer.covers_any_lane(epoch, View::executed) ||
         signal.completed.covers_any_lane(epoch, View::executed);
}

bool MbarrierChecker::knows_phase(const State& state, std::size_t back, const Actor& actor) {
  if (state.time - state.first_time < back ||
      knows(actor, {state.component, static_cast<u32>(state.time - back + 1)}))
    return true;
  // With no bytes to wait for, it is enough to have seen every arrival.
  const Phase& phase = state.phases.at(back);
  return !phase.copy &&
         std::ranges::all_of(phase.arrivals, [&](Epoch arrival) { return knows(actor, arrival); });
}

bool MbarrierChecker::knows_uses(const State& state, const Actor& actor) {
  return std::ranges::all_of(state.uses, [&](Epoch use) { return order_.knows(*actor.warp, use); });
}

void MbarrierChecker::initialize(const SyncEvent& event) {
  const auto [entry, added] = states_.try_emplace(event.object);
  State& state = entry->second;
  Actor actor = event.actor;
  const Epoch now = order_.epoch_of(*actor.warp);
  if (!state.uses.empty()) {
    const bool is_idle = knows_uses(state, actor);
    cluster_.report(
        is_idle ? RuleId("protocol/no-mbarrier-inval") : RuleId("protocol/mbarrier-reinitialized"),
        is_idle ? "a valid mbarrier is initialised again" : "",
        {site_of(actor, state.barrier->name()),
         site_of(state.initializer, "initialised it before")});
  }
  if (state.initializer.op == actor.op && state.initialized == now)
    actor.lanes |= state.initializer.lanes;
  const u32 component = added ? order_.new_components() : state.component;
  state = {
      &cluster_.mbarriers.at(event.object), actor, now, false, component, state.time, state.time};
  if (!contains(unfenced_, &state)) unfenced_.push_back(&state);
}

void MbarrierChecker::on_overwrite(const Actor& actor, u64 address) {
  State& state = states_.at(address);
  if (state.overwriter) return;
  state.overwriter = actor;
  const bool is_idle = knows_uses(state, actor);
  cluster_.report(
      is_idle ? RuleId("protocol/no-mbarrier-inval") : RuleId("protocol/mbarrier-overwritten"),
      fmt::format("{} overwrites an mbarrier that {}", describe_op(*actor.op),
                  is_idle ? "has not been invalidated" : "other threads may be using"),

      {site_of(actor, state.barrier->name()), site_of(state.initializer, "initialises it")});
}

void MbarrierChecker::check_valid(State& state, const SyncEvent& event) {
  const Actor& actor = event.actor;
  const auto sites = [&] {
    return std::vector{site_of(actor, state.barrier->name()),
                       site_of(state.initializer, "initialises it")};
  };
  if (state.overwriter) {
    cluster_.report("protocol/mbarrier-overwritten",
                    fmt::format("an mbarrier is used after {} has overwritten it",
                                describe_op(*state.overwriter->op)),

                    {site_of(*state.overwriter, "overwrites " + state.barrier->name()),
                     site_of(actor, "uses it")});
  }
  const auto knows_init = [&](View view) {
    return actor.async_id != 0
               ? async_.signal_of(actor).issuer.covers_any_lane(state.initialized, view)
               : order_.each_knows(actor, state.initialized, state.initializer.lanes, view);
  };
  if (!knows_init(View::executed)) {
    const bool remote = &state.initializer.warp->cta() != &actor.warp->cta();
    cluster_.report("uninitialized/mbarrier-init-unordered",
                    remote ? "an mbarrier of another CTA may be used before it is initialised" : "",
                    sites(), remote ? "put a cluster barrier after the initialisation" : "");
  } else if (!state.fenced && !knows_init(View::unscoped)) {
    state.fenced = true;
    cluster_.report("race/relaxed-mbarrier-init", "", sites());
  } else if (event.kind == SyncKind::mbarrier_deliver && actor.async_id != 0 &&
             !std::exchange(state.fenced, true) && !knows_init(View::async_shared)) {
    cluster_.report("race/unfenced-mbarrier-init", "", sites());
  }
}

void MbarrierChecker::contribute(State& state, const SyncEvent& event) {
  const Actor& actor = event.actor;
  const bool arrives = event.kind == SyncKind::mbarrier_arrive;
  if (arrives && !knows_phase(state, 1, actor)) state.phases[1].surplus = actor;
  const bool is_near = bit_field(event.object, kRankShift, 8) == actor.warp->cta().rank;
  VectorClock& released = is_near ? state.arrived.near : state.arrived.far;
  if (actor.async_id == 0) {
    if (const auto last = last_waits_.find(actor.warp);
        last != last_waits_.end() && last->second.repeats && !state.early_arrival)
      state.early_arrival = last->second;
    add_epoch(state.phases[0].arrivals, order_.epoch_of(*actor.warp));
    add_epoch(state.uses, order_.epoch_of(*actor.warp));
    return order_.release(actor, event.ordering, is_near ? Scope::cta : Scope::cluster, released);
  }
  const AsyncOrder::Signal& signal = async_.signal_of(actor);
  released.merge(signal.issuer);
  state.arrived.near.merge(signal.completed);
  if (arrives) return add_epoch(state.phases[0].arrivals, signal.epoch);
  state.arrived.near.raise(async_.delivery_of(actor, event.object));
  check_delivery(state, event);
}

void MbarrierChecker::check_delivery(State& state, const SyncEvent& event) {
  state.phases[0].copy = event.actor;
  if (knows_phase(state, 1, event.actor)) return;
  std::vector sites{
      site_of(event.actor, fmt::format("delivers {} bytes to phase {} of {}", event.count,
                                       event.phase, state.barrier->name()))};
  if (const auto& before = state.phases[1].copy)
    sites.push_back(site_of(*before, "delivered to the phase before"));
  cluster_.report("protocol/bytes-in-either-phase", "", std::move(sites));
}

void MbarrierChecker::complete(State& state) {
  check_awaited(state, false);
  state.arrived.near.raise({state.component, ++state.time});
  state.completed = state.arrived;
  state.phases = {Phase{}, std::move(state.phases[0]), std::move(state.phases[1])};
}

void MbarrierChecker::test(State& state, const SyncEvent& event) {
  const Actor& actor = event.actor;
  const bool passes = event.kind == SyncKind::mbarrier_pass;
  // Unless the wait is ordered after the phase before the awaited one, it could have run earlier
  // and passed on the same parity.
  if (!knows_phase(state, passes ? 2 : 1, actor)) {
    std::vector sites{site_of(
        actor,
        fmt::format(
            "waits for phase {} of {}, but nothing guarantees that the previous phase is complete",
            event.phase - (passes ? 1 : 0), state.barrier->name()))};
    if (const auto& cause = state.early_arrival) {
      sites.insert(
          sites.begin(),
          site_of(cause->actor,
                  fmt::format("passes twice on one phase of {}, so its warp arrives too early",
                              states_.at(cause->address).barrier->name())));
    }
    cluster_.report("race/stale-phase", "", std::move(sites));
  }
  if (!passes) return;
  state.phases[1].awaited = true;
  add_epoch(state.uses, order_.epoch_of(*actor.warp));
  order_.acquire(actor, event.ordering, Scope::cta, state.completed.near);
  order_.acquire(actor, event.ordering, Scope::cluster, state.completed.far);
  Wait& wait = state.passed[actor.warp];
  const bool is_stale = wait.time == state.time + 1;
  const bool repeats = is_stale && wait.actor.op == actor.op &&
                       (wait.actor.lanes & actor.lanes) != 0 && event.phase > 1;
  last_waits_[actor.warp] = wait = {actor, event.object, state.time + 1, is_stale, repeats};
  if (is_stale) state.phases[0].stale_wait = actor;
}

std::optional<Site> MbarrierChecker::stale_wait_of(const Warp& warp) const {
  const auto last = last_waits_.find(&warp);
  if (last == last_waits_.end() || !last->second.is_stale) return std::nullopt;
  return site_of(last->second.actor, "this wait passed on an old phase");
}

void MbarrierChecker::explain_wait(const Warp& warp, u64 signalled, Finding& finding) const {
  const auto last = last_waits_.find(&warp);
  if (last == last_waits_.end() || last->second.address == signalled ||
      !states_.contains(signalled))
    return;
  finding.help = fmt::format(
      "the copy signals {}, but this warp's last wait, at ptx {}, was on {}: wait on the copy's "
      "mbarrier",
      states_.at(signalled).barrier->name(), last->second.actor.instruction().line,
      states_.at(last->second.address).barrier->name());
}

void MbarrierChecker::check_awaited(const State& state, bool at_end) {
  const Phase& phase = state.phases[1];
  if (phase.awaited && phase.surplus) {
    cluster_.report("protocol/arrival-in-either-phase", "",
                    {site_of(*phase.surplus, state.barrier->name()),
                     site_of(state.initializer, "sets its count")});
  }
  if (!phase.copy || phase.awaited) return;
  const Site copy =
      site_of(*phase.copy, fmt::format("no wait sees it complete at {}", state.barrier->name()));
  if (phase.stale_wait) {
    cluster_.report("race/stale-phase", "a wait passes on an old phase of its mbarrier",
                    {site_of(*phase.stale_wait), copy});
  } else if (at_end) {
    cluster_.report("protocol/exit-before-load", "", {copy});
  }
}

void MbarrierChecker::on_finish() {
  for (const auto& [address, state] : states_) {
    check_awaited(state, true);
    const Mbarrier& barrier = *state.barrier;
    if (const auto& copy = state.phases[0].copy; copy && barrier.missing_bytes() < 0) {
      cluster_.report(
          "protocol/surplus-bytes", "",
          {site_of(*copy, fmt::format("{} ends in {}", barrier.name(), barrier.describe_phase()))});
    }
  }
}

}  // namespace tcsim::sim
