#include "sim/machine/global_memory.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/aligned.h"

namespace tcsim::sim {
namespace {

/// This many freed addresses stay out of use, so that a stale pointer is caught.
constexpr std::size_t kQuarantine = 4096;
constexpr std::size_t kQuarantineOnHost = 256;

constexpr u64 kBlockAlignment = 16;
constexpr u64 kLeastGap = 64;

/// The addresses that a block of the heap takes up, with the gap after it.
u64 extent_of_block(u64 bytes) {
  return round_up(bytes + std::clamp<u64>(bytes / 2, kLeastGap, 64 << 10), kBlockAlignment);
}

/// Up to this size, clearing an allocation costs less than mapping it.
constexpr u64 kMostUnmappedBytes = 16 << 10;

std::shared_ptr<void> zeroed_block(u64 bytes) {
  const auto block = std::make_shared<AlignedVector<std::byte>>(round_up<u64>(bytes + 1, 64));
  return {block, block->data()};
}

std::shared_ptr<void> zeroed_pages(u64 bytes) {
  void* pages = mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return {pages, [bytes](void* mapped) { munmap(mapped, bytes + 1); }};
}

}  // namespace

bool Allocation::is_read_only(u64 at, u64 count) const {
  const auto after = read_only.lower_bound(at - address + count);
  return after != read_only.begin() &&
         std::prev(after)->first + std::prev(after)->second > at - address;
}

std::optional<u64> Heap::allocate(u64 bytes) {
  const u64 room = std::min(capacity, kAddressBytes);
  if (bytes == 0 || bytes > room || used_ + round_up(bytes, kBlockAlignment) > room)
    return std::nullopt;
  const u64 end = std::min(8 * room, kAddressBytes);
  const u64 extent = extent_of_block(bytes);
  for (const u64 start : {next_, u64{0}}) {
    u64 offset = start;
    for (auto block = blocks_.lower_bound(start);
         block != blocks_.end() && block->first < offset + extent; ++block)
      offset = block->first + extent_of_block(block->second);
    if (offset + extent > end) continue;
    blocks_[offset] = bytes;
    used_ += round_up(bytes, kBlockAlignment);
    next_ = offset + extent;
    return offset;
  }
  return std::nullopt;
}

std::optional<u64> Heap::free(u64 offset) {
  const auto block = blocks_.extract(offset);
  if (block.empty()) return std::nullopt;
  used_ -= round_up(block.mapped(), kBlockAlignment);
  return block.mapped();
}

std::optional<ByteRange> Heap::block_near(u64 offset) const {
  const auto after = blocks_.upper_bound(offset + kLeastGap / 2);
  if (after == blocks_.begin()) return std::nullopt;
  const auto [first, bytes] = *std::prev(after);
  if (offset >= first + extent_of_block(bytes)) return std::nullopt;
  return ByteRange{first, bytes};
}

GlobalMemory::GlobalMemory() {
  Allocation& pool = allocate("the heap", Heap::kAddressBytes);
  pool.scratch = true;
  pool.initialized = std::make_shared<ByteSet>(Heap::kAddressBytes);
  heap_address = pool.address;
  grid_barrier_address = allocate("the grid barrier", 8).address;
}

Allocation& GlobalMemory::add(std::string description, std::span<std::byte> bytes, Reach reach) {
  if (reach == Reach::host_too) {
    const auto address = reinterpret_cast<u64>(bytes.data());
    return shared_with_host_[address] = {std::move(description), address, bytes};
  }
  if (bytes.size() > kMostAllocationBytes) throw std::bad_alloc();
  u64 index = slots_.size();
  if (vacant_.size() > kQuarantine) {
    index = vacant_.front();
    vacant_.pop_front();
  } else {
    slots_.emplace_back();
  }
  slots_[index] = std::make_unique<Allocation>(
      Allocation{std::move(description), allocation_address(index), bytes});
  return *slots_[index];
}

Allocation& GlobalMemory::allocate(std::string description, u64 bytes, Reach reach) {
  if (bytes > kMostAllocationBytes) throw std::bad_alloc();
  // The host's accesses are watched by page.
  std::shared_ptr<void> owner = bytes <= kMostUnmappedBytes && reach != Reach::host_too
                                    ? zeroed_block(bytes)
                                    : zeroed_pages(bytes);
  Allocation& allocation =
      add(std::move(description), {static_cast<std::byte*>(owner.get()), bytes}, reach);
  allocation.owner = std::move(owner);
  return allocation;
}

void GlobalMemory::remove(u64 address) {
  if (auto node = shared_with_host_.extract(address)) {
    Allocation& freed = node.mapped();
    if (freed.owner.use_count() != 1) return;
    // The pages are given back, but their addresses stay reserved for a while.
    static_cast<void>(mmap(freed.bytes.data(), freed.bytes.size() + 1, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0));
    vacant_on_host_.push_back(std::move(freed.owner));
    if (vacant_on_host_.size() > kQuarantineOnHost) vacant_on_host_.pop_front();
    return;
  }
  slots_.at(vacant_.emplace_back(nearest_allocation(address))).reset();
}

void GlobalMemory::reset_cta_memory(u64 bytes) {
  if (bytes > kCtaMemoryBytes)
    unsupported("the launch needs {} bytes of per-CTA global memory, and tcsim has 16 GiB", bytes);
  if (cta_memory_address == 0) {
    Allocation& slices = allocate("per-CTA global memory", kCtaMemoryBytes);
    slices.scratch = true;
    slices.initialized = std::make_shared<ByteSet>(kCtaMemoryBytes);
    cta_memory_address = slices.address;
  }
  near(cta_memory_address)->initialized->remove(0, bytes);
}

const Allocation* GlobalMemory::at_host_address(u64 address) const {
  constexpr u64 kNearBytes = 256;
  const auto next = shared_with_host_.upper_bound(address);
  if (next == shared_with_host_.begin()) return nullptr;
  const Allocation& before = std::prev(next)->second;
  return address - before.address < before.bytes.size() + kNearBytes ? &before : nullptr;
}

}  // namespace tcsim::sim
