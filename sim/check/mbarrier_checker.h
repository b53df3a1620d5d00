// mbarriers: what their phases order, and the ways in which their protocol breaks.
#pragma once

#include "sim/check/async_order.h"

namespace tcsim::sim {

class MbarrierChecker {
 public:
  MbarrierChecker(Cluster& cluster, HappensBefore& order, AsyncOrder& async)
      : cluster_(cluster), order_(order), async_(async) {}

  /// For fences, and the events of mbarriers.
  void on_sync(const SyncEvent& event);
  /// For a store or a copy to the bytes of a valid mbarrier.
  void on_overwrite(const Actor& actor, u64 address);
  void on_finish();

  /// The warp's latest wait, if it passed on a phase that the warp had waited for before.
  std::optional<Site> stale_wait_of(const Warp& warp) const;
  /// Improves the help of a race with a copy, if the warp waited on another mbarrier than the
  /// copy's.
  void explain_wait(const Warp& warp, u64 signalled, Finding& finding) const;

 private:
  struct Phase {
    std::vector<Epoch> arrivals;
    std::optional<Actor> copy;  ///< A copy that delivered bytes in this phase.
    bool awaited = false;
    /// An arrival of the next phase that could have counted for this one.
    std::optional<Actor> surplus;
    std::optional<Actor> stale_wait;  ///< A wait that passed a second time on the previous phase.
  };
  /// The clocks that arrivals have released, from the mbarrier's own CTA and from other CTAs.
  struct Released {
    VectorClock near;
    VectorClock far;
  };
  /// A wait that passed.
  struct Wait {
    Actor actor;
    u64 address = 0;
    u32 time = 0;           ///< One more than the mbarrier's.
    bool is_stale = false;  ///< Whether the warp had waited for the same phase before.
    bool repeats = false;   ///< Whether that was at the same op, on a later phase than the first.
  };

  struct State {
    const Mbarrier* barrier = nullptr;
    Actor initializer;
    Epoch initialized;
    bool fenced = false;
    u32 component = 0;
    u32 first_time = 0;  ///< The component's time at the initialisation.
    u32 time = 0;
    std::array<Phase, 3> phases{};  ///< The current phase, and the two before it.
    Released arrived{};
    Released completed{};
    std::unordered_map<const Warp*, Wait> passed{};
    std::vector<Epoch> uses{};
    std::optional<Actor> overwriter{};
    /// A wait that passed twice on one phase of another mbarrier, just before an arrival at this
    /// one.
    std::optional<Wait> early_arrival{};
  };

  bool knows(const Actor& actor, Epoch epoch);
  /// Whether the actor is ordered after the end of the phase that is `back` before the current one.
  bool knows_phase(const State& state, std::size_t back, const Actor& actor);
  bool knows_uses(const State& state, const Actor& actor);
  void initialize(const SyncEvent& event);
  void check_valid(State& state, const SyncEvent& event);
  void contribute(State& state, const SyncEvent& event);
  void check_delivery(State& state, const SyncEvent& event);
  void complete(State& state);
  void test(State& state, const SyncEvent& event);
  void check_awaited(const State& state, bool at_end);

  Cluster& cluster_;
  HappensBefore& order_;
  AsyncOrder& async_;
  std::map<u64, State> states_;
  std::vector<State*> unfenced_;
  std::unordered_map<const Warp*, Wait> last_waits_;
};

}  // namespace tcsim::sim
