#include "apps/cuda/virtual_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace tcsim::cuda {
namespace {

bool is_whole_pages(u64 bytes) { return bytes != 0 && bytes % kMappingGranularity == 0; }

/// Maps inaccessible pages at `address`, or anywhere if it is 0.
u64 map_inaccessible(u64 address, u64 bytes) {
  void* pages =
      mmap(std::bit_cast<void*>(address), bytes, PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != 0 ? MAP_FIXED : 0), -1, 0);
  require(pages != MAP_FAILED, Status::out_of_memory);
  return std::bit_cast<u64>(pages);
}

}  // namespace

PhysicalMemory::PhysicalMemory(int backing_file, u64 size, const PhysicalProperties& kind)
    : file(backing_file), offset(lseek(file, 0, SEEK_END)), bytes(size), properties(kind) {
  require(ftruncate(file, static_cast<off_t>(offset + bytes)) == 0, Status::out_of_memory);
}

PhysicalMemory::~PhysicalMemory() {
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(bytes));
}

PhysicalMemory* VirtualMemory::create(u64 bytes, const PhysicalProperties& properties) {
  require(is_whole_pages(bytes));
  require(bytes <= memory_.available(), Status::out_of_memory);
  if (file_ < 0) file_ = memfd_create("tcsim", MFD_CLOEXEC);
  const auto physical = std::make_shared<PhysicalMemory>(file_, bytes, properties);
  return handles_.emplace(physical.get(), physical)->second.get();
}

PhysicalMemory* VirtualMemory::retain(u64 address) {
  const auto& physical = mapping_at(address).physical;
  return handles_.emplace(physical.get(), physical)->second.get();
}

void VirtualMemory::release(const void* handle) {
  require(handles_.contains(handle));
  handles_.erase(handles_.find(handle));
}

u64 VirtualMemory::reserve(u64 bytes, u64 alignment) {
  alignment = std::max(alignment, kMappingGranularity);
  require(is_whole_pages(bytes) && std::has_single_bit(alignment));
  require(bytes < sim::kHostEnd && alignment < sim::kHostEnd, Status::out_of_memory);
  const u64 start = map_inaccessible(0, bytes + alignment);
  const u64 address = round_up(start, alignment);
  munmap(std::bit_cast<void*>(start), address - start);
  munmap(std::bit_cast<void*>(address + bytes), start + alignment - address);
  reservations_[address] = bytes;
  return address;
}

void VirtualMemory::unreserve(u64 address, u64 bytes) {
  require(reservations_.contains(address) && reservations_[address] == bytes &&
          !has_mappings(address, bytes));
  reservations_.erase(address);
  munmap(std::bit_cast<void*>(address), bytes);
}

bool VirtualMemory::has_mappings(u64 address, u64 bytes) const {
  auto last = mappings_.lower_bound(address + bytes);
  if (last == mappings_.begin()) return false;
  --last;
  return last->first + last->second.physical->bytes > address;
}

VirtualMemory::Mapping& VirtualMemory::mapping_at(u64 address) {
  require(has_mappings(address, 1));
  return std::prev(mappings_.upper_bound(address))->second;
}

void VirtualMemory::map(u64 address, u64 bytes, u64 offset, const void* handle) {
  require(handles_.contains(handle) && is_whole_pages(address) && is_whole_pages(bytes));
  const auto& physical = handles_.find(handle)->second;
  require(offset == 0 && bytes == physical->bytes, Status::not_supported);
  const auto next = reservations_.upper_bound(address);
  require(next != reservations_.begin() &&
          address + bytes <= std::prev(next)->first + std::prev(next)->second &&
          !has_mappings(address, bytes));
  require(mmap(std::bit_cast<void*>(address), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
               physical->file, static_cast<off_t>(physical->offset)) != MAP_FAILED,
          Status::out_of_memory);
  mappings_[address] = {physical};
}

auto VirtualMemory::mappings_of(u64 address, u64 bytes)
    -> std::pair<Mappings::iterator, Mappings::iterator> {
  const auto first = mappings_.find(address);
  auto last = first;
  u64 end = address;
  for (; end - address < bytes && last != mappings_.end() && last->first == end; ++last)
    end += last->second.physical->bytes;
  require(bytes != 0 && end - address == bytes);
  return {first, last};
}

void VirtualMemory::unmap(u64 address, u64 bytes) {
  const auto [first, last] = mappings_of(address, bytes);
  map_inaccessible(address, bytes);
  mappings_.erase(first, last);
  update_runs(address, address + bytes, 0);
}

void VirtualMemory::set_access(u64 address, u64 bytes, int flags) {
  for (auto [next, last] = mappings_of(address, bytes); next != last; ++next)
    next->second.access = flags;
  update_runs(address, address + bytes, flags);
}

void VirtualMemory::update_runs(u64 first, u64 end, int access) {
  constexpr int kReadOnly = 1;
  read_only_.erase(read_only_.lower_bound(first), read_only_.lower_bound(end));
  for (auto next = mappings_.find(first);
       access == kReadOnly && next != mappings_.end() && next->first < end; ++next)
    read_only_[next->first] = next->second.physical->bytes;

  auto run = runs_.lower_bound(first);
  if (run != runs_.begin() && std::prev(run)->second >= first) --run;
  const u64 lowest = run != runs_.end() ? std::min(first, run->first) : first;
  u64 highest = end;
  for (; run != runs_.end() && run->first <= end; run = runs_.erase(run)) {
    highest = std::max(highest, run->second);
    // A run that keeps its start is only resized, so that its history stays.
    if (run->first != lowest || (access == 0 && lowest == first))
      memory_.take_back(run->first, MemoryKind::device);
  }
  if (access != 0) return lend_run(lowest, highest);
  lend_run(lowest, first);
  lend_run(end, highest);
}

void VirtualMemory::lend_run(u64 first, u64 end) {
  if (first == end) return;
  runs_[first] = end;
  sim::Allocation& run = memory_.lend(first, end - first, MemoryKind::device);
  for (auto next = read_only_.lower_bound(first); next != read_only_.end() && next->first < end;
       ++next)
    run.read_only[next->first - first] = next->second;
}

}  // namespace tcsim::cuda
