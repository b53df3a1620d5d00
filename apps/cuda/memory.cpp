#include "apps/cuda/memory.h"

#include <cstring>

#include "apps/cuda/device.h"
#include "apps/cuda/status.h"

namespace tcsim::cuda {

using Reach = sim::GlobalMemory::Reach;

u64 Memory::allocate(u64 bytes, MemoryKind kind) {
  if (bytes == 0) return 0;
  require(bytes <= available(), Status::out_of_memory);
  const u64 address = global
                          .allocate(fmt::format("allocation {}", count_ + 1), bytes,
                                    kind == MemoryKind::device ? Reach::device : Reach::host_too)
                          .address;
  allocated_[address] = kind;
  used_ += bytes;
  ++count_;
  return address;
}

void Memory::free(u64 address, bool pinned) {
  if (address == 0) return;
  require(allocated_.contains(address) && (allocated_[address] == MemoryKind::pinned) == pinned);
  used_ -= global.near(address)->bytes.size();
  global.remove(address);
  allocated_.erase(address);
}

void Memory::pin(u64 address, u64 bytes) {
  require(address != 0 && bytes != 0 && address < sim::kHostEnd);
  require(allocation_at(address) == nullptr && allocation_at(address + bytes - 1) == nullptr,
          Status::already_registered);
  global.add("registered host memory", {std::bit_cast<std::byte*>(address), bytes},
             Reach::host_too);
  pinned_in_place_.insert(address);
}

void Memory::unpin(u64 address) {
  require(pinned_in_place_.erase(address) != 0, Status::not_registered);
  global.remove(address);
}

void Memory::free_all() {
  while (!allocated_.empty())
    free(allocated_.begin()->first, allocated_.begin()->second == MemoryKind::pinned);
  while (!pinned_in_place_.empty()) unpin(*pinned_in_place_.begin());
}

u64 Memory::available() const { return total_memory() - used_; }

const sim::Allocation* Memory::allocation_at(u64 address) const {
  const sim::Allocation* allocation = global.near(address);
  return allocation != nullptr && allocation->holds(address, 1) ? allocation : nullptr;
}

MemoryKind Memory::kind_of(u64 address) const {
  const sim::Allocation* allocation = allocation_at(address);
  if (allocation == nullptr) return MemoryKind::pageable;
  if (allocated_.contains(allocation->address)) return allocated_.at(allocation->address);
  if (pinned_in_place_.contains(allocation->address)) return MemoryKind::pinned;
  return address < sim::kHostEnd ? MemoryKind::managed : MemoryKind::device;
}

std::byte* Memory::locate(const Rows& rows, u64 width, u64 height, bool on_device) const {
  const u128 extent = u128{rows.pitch} * (height - 1) + width;
  if (const sim::Allocation* allocation = allocation_at(rows.address)) {
    require(extent <= allocation->bytes.size() &&
            allocation->holds(rows.address, static_cast<u64>(extent)));
    return &allocation->bytes[rows.address - allocation->address];
  }
  require(!on_device && rows.address != 0 && rows.address + extent <= sim::kHostEnd);
  return std::bit_cast<std::byte*>(rows.address);
}

std::function<void()> Memory::prepare(const Copy& copy) const {
  require(copy.direction >= 0 && copy.direction <= 4, Status::invalid_direction);
  require(copy.height <= 1 || copy.width <= std::min(copy.to.pitch, copy.from.pitch),
          Status::invalid_pitch);
  if (copy.width == 0 || copy.height == 0) return [] {};
  const auto ends = [this, copy] {
    return std::pair(locate(copy.to, copy.width, copy.height, (copy.direction & 1) != 0),
                     locate(copy.from, copy.width, copy.height, (copy.direction & 2) != 0));
  };
  ends();
  return [copy, ends] {
    const auto [to, from] = ends();  // A graph may run after they have been freed.
    for (u64 row = 0; row < copy.height; ++row)
      std::memmove(to + row * copy.to.pitch, from + row * copy.from.pitch, copy.width);
  };
}

std::function<void()> Memory::prepare(const Fill& fill) const {
  if (fill.width == 0 || fill.height == 0) return [] {};
  const u64 bytes = fill.width * fill.element_bytes;
  require(fill.to.address % fill.element_bytes == 0 &&
          (fill.height == 1 || bytes <= fill.to.pitch));
  locate(fill.to, bytes, fill.height, true);
  return [this, fill, bytes] {
    std::byte* first = locate(fill.to, bytes, fill.height, true);
    std::memcpy(first, &fill.value, fill.element_bytes);
    for (u64 done = fill.element_bytes; done < bytes; done *= 2)
      std::memcpy(first + done, first, std::min(done, bytes - done));
    for (u64 row = 1; row < fill.height; ++row)
      std::memcpy(first + row * fill.to.pitch, first, bytes);
  };
}

}  // namespace tcsim::cuda
