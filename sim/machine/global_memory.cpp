#include "sim/machine/global_memory.h"

#include <sys/mman.h>

#include <algorithm>

namespace tcsim::sim {
namespace {

/// This many freed addresses stay out of use, so that a stale pointer is caught.
constexpr std::size_t kQuarantine = 4096;

}  // namespace

std::optional<u64> Heap::allocate(u64 bytes) {
  if (bytes == 0 || bytes > kBytes) return std::nullopt;
  bytes = round_up<u64>(bytes, 16);
  const auto gap = std::find_if(free_.begin(), free_.end(),
                                [&](const auto& entry) { return entry.second >= bytes; });
  if (gap == free_.end()) return std::nullopt;
  const auto [offset, room] = *gap;
  free_.erase(gap);
  if (room > bytes) free_[offset + bytes] = room - bytes;
  used_[offset] = bytes;
  return offset;
}

bool Heap::free(u64 offset) {
  auto block = used_.extract(offset);
  if (block.empty()) return false;
  auto gap = free_.insert(std::move(block)).position;
  if (gap != free_.begin() && std::prev(gap)->first + std::prev(gap)->second == offset) --gap;
  for (auto next = std::next(gap); next != free_.end() && next->first == gap->first + gap->second;
       next = free_.erase(next)) {
    gap->second += next->second;
  }
  return true;
}

GlobalMemory::GlobalMemory() {
  Allocation& pool = allocate("the heap", Heap::kBytes);
  pool.scratch = true;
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
  void* pages = mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  std::shared_ptr<void> owner(pages, [bytes](void* mapped) { munmap(mapped, bytes + 1); });
  Allocation& allocation =
      add(std::move(description), {static_cast<std::byte*>(pages), bytes}, reach);
  allocation.owner = std::move(owner);
  return allocation;
}

void GlobalMemory::remove(u64 address) {
  if (shared_with_host_.erase(address) != 0) return;
  slots_.at(vacant_.emplace_back(nearest_allocation(address))).reset();
}

const Allocation* GlobalMemory::at_host_address(u64 address) const {
  constexpr u64 kNearBytes = 256;
  const auto next = shared_with_host_.upper_bound(address);
  if (next == shared_with_host_.begin()) return nullptr;
  const Allocation& before = std::prev(next)->second;
  return address - before.address < before.bytes.size() + kNearBytes ? &before : nullptr;
}

}  // namespace tcsim::sim
