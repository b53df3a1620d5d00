#include "apps/cuda/caching_allocator.h"

#include "apps/cuda/context.h"

namespace tcsim::cuda {
namespace {

/// Sizes are rounded up to this, and blocks of up to kMostSmallBytes are in a pool of their own.
constexpr u64 kGranuleBytes = 512;
constexpr u64 kMostSmallBytes = 1 << 20;

}  // namespace

u64 CachingAllocator::allocate(u64 bytes, const void* stream) {
  const u64 address = context_.memory.allocate(bytes, MemoryKind::device);
  const u64 rounded = round_up(bytes, kGranuleBytes);
  statistics.allocated += rounded;
  statistics.peak = std::max(statistics.peak, statistics.current += rounded);
  // A tensor that is made during a capture belongs to the graph, and so is never freed.
  if (address == 0 || context_.streams.is_capturing(stream)) return address;
  live_[address] = {stream, rounded};
  if (this_thread.dry_run) return address;
  std::multimap<u64, Pending>& blocks = pending_[stream];
  for (auto fit = blocks.lower_bound(bytes);
       fit != blocks.end() && (fit->first <= kMostSmallBytes) == (bytes <= kMostSmallBytes);) {
    Pending work = std::move(blocks.extract(fit++).mapped());
    if (known_to(stream).covers(work.moment)) continue;
    live_[address].inherited = work.description;
    context_.host_watch.begin_work();  // Keeps the watch's fault handler out of the history.
    context_.history.inherit(address, std::move(work.description), work.moment, work.use);
    context_.host_watch.end_work();
    break;
  }
  return address;
}

void CachingAllocator::record_stream(u64 address, const void* stream) {
  if (const auto found = live_.find(address); found != live_.end())
    found->second.recorded.insert(stream);
}

void CachingAllocator::free(u64 address) {
  if (const auto block = live_.extract(address)) {
    statistics.current -= block.mapped().bytes;
    statistics.freed += block.mapped().bytes;
    unreleased_.emplace_back(address, block.mapped());
  }
  if (context_.is_forked || !context_.streams.is_idle()) return;
  for (const auto& [start, block] : std::exchange(unreleased_, {})) release(start, block);
}

void CachingAllocator::empty_cache() {
  // A smaller block shares its segment with other tensors, so it may stay in the cache.
  constexpr u64 kLeastUnsharedBytes = 10 << 20;
  for (const auto& [stream, blocks] : pending_) {
    if (blocks.lower_bound(kLeastUnsharedBytes) != blocks.end())
      return context_.streams.await_all();
  }
}

void CachingAllocator::release(u64 address, const Block& block) {
  const sim::Allocation* allocation = context_.memory.allocation_at(address);
  if (allocation == nullptr) return;  // cudaDeviceReset has freed it.
  sim::StreamClock known = known_to(block.stream);
  for (const void* stream : block.recorded) known.merge(known_to(stream));
  std::optional<sim::PastAccess> last;
  if (const sim::AllocationHistory* past = context_.history.of(address);
      past != nullptr && !past->is_covered_by(known)) {
    past->find(
        0, allocation->bytes.size(), known, [](sim::AccessClass) { return true; },
        [&](const sim::PastAccess& access) {
          if (!last || access.moment.time > last->moment.time) last = access;
        });
  }
  if (last) {
    std::string description = last->work->description;
    if (description != block.inherited)
      description += fmt::format(
          " (through {}, which was freed with no record_stream, so that its memory may be reused "
          "here)",
          allocation->description);
    pending_[block.stream].emplace(round_up(allocation->bytes.size(), kGranuleBytes),
                                   Pending{std::move(description), last->moment, last->use});
  }
  context_.memory.free(address, false);
}

sim::StreamClock CachingAllocator::known_to(const void* stream) const try {
  return context_.history.closure(context_.streams.known_to(stream));
} catch (Status) {
  return sim::StreamClock(~u64{0});
}

}  // namespace tcsim::cuda
