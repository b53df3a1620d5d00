#include "sim/check/phase_checker.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kParityHelp =
    "flip the parity each time that this barrier completes a phase, and keep it from one tile to "
    "the next";

}  // namespace

void PhaseChecker::report(FindingKind kind, std::string message, std::string help,
                          std::vector<Site> sites, Severity severity) {
  cluster_.add_finding({kind, severity, std::move(message), std::move(help), std::move(sites)});
}

void PhaseChecker::on_sync(const SyncEvent& event) {
  const Actor& actor = event.actor;
  if (event.kind == SyncKind::fence) {
    std::erase_if(unfenced_, [&](State* state) {
      return state->fenced = order_.past_of(*actor.warp).all.covers(state->initialized);
    });
  }
  if (event.kind < SyncKind::mbarrier_init) return;
  if (event.kind == SyncKind::mbarrier_init) return initialize(event);
  const auto found = states_.find(event.object);
  if (found == states_.end() || event.kind == SyncKind::mbarrier_inval) return;
  State& state = found->second;
  if (event.kind == SyncKind::mbarrier_complete) return complete(state);

  const Past& past =
      actor.async_id != 0 ? order_.past_of_signal(actor.async_id) : order_.past_of(*actor.warp);
  check_initialized(state, event, past);
  if (one_of(event.kind, {SyncKind::mbarrier_pass, SyncKind::mbarrier_fail}))
    return test(state, event);
  if (event.kind == SyncKind::mbarrier_expect) return;
  if (event.kind == SyncKind::mbarrier_arrive && !is_known(state, 1, past.all))
    state.phases[1].surplus = event.actor;
  if (actor.async_id == 0) return order_.release(*actor.warp, state.phases[0].past, event.ordering);
  if (event.kind == SyncKind::mbarrier_deliver) deliver(state, event, past);
  state.phases[0].past.merge(past);
}

void PhaseChecker::initialize(const SyncEvent& event) {
  const auto [entry, added] = states_.try_emplace(event.object);
  State& state = entry->second;
  const u32 component = added ? order_.new_component() : state.component;
  state = {&cluster_.mbarriers.at(event.object),
           event.actor,
           order_.stamp_of(event.actor, AccessKind::write),
           false,
           component,
           state.time,
           state.time,
           {},
           {}};
  if (!contains(unfenced_, &state)) unfenced_.push_back(&state);
}

void PhaseChecker::check_initialized(State& state, const SyncEvent& event, const Past& past) {
  const auto sites = [&] {
    return std::vector{site_of(event.actor, state.barrier->name()),
                       site_of(state.initializer, "initialises it")};
  };
  if (!past.all.covers(state.initialized)) {
    const bool remote = &state.initializer.warp->cta() != &event.actor.warp->cta();
    report(FindingKind::uninitialized,
           fmt::format("an mbarrier{} may be used before it is initialised",
                       remote ? " of another CTA" : ""),
           remote ? "put a cluster barrier after the initialisation"
                  : "put a barrier after the initialisation",
           sites());
  } else if (event.kind == SyncKind::mbarrier_deliver && event.actor.async_id != 0 &&
             !std::exchange(state.fenced, true) && !past.fenced.covers(state.initialized)) {
    report(FindingKind::race,
           "an async copy signals an mbarrier with no fence after its initialisation",
           "add fence.mbarrier_init or fence.proxy.async", sites(), Severity::warning);
  }
}

bool PhaseChecker::is_known(const State& state, std::size_t back, const Clock& clock) {
  if (state.time - state.first_time < back || clock[state.component] > state.time - back)
    return true;
  // With no bytes to wait for, it is enough to have seen every arrival.
  const Phase& phase = state.phases.at(back);
  return !phase.copy && clock.covers(phase.past.all, state.component);
}

void PhaseChecker::deliver(State& state, const SyncEvent& event, const Past& past) {
  order_.witness(event.actor.async_id, {state.component, state.time + 1});
  state.phases[0].copy = event.actor;
  if (is_known(state, 1, past.all)) return;
  std::vector sites{
      site_of(event.actor, fmt::format("delivers {} bytes to phase {} of {}", event.count,
                                       event.phase, state.barrier->name()))};
  if (const auto& before = state.phases[1].copy)
    sites.push_back(site_of(*before, "delivered to the phase before"));
  report(FindingKind::protocol,
         "a copy's bytes may count for either of two phases, so the first can end early",
         "expect the bytes of every copy that signals a phase, and wait for it before the next "
         "phase's copies start",
         std::move(sites));
}

void PhaseChecker::complete(State& state) {
  check_awaited(state, false);
  auto& [current, last, before] = state.phases;
  current.past.all.raise({state.component, ++state.time});
  before = std::exchange(last, current);
  current.copy.reset();
  current.stale_wait.reset();
}

void PhaseChecker::test(State& state, const SyncEvent& event) {
  const Warp& warp = *event.actor.warp;
  const bool passes = event.kind == SyncKind::mbarrier_pass;
  // Had it come before the phase ahead of its own had completed, it would have passed at once.
  if (!is_known(state, passes ? 2 : 1, order_.past_of(warp).all)) {
    report(
        FindingKind::race, "a wait can pass on an old phase of its mbarrier",
        std::string(kParityHelp),
        {site_of(event.actor,
                 fmt::format(
                     "waits for phase {} of {}, but nothing says that the one before is complete",
                     event.phase - (passes ? 1 : 0), state.barrier->name()))});
  }
  if (!passes) return;
  state.phases[1].awaited = true;
  order_.acquire(warp, state.phases[1].past);
  if (std::exchange(state.passed[&warp], state.time + 1) == state.time + 1) {
    state.phases[0].stale_wait = stale_waits_[&warp] = event.actor;
  } else {
    stale_waits_.erase(&warp);
  }
}

std::optional<Site> PhaseChecker::stale_wait_of(const Warp& warp) const {
  const auto found = stale_waits_.find(&warp);
  if (found == stale_waits_.end()) return std::nullopt;
  return site_of(found->second, "this wait passed on an old phase");
}

void PhaseChecker::check_awaited(const State& state, bool at_end) {
  const Phase& phase = state.phases[1];
  if (phase.awaited && phase.surplus) {
    report(FindingKind::protocol,
           "an arrival may count for either of two phases, so the first can end early",
           "the count must be that of all the arrivals at one phase, and no thread may arrive "
           "twice at it",
           {site_of(*phase.surplus, state.barrier->name()),
            site_of(state.initializer, "sets its count")});
  }
  if (!phase.copy || phase.awaited) return;
  const Site copy =
      site_of(*phase.copy, fmt::format("no wait sees it complete at {}", state.barrier->name()));
  if (phase.stale_wait) {
    report(FindingKind::race, "a wait passes on an old phase of its mbarrier",
           std::string(kParityHelp), {site_of(*phase.stale_wait), copy});
  } else if (at_end) {
    report(FindingKind::protocol, "a CTA can exit while a copy to its shared memory is in flight",
           "wait for the copy before exiting", {copy});
  }
}

void PhaseChecker::on_finish() {
  for (const auto& [address, state] : states_) {
    check_awaited(state, true);
    const Mbarrier& barrier = *state.barrier;
    if (const auto& copy = state.phases[0].copy; copy && barrier.missing_bytes() < 0) {
      report(
          FindingKind::protocol, "an mbarrier gets more bytes than it expects",
          "expect the bytes of every copy that signals the phase",
          {site_of(*copy, fmt::format("{} ends in {}", barrier.name(), barrier.describe_phase()))});
    }
  }
}

}  // namespace tcsim::sim
