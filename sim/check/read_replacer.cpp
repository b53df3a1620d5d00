#include "sim/check/read_replacer.h"

namespace tcsim::sim {

void ReadReplacer::Patch::swap() {
  bytes.for_each_run([&](u64 first, u64 count) {
    std::swap_ranges(page + first, page + first + count, &values[first]);
  });
}

/// Only the `accessed` bytes of the page need to exist.
std::byte* ReadReplacer::host_address(u64 page, const PageMask& accessed) const {
  if (!is_global(page))
    return cluster_.ctas()[bit_field(page, kRankShift, 8)].shared.data() + in_cta(page, 0);
  const Allocation& allocation = *cluster_.grid().memory.near(page + accessed.first());
  return std::bit_cast<std::byte*>(std::bit_cast<u64>(allocation.bytes.data()) + page -
                                   allocation.address);
}

PageBytes& ReadReplacer::overwritten(u64 page) {
  return (is_global(page) ? replacement_.log->overwritten : overwritten_)[page];
}

bool ReadReplacer::log(const std::string& identity, const Race& race, const AccessRecord& later) {
  RaceLog& log = *replacement_.log;
  const std::lock_guard lock(log.mutex);
  if (log.is_full()) return false;
  ++log.entries;
  const bool read_first = later.kind != AccessKind::read;
  const AccessRecord& record = read_first ? race.earlier : later;
  const u64 page = race.address - race.address % kPageBytes;
  RacingRead& read = log.by_race[identity][ReadKey::of(record)];
  read.lanes |= read_first ? race.earlier.lanes : race.actor.lanes;
  RacingRead::Part& part = read.pages[page];
  part.bytes |= race.overlap;
  // A competing value can pick a branch that poison does not. An asynchronous read has no branch.
  if (record.is_async) return true;
  if (read_first) {
    stores_.push_back({&part, race.overlap, host_address(page, race.overlap)});
  } else {
    part.contest(race.overlap, overwritten(page).data());
  }
  return true;
}

void ReadReplacer::settle() {
  if (stores_.empty()) return;
  const std::lock_guard lock(replacement_.log->mutex);
  for (const PendingStore& store : std::exchange(stores_, {}))
    store.read->contest(store.bytes, store.page);
}

const RacingRead* ReadReplacer::find(const ReadKey& key) const {
  if (replacement_.reads == nullptr) return nullptr;
  const auto found = replacement_.reads->find(key);
  return found == replacement_.reads->end() ? nullptr : &found->second;
}

LaneMask ReadReplacer::replace_lanes(const LaneAccessEvent& event, Epoch epoch) {
  const Actor& actor = event.actor;
  if (event.kind != AccessKind::read || actor.async_id != 0 || event.bytes > lane_bytes_[0].size())
    return 0;
  current_ =
      find({static_cast<u32>(cluster_.index()), cluster_.index_of(*actor.warp), epoch.component,
            epoch.time, static_cast<u32>(actor.op - actor.warp->program().ops.data())});
  if (current_ == nullptr) return 0;
  const LaneMask lanes = actor.lanes & current_->lanes;
  for_lanes(lanes, [&](int lane) {
    std::byte* bytes = lane_bytes_[lane].data();
    std::copy_n(std::exchange(event.host[lane], bytes), event.bytes, bytes);
    for (u32 i = 0; i < event.bytes; ++i) {
      const u64 offset = (event.addresses[lane] + i) % kPageBytes;
      const auto part = current_->pages.find(event.addresses[lane] + i - offset);
      if (part == current_->pages.end() || !part->second.bytes.has_any(offset, 1)) continue;
      if (replacement_.poison) {
        bytes[i] = *replacement_.poison;
      } else if (part->second.contested.has_any(offset, 1)) {
        bytes[i] = part->second.competing[offset];
      }
    }
  });
  return lanes;
}

void ReadReplacer::replace_async(const Actor& actor, const AccessRecord& record) {
  const bool is_async_read = record.is_async && record.kind == AccessKind::read;
  current_ = is_async_read ? find(ReadKey::of(record)) : nullptr;
  if (current_ == nullptr || !replacement_.poison) return;
  for (const auto& [page, part] : current_->pages) {
    Patch& patch = patches_[actor.async_id].emplace_back(
        Patch{host_address(page, part.bytes), part.bytes, {}});
    patch.values.fill(*replacement_.poison);
  }
}

void ReadReplacer::begin_stage(u64 async_id) {
  const auto found = patches_.find(async_id);
  if (found == patches_.end()) return;
  for (Patch& patch : found->second) patch.swap();
}

void ReadReplacer::end_stage(const AsyncEvent& event) {
  const auto found = patches_.find(event.actor.async_id);
  if (found == patches_.end()) return;
  // Patches may overlap, so they come out in the opposite order.
  std::for_each(found->second.rbegin(), found->second.rend(), std::mem_fn(&Patch::swap));
  if (event.stage == AsyncStage::completed) patches_.erase(found);
}

void ReadReplacer::before_check(ShadowEntry& access, u64 page) {
  if (access.record.kind == AccessKind::read) {
    if (current_ == nullptr) return;
    if (const auto part = current_->pages.find(page); part != current_->pages.end())
      access.bytes &= ~part->second.bytes;
  } else if (is_global(page) || page < kTensorWindow) {
    const std::byte* now = host_address(page, access.bytes);
    const std::lock_guard lock(replacement_.log->mutex);
    PageBytes& saved = overwritten(page);
    access.bytes.for_each_run(
        [&](u64 first, u64 count) { std::copy_n(now + first, count, &saved[first]); });
  }
}

}  // namespace tcsim::sim
