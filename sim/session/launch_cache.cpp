#include "sim/session/launch_cache.h"

#include <cstring>

namespace tcsim::sim {
namespace {

using Word = LaunchCache::Word;

constexpr std::size_t kMostEntries = 4096;
constexpr u64 kMostWords = (256 << 20) / sizeof(Word);

/// Calls `visit(offset, count, saved)` for each run of the words' bytes.
template <class Visit>
void for_each_saved_run(const std::vector<Word>& words, Visit visit) {
  for (const Word& word : words) {
    auto of_run = [&](u64 at, u64 count) {
      visit(64 * word.index + at, count, &word.bytes.at(at));
    };
    for_each_run_of(word.bits, 0, of_run);
  }
}

/// Whether other work, or the host, could use an allocation while the launch runs.
bool is_contended(const Dispatch& dispatch, u64 address) {
  return address < kHostEnd || dispatch.order->work->concurrent_in(address) != nullptr;
}

bool is_unchanged(const LaunchCache::Touched& touched, const Dispatch& dispatch,
                  const UndefinedResults& undefined) {
  const Allocation* now = dispatch.memory.near(touched.address);
  if (now == nullptr || now->address != touched.address || now->bytes.size() != touched.size ||
      now->read_only != touched.read_only || is_contended(dispatch, touched.address) ||
      !undefined.causes_in(*now, 0, touched.size).empty())
    return false;
  bool is_same = true;
  for (const AccessClass use : {AccessClass::read, AccessClass::coherent_read}) {
    for_each_saved_run(touched.words.at(static_cast<int>(use)),
                       [&](u64 at, u64 count, const std::byte* saved) {
                         is_same = is_same && std::memcmp(&now->bytes[at], saved, count) == 0 &&
                                   (!now->initialized || now->initialized->contains(at, count));
                       });
  }
  return is_same;
}

/// Whether a run has left no question open, and depended on nothing but the bytes that it read.
bool is_repeatable(const Dispatch& dispatch, const CheckedRun& run, const Report& report) {
  const auto is_private = [&](const auto& entry) {
    return !is_contended(dispatch, entry.first) &&
           entry.second[AccessClass::coherent_write].is_empty();
  };
  return report.finished && report.unchecked.empty() && !run.undefined_results &&
         std::ranges::count(report.findings, Severity::error, &Finding::severity) == 0 &&
         !run.checks->has_read_poison && !run.checks->has_updated_global &&
         std::ranges::all_of(dispatch.order->footprint.allocations, is_private);
}

std::span<std::byte> constants_of(const Dispatch& dispatch) {
  return dispatch.memory.near(dispatch.program.constant_bank)->bytes;
}

void save_words(LaunchCache::Record& record, const Dispatch& dispatch, AccessClass use) {
  for (LaunchCache::Touched& touched : record.allocations) {
    const std::span<std::byte> bytes = dispatch.memory.near(touched.address)->bytes;
    std::vector<Word>& words = touched.words.at(static_cast<int>(use));
    dispatch.order->footprint.allocations.at(touched.address)[use].for_each_word(
        [&](u64 index, u64 bits) {
          // Only the bytes that were accessed are known to be mapped.
          Word& word = words.emplace_back(Word{index, bits, {}});
          auto save = [&](u64 at, u64 count) {
            std::memcpy(&word.bytes.at(at), &bytes[64 * index + at], count);
          };
          for_each_run_of(bits, 0, save);
        });
  }
}

}  // namespace

LaunchCache::Entry* LaunchCache::find(const Dispatch& dispatch, const RunOptions& options) {
  // The state of the heap is in no footprint.
  const auto has = [&](const char* name) {
    return dispatch.program.module->find_function(name) != nullptr;
  };
  if (!options.check || options.timeline || dispatch.order == nullptr ||
      dispatch.order->runs_once || !dispatch.sample.empty() || has("malloc") || has("free"))
    return nullptr;
  if (entries_.size() >= kMostEntries || words_ > kMostWords) clear();
  return &entries_[{&dispatch.program,
                    dispatch.geometry,
                    {dispatch.parameters.begin(), dispatch.parameters.end()},
                    options.seed,
                    options.step_budget,
                    options.expect}];
}

const Report* LaunchCache::reuse(const Entry& entry, const Dispatch& dispatch,
                                 const UndefinedResults& undefined) {
  if (!entry.record || !std::ranges::equal(entry.record->constants, constants_of(dispatch)) ||
      !std::ranges::all_of(entry.record->allocations, [&](const Touched& touched) {
        return is_unchanged(touched, dispatch, undefined);
      }))
    return nullptr;
  for (const Touched& touched : entry.record->allocations) {
    const Allocation& allocation = *dispatch.memory.near(touched.address);
    AllocationFootprint& footprint =
        dispatch.order->footprint.allocations.try_emplace(touched.address, touched.size)
            .first->second;
    for (const AccessClass use : kAccessClasses) {
      for_each_saved_run(touched.words.at(static_cast<int>(use)),
                         [&](u64 at, u64 count, const std::byte* saved) {
                           footprint[use].add(at, count);
                           if (is_write(use)) std::memcpy(&allocation.bytes[at], saved, count);
                         });
    }
    if (allocation.initialized) allocation.initialized->add(footprint[AccessClass::write]);
  }
  ++reuses_;
  return &entry.record->report;
}

void LaunchCache::add(Entry& entry, Replay& replay, const CheckedRun& run, const Report& report) {
  // Most launches never repeat, and most that do read other bytes each time. So only the second run
  // is saved, then the fourth, and so on.
  const Dispatch& dispatch = replay.dispatch();
  if (++entry.runs == 1 || !std::has_single_bit(entry.runs) ||
      !is_repeatable(dispatch, run, report))
    return;
  const std::span<std::byte> constants = constants_of(dispatch);
  Record record{report, {constants.begin(), constants.end()}};
  u64 words = constants.size() / sizeof(Word);
  for (const auto& [address, footprint] : dispatch.order->footprint.allocations) {
    record.allocations.push_back(
        {address, footprint.size(), dispatch.memory.near(address)->read_only});
    for (const AccessClass use : kAccessClasses)
      footprint[use].for_each_word([&](u64, u64) { ++words; });
  }
  if (words > kMostWords / 2) return;
  save_words(record, dispatch, AccessClass::write);
  const Journal::State results = replay.journal().current();
  replay.journal().rewind();
  save_words(record, dispatch, AccessClass::read);
  save_words(record, dispatch, AccessClass::coherent_read);
  replay.journal().restore(results);
  words_ += words;
  entry.record = std::move(record);
}

void LaunchCache::clear() {
  entries_.clear();
  words_ = 0;
}

}  // namespace tcsim::sim
