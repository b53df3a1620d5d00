// The one way to run a launch: any number of times, each from the memory that it started with.
//
// A journal saves each page of global memory before a run first writes to it. The next run, or the
// end of the Replay, puts those pages back. Only `keep` lets the program see a run's results.
#pragma once

#include "sim/check/launch_state.h"

namespace tcsim::sim {

/// How one run differs from a plain, unchecked run with the launch's own options.
struct Variation {
  /// Turns the checks on. They refine the plan wherever it proves too coarse to decide a race.
  TrackingPlan* tracking = nullptr;
  /// Lets the checks end the run early, with no outcome, once they know that the plan is too
  /// coarse.
  bool may_stop_early = false;
  Poison poison{};
  ReadReplacement replacement{};
  /// Starts the clusters, and the warps of each, in about the opposite of their usual order.
  bool reverses_order = false;
  /// The schedule that a card most likely takes: warps keep pace with each other, and asynchronous
  /// work takes a fixed time.
  bool in_lockstep = false;
  /// If not zero, the warps of the first few clusters take one step in turn, until their cluster
  /// has run this many. The other clusters run only if those wait for them.
  u64 interleaved_steps = 0;
  std::optional<u64> step_budget{};  ///< Lowers the launch's own budget.
  bool on_one_thread = false;
  /// Runs one cluster and no other. If it waits for another, the outcome is not `finished`.
  std::optional<u64> lone_cluster{};
};

class Replay {
 public:
  Replay(const Dispatch& dispatch, RunOptions options);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  /// Memory holds this run's results until the next run. A listener may end the run by throwing.
  Outcome run(const Variation& variation, const ListenerFactory& listeners = {});
  /// Leaves memory as it is when the Replay ends. Calling this before the only run saves the cost
  /// of the journal.
  void keep() { is_kept_ = true; }
  /// Call after the run that the program sees. Later runs then never wait for the program's other
  /// work, and report the launch as complete, so that a progress bar does not go back.
  void stand_alone();

  /// False for a launch that takes turns with other work, which cannot be undone.
  bool can_repeat() const { return dispatch_.order == nullptr || !dispatch_.order->runs_once; }
  int threads() const { return options_.threads; }
  const Dispatch& dispatch() const { return dispatch_; }
  Journal& journal() { return journal_; }
  /// What the checkers of the last run shared, or null if it was unchecked.
  const std::shared_ptr<LaunchState>& checks() const { return checks_; }

 private:
  Dispatch dispatch_;
  RunOptions options_;
  Journal journal_;
  std::shared_ptr<LaunchState> checks_;
  bool is_kept_ = false;
};

}  // namespace tcsim::sim
