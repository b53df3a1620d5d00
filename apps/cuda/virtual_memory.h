// cuMemCreate, cuMemMap and related calls, on the host's own virtual memory. Physical memory is a
// range of one file in RAM, so that two mappings of it share their bytes.
#pragma once

#include "apps/cuda/handles.h"
#include "apps/cuda/memory.h"

namespace tcsim::cuda {

constexpr u64 kMappingGranularity = 2 << 20;

/// A CUmemAllocationProp.
struct PhysicalProperties {
  int type;
  int shareable_as;
  int location_type;
  int device;
  std::array<u64, 2> other;
};

/// The memory behind a CUmemGenericAllocationHandle. It lasts while a handle or a mapping does.
struct PhysicalMemory : Registered<PhysicalMemory> {
  PhysicalMemory(int backing_file, u64 size, const PhysicalProperties& kind);
  ~PhysicalMemory();

  int file;
  u64 offset;
  u64 bytes;
  PhysicalProperties properties;
};

class VirtualMemory {
 public:
  explicit VirtualMemory(Memory& memory) : memory_(memory) {}

  PhysicalMemory* create(u64 bytes, const PhysicalProperties& properties);
  PhysicalMemory* retain(u64 address);
  void release(const void* handle);

  u64 reserve(u64 bytes, u64 alignment);
  void unreserve(u64 address, u64 bytes);
  void map(u64 address, u64 bytes, u64 offset, const void* handle);
  void unmap(u64 address, u64 bytes);
  /// `flags` is a CUmemAccess_flags.
  void set_access(u64 address, u64 bytes, int flags);
  int access_at(u64 address) { return mapping_at(address).access; }

 private:
  struct Mapping {
    std::shared_ptr<PhysicalMemory> physical;
    int access = 0;
  };
  using Mappings = std::map<u64, Mapping>;

  Mapping& mapping_at(u64 address);
  bool has_mappings(u64 address, u64 bytes) const;
  /// The mappings that make up exactly this range.
  std::pair<Mappings::iterator, Mappings::iterator> mappings_of(u64 address, u64 bytes);
  /// Shows kernels each run of adjacent accessible mappings as one allocation.
  void update_runs(u64 first, u64 end, int access);
  void lend_run(u64 first, u64 end);

  Memory& memory_;
  int file_ = -1;  ///< Backs all physical memory. Created on first use.
  std::multimap<const void*, std::shared_ptr<PhysicalMemory>> handles_;
  std::map<u64, u64> reservations_;  ///< Address to size.
  Mappings mappings_;
  std::map<u64, u64> runs_;       ///< From address to end.
  std::map<u64, u64> read_only_;  ///< The read-only mappings, from address to size.
};

}  // namespace tcsim::cuda
