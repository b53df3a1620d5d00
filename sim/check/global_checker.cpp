#include "sim/check/global_checker.h"

#include "sim/check/wording.h"
#include "sim/machine/poison.h"

namespace tcsim::sim {

GlobalChecker::Buffer& GlobalChecker::buffer_at(u64 address) {
  Buffer*& recent = recent_[(address >> kAllocationShift) % recent_.size()];
  if (recent != nullptr && address - recent->address < recent->bytes.size()) return *recent;
  TrackedAllocation& tracked = launch_.track(address);
  const Allocation& allocation = tracked.allocation;
  auto found = buffers_.find(allocation.address);
  if (found == buffers_.end())
    found = buffers_
                .emplace(allocation.address, Buffer{allocation.bytes,
                                                    allocation.address,
                                                    &tracked,
                                                    {},
                                                    tracked.footprint[AccessClass::read].is_full()})
                .first;
  return *(recent = &found->second);
}

void GlobalChecker::on_lane_access(const LaneAccessEvent& event) {
  const bool strong = is_strong(event);
  const Use access{
      buffer_at(event.addresses[0]), event.actor, event.kind,
      access_class(event.kind, strong && event.actor.instruction().memory.scope >= Scope::gpu)};
  TrackedAllocation& tracked = *access.buffer.tracked;
  if (event.actor.instruction().is_volatile_payload && event.kind == AccessKind::write &&
      tracked.tracking != Tracking::grid)
    launch_.move_up(tracked, Tracking::grid);
  if (!note_use(access)) return cluster_.mute_reads(owner_, access.buffer.address);
  for_each_range(event, [&](u64 address, u64 count) { note_range(access, address, count); });
  if (access.use == AccessClass::read) mute_repeated_reads(access.buffer);
  if (tracked.tracking >= Tracking::cluster) {
    ShadowEntry& now = races_.begin(event);
    for_each_page(event, now, [&](u64 address) { access_page(access, now, address); });
  }
  if (strong) streams_.on_strong_access(event, tracked);
}

void GlobalChecker::on_access(const AccessEvent& event) {
  // The rows of a tensor may lie in several allocations.
  for (std::span<const Range> rest = event.ranges; !rest.empty();) {
    Buffer& buffer = buffer_at(rest[0].address);
    const auto end = std::find_if(rest.begin() + 1, rest.end(), [&](const Range& range) {
      return range.address - buffer.address >= buffer.bytes.size();
    });
    const std::span<const Range> ranges(rest.begin(), end);
    rest = {end, rest.end()};
    const Use access{buffer, event.actor, event.kind,
                     access_class(event.kind, event.ordering != Ordering::weak)};
    if (!note_use(access)) continue;
    for (const Range& range : ranges) note_range(access, range.address, range.bytes);
    if (buffer.tracked->tracking < Tracking::cluster) continue;
    ShadowEntry& now = races_.begin(event);
    for_each_page(ranges, now, [&](u64 address) { access_page(access, now, address); });
  }
}

bool GlobalChecker::note_use(const Use& access) {
  TrackedAllocation& tracked = *access.buffer.tracked;
  if (tracked.tracking != Tracking::allocation) return true;
  const bool reads = access.kind == AccessKind::read;
  if (std::atomic<bool>& flag = reads ? tracked.is_read : tracked.is_written; !flag) {
    flag = true;
    if (tracked.is_read && tracked.is_written) launch_.move_up(tracked, Tracking::bytes);
  }
  return !reads || tracked.initialized != nullptr;
}

void GlobalChecker::mute_repeated_reads(const Buffer& buffer) {
  const TrackedAllocation& tracked = *buffer.tracked;
  if (tracked.tracking != Tracking::bytes || tracked.initialized != nullptr ||
      streams_.follows(tracked))
    return;
  cluster_.mute_reads(owner_, buffer.address,
                      buffer.was_all_read ? nullptr : &tracked.footprint[AccessClass::read]);
}

void GlobalChecker::note_range(const Use& access, u64 address, u64 count) {
  TrackedAllocation& tracked = *access.buffer.tracked;
  const u64 offset = address - access.buffer.address;
  if (access.kind != AccessKind::read) tracked.journal.keep(offset, count);
  if (access.kind == AccessKind::atomic && !launch_.has_updated_global)
    launch_.has_updated_global = true;
  streams_.on_access(access.actor, access.kind, access.use, tracked, offset, count);
  if (tracked.tracking >= Tracking::cluster) return;
  if (tracked.initialized != nullptr && access.kind != AccessKind::write)
    check_written(access, offset, count);
  if (access.kind != AccessKind::read || tracked.tracking == Tracking::bytes)
    add_to_footprint(access, offset, count);
}

/// Adds an access to the footprint, and asks for finer tracking if it may race. Of two such
/// accesses on different host threads, the one that adds its bytes last sees the other's.
void GlobalChecker::add_to_footprint(const Use& access, u64 offset, u64 count) {
  TrackedAllocation& tracked = *access.buffer.tracked;
  ByteSet& own = tracked.footprint[access.use];
  if (access.use != AccessClass::write && own.contains(offset, count)) return;
  bool conflicts = own.add(offset, count) && access.use == AccessClass::write;
  for (const AccessClass other : kAccessClasses) {
    const ByteSet& theirs = tracked.footprint[other];
    conflicts |= other != access.use && can_race(access.use, other) && !theirs.is_empty() &&
                 theirs.find(offset, count);
  }
  if (conflicts) launch_.move_up(tracked, Tracking::cluster);
}

void GlobalChecker::access_page(const Use& access, const ShadowEntry& now, u64 address) {
  TrackedAllocation& tracked = *access.buffer.tracked;
  const bool is_shared = tracked.tracking == Tracking::grid;
  std::unique_lock lock(tracked.mutex, std::defer_lock);
  if (is_shared) lock.lock();
  ShadowPage& page = (is_shared ? tracked.pages : access.buffer.pages)[address];
  const u64 base = address - access.buffer.address;
  if (tracked.initialized != nullptr && access.kind != AccessKind::write)
    (now.bytes & ~page.written()).for_each_run([&](u64 first, u64 count) {
      check_written(access, base + first, count);
    });
  if (is_shared)
    (now.bytes & ~page[access.use].touched).for_each_run([&](u64 first, u64 count) {
      tracked.footprint[access.use].add(base + first, count);
    });
  races_.check(page, address);
  races_.record(page);
}

void GlobalChecker::check_written(const Use& access, u64 offset, u64 count) {
  TrackedAllocation& tracked = *access.buffer.tracked;
  if (tracked.initialized->contains(offset, count) ||
      tracked.footprint[AccessClass::coherent_write].contains(offset, count) ||
      host_has_written(tracked.allocation, offset, count))
    return;
  bool is_hosts_word = false;
  for (u64 at = offset; at < offset + count; ++at) {
    // A word is tested before the replay's poison replaces its first byte.
    if (at == offset || at % sizeof kPoisonWord == 0)
      is_hosts_word = host_has_written(tracked.allocation, at, 1);
    if (is_hosts_word || tracked.initialized->contains(at, 1) ||
        tracked.footprint.is_written(at, 1))
      continue;
    if (!launch_.has_read_poison) launch_.has_read_poison = true;
    const auto byte = note_unwritten_read(access.actor, access.buffer.address + at);
    if (!byte) return;
    tracked.journal.keep(at, 1);
    tracked.poisoned->add(at, 1);
    access.buffer.bytes[at] = *byte;
  }
}

void GlobalChecker::on_heap_allocation(u64 address, u64 bytes) {
  if (address == 0) return;
  Buffer& buffer = buffer_at(address);
  buffer.pages.forget(address, bytes);
  const std::lock_guard lock(buffer.tracked->mutex);
  buffer.tracked->pages.forget(address, bytes);
}

void GlobalChecker::on_finish() {
  for (const auto& entry : buffers_) {
    const Buffer& buffer = entry.second;
    if (buffer.pages.pages().empty()) continue;
    TrackedAllocation& tracked = *buffer.tracked;
    if (buffer.pages.has_forgotten()) launch_.has_forgotten = true;
    const std::lock_guard lock(tracked.mutex);
    for (const auto& [address, page] : buffer.pages.pages()) {
      const u64 base = address - buffer.address;
      for (const AccessClass use : kAccessClasses) {
        (*page)[use].touched.for_each_run([&](u64 first, u64 count) {
          if (tracked.footprint.find_conflict(use, base + first, count))
            launch_.move_up(tracked, Tracking::grid);
        });
      }
      for (const AccessClass use : kAccessClasses)
        (*page)[use].touched.for_each_run(
            [&](u64 first, u64 count) { tracked.footprint[use].add(base + first, count); });
    }
  }
}

}  // namespace tcsim::sim
