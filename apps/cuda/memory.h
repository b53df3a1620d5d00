// Allocations and copies, as the host sees them.
#pragma once

#include <functional>
#include <map>

#include "sim/machine/global_memory.h"

namespace tcsim::cuda {

/// Numbered as cudaMemoryType is.
enum class MemoryKind { pageable, pinned, device, managed };

/// Slices of rows of bytes, at a host or a device address.
struct Rows {
  u64 address = 0;
  u64 pitch = 0;
  u64 rows_per_slice = 0;
  std::array<u64, 3> origin{};  ///< The first byte, row and slice.

  u64 start_of(u64 slice) const {
    return address + origin[0] + (origin[1] + (origin[2] + slice) * rows_per_slice) * pitch;
  }
};

/// `rows` runs of `bytes` bytes, which start `pitch` apart.
struct Access {
  u64 address = 0;
  u64 bytes = 0;
  bool writes = false;
  u64 rows = 1;
  u64 pitch = 0;
};

struct Copy {
  Rows to;
  Rows from;
  u64 width = 0;
  u64 height = 1;
  int direction = 4;  ///< A cudaMemcpyKind.
  u64 depth = 1;
  std::shared_ptr<const void> staged{};  ///< Owns the source, if that is a copy of the program's.

  Access slice(u64 index, bool writes) const {
    const Rows& rows = writes ? to : from;
    return {rows.start_of(index), width, writes, height, rows.pitch};
  }
};

struct Fill {
  Rows to;
  u64 width = 0;  ///< In elements.
  u64 height = 1;
  u32 value = 0;
  u32 element_bytes = 1;

  Access access() const { return {to.address, width * element_bytes, true, height, to.pitch}; }
};

/// Only counts: each allocation has pages of its own.
struct Pool {
  u64 used = 0;
  u64 most_used = 0;
  std::map<int, u64> settings{{1, 1}, {2, 1}, {3, 1}, {4, 0}};  ///< By cudaMemPoolAttr.
};

class Memory {
 public:
  /// `on_removal` hears the address of each allocation that goes.
  Memory(sim::GlobalMemory& memory, std::function<void(u64)> on_removal)
      : global(memory), on_removal_(std::move(on_removal)) {}

  u64 allocate(u64 bytes, MemoryKind kind, std::shared_ptr<Pool> pool = nullptr);
  /// Pinned memory has a function of its own for this.
  void free(u64 address, bool pinned);
  void free_all();
  /// For before unchecked work, which does not mark what it writes.
  void count_all_as_written();

  /// Lets kernels reach pages of the host: registered ones, or the device's virtual memory.
  void lend(u64 address, u64 bytes, MemoryKind kind);
  /// Whether there were such pages.
  bool take_back(u64 address, MemoryKind kind);

  /// While a kernel is half way, it may refer to any allocation. So freed ones stay until then.
  void set_in_use(bool in_use);
  bool is_in_use() const { return is_in_use_; }

  u64 available() const;
  MemoryKind kind_of(u64 address) const;
  /// Null unless an allocation from a pool starts there.
  const Pool* pool_of(u64 address) const;
  bool belongs_to_a_graph(u64 address) const { return pool_of(address) == graph_pool.get(); }
  /// Null for pageable memory.
  const sim::Allocation* allocation_at(u64 address) const;
  /// Where the bytes are on the host. Null if they are not all in one allocation.
  std::byte* locate(const Access& access) const;
  /// "reads 64 bytes at 0x..., past the end of allocation 3"
  std::string describe_stray(const Access& access) const;

  /// These throw the status of a job that is not valid, and otherwise return it.
  const Copy& check(const Copy& copy) const;
  const Fill& check(const Fill& fill) const;

  sim::GlobalMemory& global;
  std::shared_ptr<Pool> graph_pool = std::make_shared<Pool>();

 private:
  friend class GraphAllocation;

  struct Entry {
    MemoryKind kind;
    std::shared_ptr<Pool> pool{};
    bool held = false;  ///< By a graph.
    bool in_use = true;
  };

  void remove(u64 address);

  std::function<void(u64)> on_removal_;
  std::map<u64, Entry> allocated_;
  std::map<u64, MemoryKind> lent_;
  std::vector<u64> freed_;
  bool is_in_use_ = false;
  u64 used_ = 0;
  u64 count_ = 0;
};

/// A graph's allocation has the same address in each launch. So it stays, even when it is freed,
/// for as long as this does.
class GraphAllocation {
 public:
  GraphAllocation(Memory& memory, u64 size);
  GraphAllocation(const GraphAllocation&) = delete;
  GraphAllocation& operator=(const GraphAllocation&) = delete;
  ~GraphAllocation();

  bool in_use() const { return memory_.allocated_.at(address).in_use; }
  /// What it held in an earlier launch is lost.
  void begin_use();

  const u64 bytes;
  const u64 address;

 private:
  Memory& memory_;
};

}  // namespace tcsim::cuda
