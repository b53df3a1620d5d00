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

/// A memory pool. It only keeps statistics, since each allocation has pages of its own.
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
  /// `pinned` says which free function was called, since each accepts only its own kind of memory.
  void free(u64 address, bool pinned);
  void free_all();
  /// Call before running work without checks, since such work does not mark what it writes.
  void count_all_as_written();

  /// Lets kernels reach pages that others own: registered host memory, or mapped virtual memory.
  sim::Allocation& lend(u64 address, u64 bytes, MemoryKind kind);
  /// Undoes `lend`. Returns false if no such pages were lent.
  bool take_back(u64 address, MemoryKind kind);

  /// A suspended kernel may point into any allocation, so frees are deferred while there is one.
  void set_in_use(bool in_use);
  bool is_in_use() const { return is_in_use_; }

  u64 available() const;
  MemoryKind kind_of(u64 address) const;
  /// The pool of the allocation that starts at `address`, or null.
  const Pool* pool_of(u64 address) const;
  bool belongs_to_a_graph(u64 address) const { return pool_of(address) == graph_pool.get(); }
  /// The allocation that holds `address`, or null for pageable memory.
  const sim::Allocation* allocation_at(u64 address) const;
  /// The host address of an access's first byte, or null unless all its bytes are in one
  /// allocation.
  std::byte* locate(const Access& access) const;
  /// Words for an out-of-bounds access: "reads up to byte 79 of allocation 3, which has 64 bytes".
  std::string describe_stray(const Access& access) const;
  /// "byte 8 of allocation 3, which nothing has written"
  std::string describe_unwritten(u64 address) const;
  /// Records, for `describe_unwritten`, that `work` computed `result` from an unwritten `source`.
  void note_origin(u64 result, std::string_view work, u64 source);

  /// Each returns its argument if that is valid, and otherwise throws CUDA's status.
  const Copy& check(const Copy& copy) const;
  const Fill& check(const Fill& fill) const;

  sim::GlobalMemory& global;
  std::shared_ptr<Pool> graph_pool = std::make_shared<Pool>();

 private:
  friend class GraphAllocation;

  struct Entry {
    MemoryKind kind;
    std::shared_ptr<Pool> pool{};
    bool held = false;  ///< Whether a graph keeps the address reserved.
    bool in_use = true;
    std::string origin{};  ///< Where its unwritten bytes came from, if they were computed.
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

/// The memory of a graph's allocation node. It has the same address in each launch of the graph, so
/// the address stays reserved, even after a free, for as long as this object exists.
class GraphAllocation {
 public:
  GraphAllocation(Memory& memory, u64 size);
  GraphAllocation(const GraphAllocation&) = delete;
  GraphAllocation& operator=(const GraphAllocation&) = delete;
  ~GraphAllocation();

  bool in_use() const { return memory_.allocated_.at(address).in_use; }
  /// Starts a new use of the memory, in which its earlier contents count as never written.
  void begin_use();

  const u64 bytes;
  const u64 address;

 private:
  Memory& memory_;
};

}  // namespace tcsim::cuda
