// mbarriers: what their phases order, and the ways in which their protocol breaks.
#pragma once

#include "sim/check/order.h"

namespace tcsim::sim {

class PhaseChecker {
 public:
  PhaseChecker(Cluster& cluster, Order& order) : cluster_(cluster), order_(order) {}

  void on_sync(const SyncEvent& event);
  void on_finish();

  /// The warp's latest wait, if it passed on a phase that the warp had waited for before.
  std::optional<Site> stale_wait_of(const Warp& warp) const;

 private:
  struct Phase {
    Past past;
    std::optional<Actor> copy;  ///< One that delivered bytes to it.
    bool awaited = false;
    std::optional<Actor>
        surplus;  ///< An arrival at the next phase that could have been one at this.
    std::optional<Actor> stale_wait;  ///< One that passed again on the phase before it.
  };

  struct State {
    const Mbarrier* barrier = nullptr;
    Actor initializer;
    Stamp initialized;
    bool fenced = false;
    u32 component = 0;
    u32 first_time = 0;  ///< Of that component when it was initialised.
    u32 time = 0;
    std::array<Phase, 3> phases;  ///< The current one, and the two before it.
    std::unordered_map<const Warp*, u32> passed;
  };

  void initialize(const SyncEvent& event);
  void check_initialized(State& state, const SyncEvent& event, const Past& past);
  void deliver(State& state, const SyncEvent& event, const Past& past);
  void complete(State& state);
  void test(State& state, const SyncEvent& event);
  void check_awaited(const State& state, bool at_end);
  /// Whether the phase `back` before the current one is surely complete.
  static bool is_known(const State& state, std::size_t back, const Clock& clock);
  void report(FindingKind kind, std::string message, std::string help, std::vector<Site> sites,
              Severity severity = Severity::error);

  Cluster& cluster_;
  Order& order_;
  std::map<u64, State> states_;
  std::vector<State*> unfenced_;
  std::unordered_map<const Warp*, Actor> stale_waits_;
};

}  // namespace tcsim::sim
