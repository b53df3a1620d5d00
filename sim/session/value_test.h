// Does the value matter? One test for racing loads, never-written bytes and reads past an end.
//
// A card gives such a read some value, and goes on. The read is harmless if replays that give it
// other values leave every output as it was: global memory, the text that is printed, and whether
// the launch faults. The other values are poison, and for a race also the competing value, since a
// flag may take a branch for one value alone. When in doubt, the value matters.
#pragma once

#include "sim/session/replay.h"
#include "sim/session/undefined_results.h"

namespace tcsim::sim {

/// A step budget for replays of a launch, so that poison in a loop's bound cannot prolong one much.
inline u64 step_budget_after(const Outcome& outcome) { return 4 * outcome.steps + (1 << 22); }

class ValueTest {
 public:
  /// Memory must hold the results of `outcome`, which the checked `run` gave. It holds them again
  /// when the test is destroyed.
  ValueTest(Replay& replay, Variation run, const Outcome& outcome);
  ValueTest(const ValueTest&) = delete;
  ValueTest& operator=(const ValueTest&) = delete;
  ~ValueTest() { replay_.journal().restore(results_); }

  /// Of the races with these identities, those whose reads cannot change an output, each with the
  /// instruction that reads.
  std::map<std::string, const ir::Instruction*> harmless_races(const std::set<std::string>& races);
  /// The PTX line of an undefined read that can change an output, if any of these can.
  /// `try_zeros` is for reads that did not find zeros in the first run.
  std::optional<int> undefined_read_that_matters(const std::set<int>& lines, bool try_zeros);
  /// The bytes of global memory whose values depend on undefined reads. Returns nothing if those
  /// reads also decide which bytes are written, what is printed or whether the launch faults.
  std::optional<AllocatedBytes> undefined_results(const std::set<int>& lines, u64 hash_of_writes);

 private:
  /// What a run has done besides writing memory.
  struct Effects {
    std::string printed;
    std::optional<std::string> fault;  ///< The identity of the finding that stopped the run.

    static Effects of(const Outcome& outcome);
    bool operator==(const Effects&) const = default;
  };

  const Journal::State& reference() const { return serial_results_ ? *serial_results_ : results_; }
  bool races_matter(const std::set<std::string>& races, const RaceLog& all);
  bool changes_output(const Poison& poison, const ReadReplacement& replacement = {});
  Effects run(const Poison& poison, const ReadReplacement& replacement);

  Replay& replay_;
  Variation run_;
  const Journal::State results_;
  Effects effects_;
  /// The memory that replays are compared with, if not `results_`: that of a run on one thread.
  std::optional<Journal::State> serial_results_;
};

}  // namespace tcsim::sim
