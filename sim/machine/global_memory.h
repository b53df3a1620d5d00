// The allocations that kernels can reach. A GlobalMemory may outlive many launches.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/machine/address_map.h"
#include "sim/machine/byte_set.h"
#include "tcsim/launch.h"

namespace tcsim::sim {

struct Allocation {
  std::string description;
  u64 address = 0;
  std::span<std::byte> bytes;
  bool scratch = false;           ///< Whether comparisons leave its contents out.
  std::shared_ptr<void> owner{};  ///< Null if the caller owns the bytes.
  /// The bytes that anything has written, or null if all count as written. The others are zero.
  std::shared_ptr<ByteSet> initialized{};

  /// The ranges that kernels may not write, from offset to size. They must not overlap.
  std::map<u64, u64> read_only{};

  /// Whether any byte of a range of addresses is read-only.
  bool is_read_only(u64 at, u64 count) const;
  /// Whether a range of addresses lies inside. An empty range may start at the end.
  bool holds(u64 at, u64 count) const {
    return at - address <= bytes.size() && count <= bytes.size() - (at - address);
  }
};

/// The heap of device-side malloc: one allocation, which is much larger than the heap's capacity.
/// Blocks have gaps between them, so that an overrun is caught. They are placed in a circle, so
/// that a freed block stays unused for long enough to catch a stale pointer.
class Heap {
 public:
  static constexpr u64 kBytes = 8 << 20;  ///< A card's default capacity.
  static constexpr u64 kAddressBytes = 256 << 20;

  /// Returns the new block's offset in the heap, if there is room.
  std::optional<u64> allocate(u64 bytes);
  /// Returns the block's size, or nothing if no block starts at `offset`.
  std::optional<u64> free(u64 offset);
  /// The live block that an offset is in or just beside.
  std::optional<ByteRange> block_near(u64 offset) const;

  u64 capacity = kBytes;

 private:
  std::map<u64, u64> blocks_;  ///< From offset to size.
  u64 used_ = 0;
  u64 next_ = 0;  ///< Where the search for room starts.
};

class GlobalMemory {
 public:
  /// Whether an allocation's device address is also its address on the host.
  enum class Reach { device, host_too };

  GlobalMemory();

  /// `bytes` must outlive the allocation.
  Allocation& add(std::string description, std::span<std::byte> bytes, Reach reach = Reach::device);
  /// Allocates zeros. The host commits a page only when it is used. Throws std::bad_alloc.
  Allocation& allocate(std::string description, u64 bytes, Reach reach = Reach::device);
  void remove(u64 address);
  /// Marks the first `bytes` of per-CTA global memory as unwritten, for a launch that will use
  /// them.
  void reset_cta_memory(u64 bytes);

  /// The allocation that an address is in or near, if any.
  const Allocation* near(u64 address) const {
    const u64 index = nearest_allocation(address);
    if (address < kHostEnd || index >= slots_.size()) return at_host_address(address);
    return slots_[index].get();
  }

  /// near(), leaving out allocations at host addresses. The result's address is aligned for any
  /// access.
  const Allocation* on_device_near(u64 address) const {
    const u64 index = nearest_allocation(address);
    return index < slots_.size() ? slots_[index].get() : nullptr;
  }

  bool was_freed(u64 address) const {
    return nearest_allocation(address) < slots_.size() && on_device_near(address) == nullptr;
  }

  Heap heap;
  u64 heap_address = 0;
  u64 grid_barrier_address = 0;  ///< The driver's workspace for a cooperative launch.
  u64 cta_memory_address = 0;    ///< The slices of %perctamemoryoffset, once a kernel has any.
  static constexpr u64 kCtaMemoryBytes = u64{16} << 30;
  /// If not 0, an allocation of kOverrunBytes. A load or store that lands just outside its buffer
  /// is then reported and made here, and the launch goes on, as it most often does on a card.
  u64 overrun_address = 0;
  static constexpr u64 kOverrunBytes = 256 << 20;

 private:
  const Allocation* at_host_address(u64 address) const;

  std::vector<std::unique_ptr<Allocation>> slots_;
  std::deque<u64> vacant_;
  std::deque<std::shared_ptr<void>> vacant_on_host_;
  std::map<u64, Allocation> shared_with_host_;
};

}  // namespace tcsim::sim
