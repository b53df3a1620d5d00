#include "sim/check/launch_state.h"

#include "sim/rules/finding_set.h"
#include "sim/rules/rule_id.h"

namespace tcsim::sim {
namespace {

/// Each time that a table gains this many pages, the older ones keep only which bytes were touched.
constexpr std::size_t kMostPages = (1 << 30) / kPageBytes;
/// An allocation below this size is cheap to shadow, so it skips Tracking::bytes, which may save a
/// run.
constexpr u64 kLargeBytes = 1 << 20;

}  // namespace

ShadowPage& PageTable::operator[](u64 address) {
  if (last_.first == address) return *last_.second;
  PagePointer& page = pages_[address];
  if (!page) {
    page = new_shadow_page();
    if (++fresh_pages_ > kMostPages) {
      for (const auto& [other, old] : pages_) {
        for (ShadowPage::List& list : old->lists) list.entries = std::vector<ShadowEntry>();
      }
      fresh_pages_ = 0;
      has_forgotten_ = true;
    }
  }
  last_ = {address, page.get()};
  return *page;
}

void PageTable::forget(u64 address, u64 count) {
  ShadowEntry entry{};
  for_each_page(std::array{Range{address, count}}, entry, [&](u64 page) {
    if (const auto found = pages_.find(page); found != pages_.end())
      found->second->forget(entry.bytes);
  });
}

TrackedAllocation& LaunchState::track(u64 address) {
  const Allocation& allocation = *dispatch_.memory.near(address);
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = allocations_.find(allocation.address); found != allocations_.end())
      return found->second;
  }
  const std::lock_guard lock(mutex_);
  AllocationFootprint& footprint =
      footprint_.allocations.try_emplace(allocation.address, allocation.bytes.size()).first->second;
  const auto [entry, added] =
      allocations_.try_emplace(allocation.address, allocation, journal_, footprint);
  TrackedAllocation& tracked = entry->second;
  if (!added) return tracked;
  if (const auto planned = plan_.find(allocation.address); planned != plan_.end())
    tracked.tracking = planned->second;
  if (allocation.initialized && !allocation.initialized->is_full()) {
    tracked.initialized = allocation.initialized.get();
    if (poisons) tracked.poisoned = std::make_unique<ByteSet>(allocation.bytes.size());
  }
  if (LaunchOrder* order = dispatch_.order) {
    // Later work may race with any of the launch's reads, so their bytes are always recorded.
    tracked.tracking =
        order->runs_once ? Tracking::grid : std::max(tracked.tracking, Tracking::bytes);
    tracked.concurrent = order->work->concurrent_in(allocation.address, order->runs_once);
    if (order->runs_once) order->end_turn = [this] { return end_turn(); };
  }
  return tracked;
}

void LaunchState::move_up(TrackedAllocation& tracked, Tracking least) {
  if (tracked.has_moved_up.load() || tracked.has_moved_up.exchange(true)) return;
  if (tracked.allocation.bytes.size() < kLargeBytes) least = std::max(least, Tracking::cluster);
  // A kernel with flags probably passes the bytes between clusters.
  if (least == Tracking::cluster && dispatch_.program.can_release) least = Tracking::grid;
  const std::lock_guard lock(mutex_);
  plan_[tracked.allocation.address] = least;
  needs_another_run_ = true;
}

void LaunchState::note_racing_read(const Finding& race) {
  const std::lock_guard lock(mutex_);
  racing_reads_.insert(identity_of(race));
}

bool LaunchState::has_racing_read(const Finding& race) const {
  return racing_reads_.contains(identity_of(race));
}

std::vector<const Allocation*> LaunchState::allocations_read() const {
  std::vector<const Allocation*> all;
  for (const auto& [address, tracked] : allocations_) {
    if (tracked.is_read || !tracked.footprint[AccessClass::read].is_empty())
      all.push_back(&tracked.allocation);
  }
  return all;
}

u64 LaunchState::hash_of_writes() const {
  u64 hash = 0;
  for (const auto& entry : allocations_) {
    for (const AccessClass use : {AccessClass::write, AccessClass::coherent_write}) {
      entry.second.footprint[use].for_each_run([&](u64 first, u64 count) {
        hash = mix_hash(mix_hash(hash, entry.first + first), count);
      });
    }
  }
  return hash;
}

void LaunchState::remove_poison() {
  for (const auto& entry : allocations_) {
    const TrackedAllocation& tracked = entry.second;
    if (!tracked.poisoned) continue;
    tracked.poisoned->for_each_run([&](u64 first, u64 count) {
      for (u64 at = first; at < first + count; ++at) {
        if (!tracked.footprint.is_written(at, 1))
          tracked.allocation.bytes[at] = journal_.first_byte(tracked.allocation.address + at);
      }
    });
  }
}

Footprint LaunchState::end_turn() {
  for (const auto& [checker, flush] : flushes) flush();
  for (const auto& [address, tracked] : allocations_) {
    if (tracked.initialized == nullptr) continue;
    for (const AccessClass use : {AccessClass::write, AccessClass::coherent_write})
      tracked.allocation.initialized->add(tracked.footprint[use]);
  }
  return std::exchange(turn, {});
}

Footprint LaunchState::commit() {
  Footprint last = end_turn();
  if (dispatch_.order == nullptr || !dispatch_.order->runs_once)
    last.allocations = std::move(footprint_.allocations);
  return last;
}

std::vector<std::string> LaunchState::unchecked() const {
  std::vector<std::string> notes;
  for (const auto& [address, tracked] : allocations_) {
    if (tracked.pages.has_forgotten())
      notes.push_back(
          make_note("history-limit",
                    fmt::format("races in {} between accesses that are more than 1 GB of it apart",
                                tracked.allocation.description)));
  }
  if (has_forgotten)
    notes.push_back(
        make_note("history-limit",
                  "races with the oldest accesses of a cluster that touched more than 1 GB of one "
                  "buffer, or of more than 4 million warps that touched the same 512 bytes"));
  if (sequences.has_overflowed())
    notes.push_back(make_note(
        "history-limit",
        "races between clusters, after their releases and acquisitions of flags took 4 GB"));
  return notes;
}

}  // namespace tcsim::sim
