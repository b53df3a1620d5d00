// Allocations and copies, as the host sees them.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "sim/machine/global_memory.h"

namespace tcsim::cuda {

/// Numbered as cudaMemoryType is.
enum class MemoryKind { pageable, pinned, device, managed };

/// Rows of bytes at a host or a device address.
struct Rows {
  u64 address = 0;
  u64 pitch = 0;
};

struct Copy {
  Rows to;
  Rows from;
  u64 width = 0;
  u64 height = 1;
  int direction = 4;  ///< A cudaMemcpyKind.
};

struct Fill {
  Rows to;
  u64 width = 0;  ///< In elements.
  u64 height = 1;
  u32 value = 0;
  u32 element_bytes = 1;
};

class Memory {
 public:
  u64 allocate(u64 bytes, MemoryKind kind);
  /// Pinned memory has a function of its own for this.
  void free(u64 address, bool pinned);
  void pin(u64 address, u64 bytes);
  void unpin(u64 address);
  void free_all();

  u64 available() const;
  MemoryKind kind_of(u64 address) const;
  /// Null for pageable memory.
  const sim::Allocation* allocation_at(u64 address) const;

  // These check their arguments, and return the work, for a stream to do.
  std::function<void()> prepare(const Copy& copy) const;
  std::function<void()> prepare(const Fill& fill) const;

  sim::GlobalMemory global;

 private:
  std::byte* locate(const Rows& rows, u64 width, u64 height, bool on_device) const;

  std::map<u64, MemoryKind> allocated_;
  std::set<u64> pinned_in_place_;
  u64 used_ = 0;
  u64 count_ = 0;
};

}  // namespace tcsim::cuda
