#include "sim/session/value_test.h"

#include "sim/rules/finding_set.h"

namespace tcsim::sim {
namespace {

/// A NaN or -1 in every format.
constexpr std::byte kNan{0xff};
/// A large number in every format, for the maxima and comparisons that ignore a NaN.
constexpr std::byte kLarge{0x7b};

/// Whether right results can differ from run to run on several host threads, as float sums do.
bool depends_on_host_threads(const Dispatch& dispatch) {
  return volume(dispatch.geometry.clusters()) > 1 &&
         (dispatch.program.module->find_function("malloc") != nullptr ||
          dispatch.program.has([](const ir::Instruction& each) {
            return each.operation == Operation::bulk_reduction ||
                   (each.memory.access && each.memory.order != Ordering::weak &&
                    one_of(each.memory.space, {Space::global, Space::generic}));
          }));
}

/// A kernel with no store to global memory, as a reduced test case may be, shows a replay nothing.
bool has_outputs(const Program& program) {
  return program.has([](const ir::Instruction& each) {
    using enum Operation;
    return one_of(each.operation, {bulk_store, bulk_reduction}) ||
           (one_of(each.operation, {store, matrix_store, async_store, atomic, reduction}) &&
            one_of(each.memory.space, {Space::global, Space::generic}));
  });
}

bool has_competing_value(const RacingReads& reads) {
  return std::ranges::any_of(reads, [](const auto& read) {
    return std::ranges::any_of(read.second.pages,
                               [](const auto& part) { return !part.second.competing.empty(); });
  });
}

}  // namespace

ValueTest::Effects ValueTest::Effects::of(const Outcome& outcome) {
  if (outcome.finished) return {outcome.printed, std::nullopt};
  return {"", outcome.findings.empty() ? "" : identity_of(outcome.findings.back())};
}

ValueTest::ValueTest(Replay& replay, Variation run, const Outcome& outcome)
    : replay_(replay),
      run_(std::move(run)),
      results_(replay.journal().current()),
      effects_(Effects::of(outcome)) {
  run_.step_budget = step_budget_after(outcome);
  run_.may_stop_early = false;
}

ValueTest::Effects ValueTest::run(const Poison& poison, const ReadReplacement& replacement) {
  run_.poison = poison;
  run_.replacement = replacement;
  const Outcome outcome = replay_.run(run_);
  replay_.checks()->remove_poison();
  return Effects::of(outcome);
}

bool ValueTest::changes_output(const Poison& poison, const ReadReplacement& replacement) {
  const auto is_unchanged = [&] {
    return run(poison, replacement) == effects_ &&
           (effects_.fault || replay_.journal().equals(reference()));
  };
  if (is_unchanged()) return false;
  if (serial_results_ || replay_.threads() == 1 ||
      !(run_.on_one_thread || depends_on_host_threads(replay_.dispatch())))
    return true;
  run_.on_one_thread = true;
  effects_ = run({}, {});
  serial_results_ = replay_.journal().current();
  return !is_unchanged();
}

bool ValueTest::races_matter(const std::set<std::string>& races, const RaceLog& all) {
  constexpr int kMostRounds = 6;
  RacingReads reads;
  for (const std::string& race : races) merge(reads, all.by_race.at(race));
  for (int round = 0; round < kMostRounds; ++round) {
    RaceLog left;
    if (changes_output({}, {&left, &reads, kNan}) || left.is_full()) return true;
    // A race that the first log lacks was hidden behind the reads that are now replaced.
    std::erase_if(left.by_race, [&](const auto& entry) {
      return !races.contains(entry.first) && all.by_race.contains(entry.first);
    });
    if (left.by_race.empty()) {
      return changes_output({}, {&left, &reads, kLarge}) ||
             (has_competing_value(reads) && changes_output({}, {&left, &reads, std::nullopt}));
    }
    for (const auto& [race, more] : left.by_race) merge(reads, more);
  }
  return true;
}

std::map<std::string, const ir::Instruction*> ValueTest::harmless_races(
    const std::set<std::string>& races) {
  constexpr std::size_t kMostSingleTests = 8;
  if (!has_outputs(replay_.dispatch().program)) return {};
  RaceLog all;
  run({}, {&all});
  std::set<std::string> tested = races;
  std::erase_if(tested, [&](const std::string& race) { return !all.by_race.contains(race); });
  if (tested.empty() || all.is_full()) return {};
  if (races_matter(tested, all)) {
    if (tested.size() == 1 || tested.size() > kMostSingleTests) return {};
    const auto matters = [&](const std::string& race) { return races_matter({race}, all); };
    // If none matters alone, the reads mask each other, and they matter together.
    if (std::erase_if(tested, matters) == 0) return {};
  }
  std::map<std::string, const ir::Instruction*> harmless;
  for (const std::string& race : tested)
    harmless[race] =
        replay_.dispatch().program.ops[all.by_race[race].begin()->first.op].instruction;
  return harmless;
}

std::optional<int> ValueTest::undefined_read_that_matters(const std::set<int>& lines,
                                                          bool try_zeros) {
  for (const std::byte byte : {kNan, kLarge, std::byte{0}}) {
    if (byte == std::byte{0} && !try_zeros) break;
    Poison poison{lines, byte};
    if (!changes_output(poison)) continue;
    while (poison.lines.size() > 1) {
      const auto middle = std::next(poison.lines.begin(), std::ssize(poison.lines) / 2);
      const Poison first_half{{poison.lines.begin(), middle}, byte};
      poison = changes_output(first_half) ? first_half : Poison{{middle, poison.lines.end()}, byte};
    }
    return *poison.lines.begin();
  }
  return std::nullopt;
}

std::optional<AllocatedBytes> ValueTest::undefined_results(const std::set<int>& lines,
                                                           u64 hash_of_writes) {
  AllocatedBytes results;
  for (const std::byte byte : {kNan, kLarge, std::byte{0}}) {
    if (run({lines, byte}, {}) != effects_ || replay_.checks()->hash_of_writes() != hash_of_writes)
      return std::nullopt;
    replay_.journal().for_each_change(reference(), [&](u64 address, u64 count) {
      const Allocation& allocation = *replay_.dispatch().memory.near(address);
      std::shared_ptr<ByteSet>& bytes = results[allocation.address];
      if (!bytes) bytes = std::make_shared<ByteSet>(allocation.bytes.size());
      bytes->add(address - allocation.address, count);
    });
  }
  return results;
}

}  // namespace tcsim::sim
