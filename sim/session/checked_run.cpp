#include "sim/session/checked_run.h"

namespace tcsim::sim {
namespace {

class Checker {
 public:
  explicit Checker(Replay& replay) : replay_(replay), order_(replay.dispatch().order) {}

  CheckedRun run(const ListenerFactory& listeners) && {
    std::optional<Outcome> outcome = run_once(!listeners, listeners);
    if (needs_another_run()) outcome = refine(listeners ? std::move(outcome) : std::nullopt);
    CheckedRun result{*std::move(outcome), replay_.checks()};
    if (!result.outcome.unwritten_reads.empty() && can_repeat()) try_poison(result.outcome);
    return result;
  }

 private:
  bool can_repeat() const { return order_ == nullptr || !order_->runs_once; }

  /// Returns nothing if the run stopped early, because its tracking was too coarse.
  std::optional<Outcome> run_once(bool may_stop_early, const ListenerFactory& listeners = {},
                                  const Poison& poison = {}) try {
    return replay_.run({&plan_, may_stop_early, poison, on_one_thread_}, listeners);
  } catch (const TrackingTooCoarse&) {
    return std::nullopt;
  }

  /// Which access of a race between clusters comes first depends on the host's threads. A run on
  /// one thread makes the finding repeatable.
  bool needs_another_run() {
    const LaunchState& checks = *replay_.checks();
    const bool is_unsure = checks.has_race_between_clusters && replay_.threads() != 1 &&
                           !std::exchange(on_one_thread_, true);
    return can_repeat() && (checks.needs_another_run() || is_unsure);
  }

  /// Reruns the launch with finer tracking. If listeners saw the first run finish, memory keeps
  /// that run's results, and the reruns supply only findings.
  Outcome refine(std::optional<Outcome> heard) {
    const Journal::State results = heard ? replay_.journal().current() : Journal::State{};
    std::optional<Outcome> outcome;
    do {
      outcome = run_once(true);
    } while (needs_another_run());
    if (!heard || !heard->finished) return *std::move(outcome);
    replay_.journal().restore(results);
    outcome->printed = std::move(heard->printed);
    return *std::move(outcome);
  }

  void try_poison(Outcome& outcome) {
    // A poisoned run that hangs has answered the question, so it must not wait for other work.
    if (order_ != nullptr) order_->make_way = nullptr;
    Journal& journal = replay_.journal();
    const Journal::State results = journal.current();
    replay_.hold_progress();
    confirm_unwritten_reads(outcome, [&](const Poison& poison) {
      const std::optional<Outcome> again = run_once(poison.lines.empty(), {}, poison);
      replay_.checks()->remove_poison();
      return !again || !again->finished || !journal.equals(results);
    });
    journal.restore(results);
  }

  Replay& replay_;
  LaunchOrder* order_;
  TrackingPlan plan_;
  bool on_one_thread_ = false;
};

}  // namespace

CheckedRun run_checked(Replay& replay, const ListenerFactory& listeners) {
  return Checker(replay).run(listeners);
}

}  // namespace tcsim::sim
