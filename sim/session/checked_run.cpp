#include "sim/session/checked_run.h"

#include "sim/rules/finding_set.h"
#include "sim/rules/kernel_name.h"
#include "sim/rules/rule_id.h"
#include "sim/session/value_test.h"

namespace tcsim::sim {
namespace {

bool is_error(const Finding& finding) { return finding.severity == Severity::error; }

/// Whether any of the findings names an instruction, or a copy of it that unrolling made.
bool names_site(const std::vector<Finding>& findings, const Site& wanted) {
  return std::ranges::any_of(findings, [&](const Finding& finding) {
    return std::ranges::any_of(finding.sites, [&](const Site& site) {
      return site.ptx_line == wanted.ptx_line ||
             (!site.inlined.empty() && site.inlined == wanted.inlined);
    });
  });
}

class Checker {
 public:
  Checker(Replay& replay, const Variation& schedule, std::set<std::string>& harmful_races)
      : replay_(replay), run_(schedule), harmful_races_(harmful_races) {}

  /// Runs the launch until its tracking is fine enough. If the `listeners` saw the first run
  /// finish, memory keeps that run's results, and the reruns supply only findings.
  CheckedRun run(const ListenerFactory& listeners) {
    std::optional<Outcome> outcome = run_once(listeners);
    if (!needs_another_run()) return {*std::move(outcome), replay_.checks()};
    const std::optional<Outcome> heard = listeners ? std::move(outcome) : std::nullopt;
    const Journal::State results = heard ? replay_.journal().current() : Journal::State{};
    do {
      outcome = run_once({});
    } while (needs_another_run());
    if (heard && heard->finished) {
      replay_.journal().restore(results);
      outcome->printed = heard->printed;
    }
    return {*std::move(outcome), replay_.checks()};
  }

  /// Drops the races whose values cannot matter, and adds an undefined read whose value does.
  void test_values(CheckedRun& run) {
    Outcome& outcome = run.outcome;
    std::set<std::string> races;
    for (const Finding& finding : outcome.findings) {
      if (outcome.finished && run.checks->has_racing_read(finding))
        races.insert(identity_of(finding));
    }
    std::erase_if(races, [&](const std::string& race) { return harmful_races_.contains(race); });
    if (races.empty() && outcome.undefined_reads.empty()) return;
    ValueTest test(replay_, run_, outcome);
    if (!races.empty()) excuse_races(outcome, races, test);
    blame_undefined_read(run, test);
  }

 private:
  /// Returns nothing if the run stopped early, because its tracking was too coarse.
  std::optional<Outcome> run_once(const ListenerFactory& listeners) try {
    run_.may_stop_early = !listeners;
    return replay_.run(run_, listeners);
  } catch (const TrackingTooCoarse&) {
    return std::nullopt;
  }

  /// Which access of a race between clusters comes first depends on the host's threads. A run on
  /// one thread makes the finding repeatable.
  bool needs_another_run() {
    const LaunchState& checks = *replay_.checks();
    const bool is_unsure = checks.has_race_between_clusters && replay_.threads() != 1 &&
                           !std::exchange(run_.on_one_thread, true);
    return replay_.can_repeat() && (checks.needs_another_run() || is_unsure);
  }

  void excuse_races(Outcome& outcome, const std::set<std::string>& races, ValueTest& test) {
    const auto harmless = test.harmless_races(races);
    FindingSet kept;
    for (Finding& finding : outcome.findings) {
      const std::string race = identity_of(finding);
      const auto read = harmless.find(race);
      if (read == harmless.end()) {
        if (races.contains(race)) harmful_races_.insert(race);
        kept.add(std::move(finding));
      } else if (is_error(finding) &&
                 (read->second->operation != Operation::load || !read->second->result_is_used)) {
        // A load whose result only some threads use gets no warning: compilers repeat a load in
        // spare threads on purpose.
        kept.add(make_finding("race/unused-value",
                              finding.message + ", but the value that is read changes no result",
                              std::move(finding.sites)));
      }
    }
    outcome.findings = kept.take();
  }

  /// A race explains a read that comes too early, and other errors may explain any read. The fault
  /// that stopped a launch may itself come from an undefined pointer or index.
  void blame_undefined_read(CheckedRun& run, ValueTest& test) const {
    Outcome& outcome = run.outcome;
    std::vector<Finding> errors;
    std::ranges::copy_if(outcome.findings, std::back_inserter(errors), is_error);
    const auto is_race = [](const Finding& error) { return error.kind == FindingKind::race; };
    if (outcome.finished ? !std::ranges::all_of(errors, is_race) : errors.size() != 1) return;
    const bool has_races = outcome.finished && !errors.empty();
    std::set<int> lines;
    for (const auto& [line, read] : outcome.undefined_reads) {
      if (!has_races || !names_site(errors, read.sites[0])) lines.insert(line);
    }
    if (lines.empty()) return;
    const auto line = test.undefined_read_that_matters(lines, run.checks->has_read_poison);
    if (!line) return;
    if (has_races) {
      Finding read = outcome.undefined_reads.at(*line);
      if (read.rule != RuleId("uninitialized/register")->id) mark_as_consequence(read, errors[0]);
      return outcome.findings.push_back(std::move(read));
    }
    outcome.findings.insert(outcome.findings.begin(), outcome.undefined_reads.at(*line));
    // Only a launch in a program has later work that could mask its results.
    if (outcome.finished && replay_.dispatch().order != nullptr && !run_.reverses_order &&
        run_.interleaved_steps == 0)
      run.undefined_results = test.undefined_results(lines, run.checks->hash_of_writes());
  }

  Replay& replay_;
  Variation run_;
  std::set<std::string>& harmful_races_;
};

void add_history_limits(const LaunchState& checks, Outcome& outcome) {
  for (std::string& note : checks.unchecked()) {
    if (!contains(outcome.unchecked, note)) outcome.unchecked.push_back(std::move(note));
  }
}

/// In reverse order, accesses that a lock or a ticket happened to separate can race.
Variation reversed(TrackingPlan& plan, const Outcome& first) {
  // Host threads blur the order, but a long launch cannot afford to do without them.
  constexpr u64 kMostSerialSteps = 1 << 26;
  return {.tracking = &plan,
          .reverses_order = true,
          .step_budget = step_budget_after(first),
          .on_one_thread = first.steps < kMostSerialSteps};
}

/// In step, a thread sees a lock or a slot that another has taken and not yet finished with.
/// Threads that contend for a lock in step can poll for far longer than they work, so the usual
/// schedule takes over after a few times the steps of an average cluster.
Variation interleaved(TrackingPlan& plan, const Outcome& first, u64 clusters) {
  return {.tracking = &plan,
          .interleaved_steps = (1 << 16) + 4 * first.steps / clusters,
          .on_one_thread = true};
}

/// Replays a launch whose threads were ordered by who came first, and adds the errors of that run.
void try_another_order(Replay& replay, const Variation& schedule,
                       std::set<std::string>& harmful_races, Outcome& outcome) {
  if (std::ranges::any_of(outcome.findings, is_error)) return;
  const Journal::State results = replay.journal().current();
  Checker checker(replay, schedule, harmful_races);
  CheckedRun other = checker.run({});
  std::erase_if(other.outcome.undefined_reads,
                [&](const auto& read) { return outcome.undefined_reads.contains(read.first); });
  checker.test_values(other);
  replay.journal().restore(results);
  // A kernel may rely on earlier CTAs having started, as cards start them, so a hang in reverse
  // order proves nothing.
  std::erase_if(other.outcome.findings, [&](const Finding& finding) {
    return !is_error(finding) || (schedule.reverses_order && finding.kind == FindingKind::deadlock);
  });
  if (!schedule.reverses_order)
    std::ranges::move(other.outcome.unchecked, std::back_inserter(outcome.unchecked));
  add_history_limits(*other.checks, outcome);
  for (Finding& finding : other.outcome.findings)
    finding.message += schedule.reverses_order ? ", when the CTAs and warps start in another order"
                                               : ", when the CTAs and warps run in step";
  outcome.findings.insert(outcome.findings.begin(), other.outcome.findings.begin(),
                          other.outcome.findings.end());
}

/// The usual schedule makes the most of a race, so that its results are often wrong where a card's
/// are right. A test suite would then fail its own checks too, and hide the one cause.
void give_likely_results(Replay& replay, Outcome& outcome) {
  const Journal::State results = replay.journal().current();
  Outcome likely = replay.run({.in_lockstep = true, .step_budget = step_budget_after(outcome)});
  if (!likely.finished) return replay.journal().restore(results);
  outcome.printed = std::move(likely.printed);
}

}  // namespace

void mark_as_consequence(Finding& finding, const Finding& cause) {
  finding.help = fmt::format("this may follow from the earlier error [{}], so fix that first{}{}",
                             cause.rule, finding.help.empty() ? "" : "; otherwise, ", finding.help);
}

CheckedRun run_checked(Replay& replay, const ListenerFactory& listeners,
                       std::set<std::string>& harmful_races) {
  TrackingPlan plan;
  Checker checker(replay, {&plan}, harmful_races);
  CheckedRun run = checker.run(listeners);
  Outcome& outcome = run.outcome;
  for (const std::string_view name : replay.dispatch().program.unsearched_functions) {
    outcome.unchecked.push_back(make_note(
        "function-limit", fmt::format("whether {} reads unset registers", kernel_title(name))));
  }
  add_history_limits(*run.checks, outcome);
  if (!replay.can_repeat()) {
    for (const auto& [line, read] : outcome.undefined_reads) {
      outcome.unchecked.push_back(
          fmt::format("whether the undefined value that ptx {} reads matters, since the kernel "
                      "took turns with other work [took-turns]",
                      line));
    }
    return run;
  }
  replay.stand_alone();
  checker.test_values(run);
  if (run.checks->has_taken_turns && outcome.finished) {
    try_another_order(replay, reversed(plan, outcome), harmful_races, outcome);
    if (replay.dispatch().program.has([](const ir::Instruction& each) {
          return each.memory.compares || each.memory.exchanges;
        }))
      try_another_order(replay,
                        interleaved(plan, outcome, volume(replay.dispatch().geometry.clusters())),
                        harmful_races, outcome);
  }
  const bool has_race = std::ranges::any_of(outcome.findings, [](const Finding& finding) {
    return is_error(finding) && finding.kind == FindingKind::race;
  });
  if (has_race && outcome.finished && !listeners && replay.dispatch().order != nullptr)
    give_likely_results(replay, outcome);
  return run;
}

}  // namespace tcsim::sim
