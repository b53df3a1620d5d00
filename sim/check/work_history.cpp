#include "sim/check/work_history.h"

namespace tcsim::sim {
namespace {

/// Whether every access that can race with `older` can also race with `newer`.
bool can_replace(AccessClass newer, AccessClass older) {
  return std::ranges::all_of(kAccessClasses, [&](AccessClass third) {
    return !can_race(third, older) || can_race(third, newer);
  });
}

}  // namespace

std::optional<u64> AllocationHistory::Entry::find(u64 base, u64 offset, u64 count) const {
  const u64 end = std::min(offset + count, base + kBlockBytes);
  for (u64 at = std::max(offset, base); at < end; at += 64 - at % 64) {
    const u64 bits = bytes ? (*bytes)[(at - base) / 64] >> at % 64 : 1;
    if (bits != 0 && at + std::countr_zero(bits) < end) return at + std::countr_zero(bits);
  }
  return std::nullopt;
}

bool AllocationHistory::Entry::meets(const Mask& mask) const {
  return !bytes || !std::ranges::equal(*bytes, mask, [](u64 a, u64 b) { return (a & b) == 0; });
}

bool AllocationHistory::Entry::remove(const Mask& mask) {
  if (std::ranges::count(mask, ~u64{0}) == std::ssize(mask)) return true;
  if (!bytes) (bytes = std::make_unique<Mask>())->fill(~u64{0});
  u64 left = 0;
  for (std::size_t i = 0; i < mask.size(); ++i) left |= (*bytes)[i] &= ~mask[i];
  return left == 0;
}

const AllocationHistory* WorkHistory::of(u64 allocation) const {
  const auto found = allocations_.find(allocation);
  return found != allocations_.end() ? &found->second : nullptr;
}

void WorkHistory::inherit(u64 allocation, std::string description, StreamMoment moment,
                          AccessClass use) {
  AllocationHistory& past = allocations_[allocation];
  past.everywhere_.emplace_back(
      AllocationHistory::Entry{std::make_shared<PastWork>(PastWork{std::move(description)}),
                               moment},
      use);
  past.latest_.raise(moment);
}

// Each stored clock is closed already, so one pass is enough.
StreamClock WorkHistory::closure(StreamClock clock) const {
  for (const auto& [chain, by_time] : learned_) {
    const auto next = by_time.upper_bound(clock.time_on(chain));
    if (next != by_time.begin()) clock.merge(std::prev(next)->second);
  }
  return clock;
}

StreamClock WorkHistory::behind(const PastAccess& flag) const {
  StreamClock clock = flag.work->after;
  clock.raise(flag.moment);
  return closure(std::move(clock));
}

RunningWork::RunningWork(WorkHistory& history, const WorkOrder& order, std::string description)
    : history_(history),
      end_(order.moment),
      work_(std::make_shared<PastWork>(PastWork{std::move(description)})),
      at_start_(history.closure(order.presumed)),
      complete_(at_start_),
      certain_(history.closure(order.after.complete)) {
  at_start_.merge(history.closure(order.after.early));
  complete_.merge(certain_);
}

const AllocationHistory* RunningWork::concurrent_in(u64 allocation, bool may_grow) {
  if (may_grow) return &history_.allocations_[allocation];
  const AllocationHistory* past = history_.of(allocation);
  return past != nullptr && !past->is_covered_by(at_start_) ? past : nullptr;
}

StreamClock RunningWork::acquire(const PastAccess& flag) {
  StreamClock ordered = history_.behind(flag);
  const std::lock_guard lock(mutex_);
  certain_.merge(ordered);
  has_acquired_ = true;
  return ordered;
}

StreamClock RunningWork::released() const {
  StreamClock clock = certain_;
  clock.raise(end_.tick(releases_));
  return clock;
}

void RunningWork::add(const Footprint& footprint) {
  using enum AccessClass;
  releases_ += footprint.has_released ? 1 : 0;
  const StreamMoment flags = end_.tick(releases_);
  const StreamMoment unreleased = end_.tick(releases_ + 1);
  work_->signals_host |= footprint.has_released || footprint.has_system_write;
  if (std::exchange(has_acquired_, false)) history_.learned_[end_.chain][flags.time] = certain_;
  for (const auto& [address, touched] : footprint.allocations) {
    for (const AccessClass use : {read, write})
      add(address, touched[use], use, footprint.has_released ? flags : unreleased);
    add(address, touched[coherent_read], coherent_read, flags);
  }
  for (const auto& [address, touched] : footprint.unreleased) {
    for (const AccessClass use : {read, write}) add(address, touched[use], use, unreleased);
  }
  // Flags come last, so that this work's own plain writes do not replace them.
  for (const auto& [address, touched] : footprint.allocations) {
    if (!touched[coherent_write].is_empty()) work_->after = certain_;
    add(address, touched[coherent_write], coherent_write, flags);
  }
}

void RunningWork::add_creation(u64 allocation) {
  history_.allocations_[allocation].everywhere_.clear();  // A graph's allocation comes back.
  history_.inherit(allocation, work_->description, end_, AccessClass::write);
}

void RunningWork::add(u64 allocation, const ByteSet& bytes, AccessClass use, StreamMoment moment) {
  if (bytes.is_empty()) return;
  AllocationHistory& past = history_.allocations_[allocation];
  if (past.is_covered_by(certain_)) past.latest_ = StreamClock();
  past.latest_.raise(moment);
  Mask mask{};
  std::optional<u64> block;
  const auto flush = [&] {
    if (block) add_to_block(allocation, past.blocks_[*block], std::exchange(mask, {}), use, moment);
  };
  bytes.for_each_word([&](u64 index, u64 bits) {
    if (block != index / mask.size()) flush();
    block = index / mask.size();
    mask[index % mask.size()] = bits;
  });
  flush();
}

void RunningWork::add_to_block(u64 allocation, AllocationHistory::Block& block, const Mask& mask,
                               AccessClass use, StreamMoment moment) {
  // Any number of accesses that cannot race with this one may be concurrent. Replacing them only
  // saves memory, so only the newest are looked at.
  constexpr std::ptrdiff_t kMostCompatible = 16;
  for (const AccessClass other : kAccessClasses) {
    std::vector<Entry>& entries = block[static_cast<int>(other)];
    const bool conflicts = can_race(use, other);
    const bool replaces = can_replace(use, other);
    const auto first = conflicts ? entries.begin()
                                 : entries.end() - std::min(kMostCompatible, std::ssize(entries));
    for (auto entry = first; entry != entries.end(); ++entry) {
      const bool is_certain =
          entry->work == work_ ? entry->moment.time <= moment.time : certain_.covers(entry->moment);
      if (!is_certain && !complete_.covers(entry->moment)) continue;
      if (!is_certain && conflicts && !thread_conflict && entry->meets(mask))
        thread_conflict = {allocation, entry->work->description};
      if (replaces && entry->remove(mask)) entry->work = nullptr;
    }
    entries.erase(
        std::remove_if(first, entries.end(), [](const Entry& entry) { return !entry.work; }),
        entries.end());
  }
  const bool is_whole = std::ranges::count(mask, ~u64{0}) == std::ssize(mask);
  block[static_cast<int>(use)].push_back(
      {work_, moment, is_whole ? nullptr : std::make_unique<Mask>(mask)});
}

}  // namespace tcsim::sim
