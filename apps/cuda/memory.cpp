#include "apps/cuda/memory.h"

#include <cstring>

#include "apps/cuda/device.h"
#include "apps/cuda/log.h"
#include "apps/cuda/status.h"
#include "sim/machine/poison.h"

namespace tcsim::cuda {
namespace {

using Reach = sim::GlobalMemory::Reach;

u128 extent_of(const Access& access) {
  return u128{access.pitch} * (access.rows - 1) + access.bytes;
}

}  // namespace

u64 Memory::allocate(u64 bytes, MemoryKind kind, std::shared_ptr<Pool> pool) {
  if (bytes == 0) return 0;
  require(bytes <= available(), Status::out_of_memory);
  sim::Allocation& made =
      global.allocate(fmt::format("allocation {}", count_ + 1), bytes,
                      kind == MemoryKind::device ? Reach::device : Reach::host_too);
  sim::fill_with_poison(made.bytes);
  if (settings().options.check) made.initialized = std::make_shared<sim::ByteSet>(bytes);
  const u64 address = made.address;
  if (pool) pool->most_used = std::max(pool->most_used, pool->used += bytes);
  allocated_[address] = {kind, std::move(pool)};
  used_ += bytes;
  ++count_;
  return address;
}

void Memory::free(u64 address, bool pinned) {
  if (address == 0) return;
  require(allocated_.contains(address));
  Entry& entry = allocated_[address];
  require(entry.in_use && (entry.kind == MemoryKind::pinned) == pinned);
  entry.in_use = false;
  if (!entry.held) remove(address);
}

void Memory::remove(u64 address) {
  const u64 bytes = global.near(address)->bytes.size();
  used_ -= bytes;
  if (const auto& pool = allocated_[address].pool) pool->used -= bytes;
  allocated_.erase(address);
  freed_.push_back(address);
  set_in_use(is_in_use_);
}

void Memory::set_in_use(bool in_use) {
  is_in_use_ = in_use;
  if (in_use) return;
  for (const u64 address : std::exchange(freed_, {})) {
    on_removal_(address);
    global.remove(address);
  }
}

void Memory::free_all() {
  for (const auto& [address, entry] : std::map(allocated_)) {
    if (entry.in_use) free(address, entry.kind == MemoryKind::pinned);
  }
  for (const auto& [address, kind] : std::map(lent_)) take_back(address, MemoryKind::pinned);
}

void Memory::count_all_as_written() {
  for (const auto& [address, entry] : allocated_)
    const_cast<sim::Allocation*>(allocation_at(address))->initialized = nullptr;
}

sim::Allocation& Memory::lend(u64 address, u64 bytes, MemoryKind kind) {
  require(address != 0 && bytes != 0 && address < sim::kHostEnd);
  require(kind == MemoryKind::device || !allocated_.contains(address));
  require(kind == MemoryKind::device ||
              (allocation_at(address) == nullptr && allocation_at(address + bytes - 1) == nullptr),
          Status::already_registered);
  lent_[address] = kind;
  return global.add(kind == MemoryKind::pinned ? "registered host memory" : "mapped virtual memory",
                    {std::bit_cast<std::byte*>(address), bytes}, Reach::host_too);
}

bool Memory::take_back(u64 address, MemoryKind kind) {
  if (!lent_.contains(address) || lent_[address] != kind) return false;
  lent_.erase(address);
  on_removal_(address);
  global.remove(address);
  return true;
}

u64 Memory::available() const { return total_memory() - used_; }

const sim::Allocation* Memory::allocation_at(u64 address) const {
  const sim::Allocation* allocation = global.near(address);
  return allocation != nullptr && allocation->holds(address, 1) ? allocation : nullptr;
}

MemoryKind Memory::kind_of(u64 address) const {
  const sim::Allocation* allocation = allocation_at(address);
  if (allocation == nullptr) return MemoryKind::pageable;
  if (allocated_.contains(allocation->address)) return allocated_.at(allocation->address).kind;
  if (lent_.contains(allocation->address)) return lent_.at(allocation->address);
  return address < sim::kHostEnd ? MemoryKind::managed : MemoryKind::device;
}

const Pool* Memory::pool_of(u64 address) const {
  return allocated_.contains(address) ? allocated_.at(address).pool.get() : nullptr;
}

std::byte* Memory::locate(const Access& access) const {
  const sim::Allocation* allocation = allocation_at(access.address);
  if (allocation == nullptr) return nullptr;
  const u64 offset = access.address - allocation->address;
  return offset + extent_of(access) <= allocation->bytes.size() ? &allocation->bytes[offset]
                                                                : nullptr;
}

std::string Memory::describe_stray(const Access& access) const {
  const sim::Allocation* allocation = allocation_at(access.address);
  const std::string verb = access.writes ? "writes" : "reads";
  if (allocation == nullptr)
    return fmt::format("{} at {:#x}, which is in no allocation of the device", verb,
                       access.address);
  return fmt::format("{} up to byte {} of {}, which has {} bytes", verb,
                     access.address - allocation->address + extent_of(access) - 1,
                     allocation->description, allocation->bytes.size());
}

std::string Memory::describe_unwritten(u64 address) const {
  const sim::Allocation& allocation = *allocation_at(address);
  const auto entry = allocated_.find(allocation.address);
  const bool is_computed = entry != allocated_.end() && !entry->second.origin.empty();
  return fmt::format("byte {} of {}, which {}", address - allocation.address,
                     allocation.description,
                     is_computed ? entry->second.origin : "nothing has written");
}

void Memory::note_origin(u64 result, std::string_view work, u64 source) {
  const auto from = allocated_.find(allocation_at(source)->address);
  const auto to = allocated_.find(allocation_at(result)->address);
  if (to == allocated_.end() || to == from) return;
  // Only the first step of a chain of work is kept.
  to->second.origin =
      from != allocated_.end() && !from->second.origin.empty()
          ? from->second.origin
          : fmt::format("depends on what {} read from {}", work, describe_unwritten(source));
}

const Copy& Memory::check(const Copy& copy) const {
  require(copy.direction >= 0 && copy.direction <= 4, Status::invalid_direction);
  require(copy.height > 1 || copy.to.pitch == 0 ||
          copy.width <= std::min(copy.to.pitch, copy.from.pitch));
  require(copy.height <= 1 || copy.width <= std::min(copy.to.pitch, copy.from.pitch),
          Status::invalid_pitch);
  if (copy.width == 0 || copy.height == 0 || copy.depth == 0) return copy;
  for (const bool writes : {false, true}) {
    const bool on_device = (copy.direction & (writes ? 1 : 2)) != 0;
    const bool pageable = !on_device && allocation_at(copy.slice(0, writes).address) == nullptr;
    for (const u64 slice : {u64{0}, copy.depth - 1}) {
      const Access access = copy.slice(slice, writes);
      require(pageable ? access.address != 0 && access.address + extent_of(access) <= sim::kHostEnd
                       : locate(access) != nullptr);
    }
  }
  return copy;
}

const Fill& Memory::check(const Fill& fill) const {
  require(one_of(fill.element_bytes, {1, 2, 4}));
  if (fill.width == 0 || fill.height == 0) return fill;
  const Access access = fill.access();
  require(access.address % fill.element_bytes == 0 && fill.width <= access.bytes &&
          (fill.height == 1 || access.bytes <= access.pitch) && locate(access) != nullptr);
  return fill;
}

GraphAllocation::GraphAllocation(Memory& memory, u64 size)
    : bytes(size),
      address(memory.allocate(std::max<u64>(size, 1), MemoryKind::device, memory.graph_pool)),
      memory_(memory) {
  memory.allocated_[address].held = true;
  memory.allocated_[address].in_use = false;
}

GraphAllocation::~GraphAllocation() {
  memory_.allocated_[address].held = false;
  if (!in_use()) memory_.remove(address);
}

void GraphAllocation::begin_use() {
  memory_.allocated_.at(address).in_use = true;
  const sim::Allocation& allocation = *memory_.allocation_at(address);
  sim::fill_with_poison(allocation.bytes);
  if (allocation.initialized) allocation.initialized->remove(0, allocation.bytes.size());
}

}  // namespace tcsim::cuda
