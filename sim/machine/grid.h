// What all the clusters of a launch share.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "sim/machine/address_map.h"
#include "sim/machine/events.h"

namespace tcsim::sim {

constexpr u64 volume(const Dim3& dims) { return u64{dims[0]} * dims[1] * dims[2]; }

/// The coordinates of a place, with x the fastest.
constexpr Dim3 unflatten(u64 index, const Dim3& dims) {
  return {static_cast<u32>(index % dims[0]), static_cast<u32>(index / dims[0] % dims[1]),
          static_cast<u32>(index / dims[0] / dims[1])};
}

/// "(1,2,3)"
std::string to_string(const Dim3& dims);

struct Geometry {
  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  Dim3 cluster{1, 1, 1};
  bool explicit_cluster = false;
  u32 dynamic_shared_bytes = 0;

  Dim3 clusters() const {
    return {grid[0] / cluster[0], grid[1] / cluster[1], grid[2] / cluster[2]};
  }
  Dim3 cta_id(u64 cluster_index, u32 rank) const {
    const Dim3 place = unflatten(cluster_index, clusters());
    Dim3 id = unflatten(rank, cluster);
    for (std::size_t axis = 0; axis < 3; ++axis) id[axis] += place[axis] * cluster[axis];
    return id;
  }
};

struct Allocation {
  std::string description;
  std::span<std::byte> bytes;
};

/// What device code gets from malloc: one allocation, handed out first fit.
class Heap {
 public:
  static constexpr u64 kBytes = 8 << 20;

  /// An offset into the heap, if there is room.
  std::optional<u64> allocate(u64 bytes);
  bool free(u64 offset);

 private:
  std::mutex mutex_;
  std::map<u64, u64> used_;  ///< Offset to size.
  std::map<u64, u64> free_{{0, kBytes}};
};

class Grid {
 public:
  Grid(const Program& code, const Geometry& shape, const RunOptions& settings);

  /// Returns the device address of `bytes`, which must outlive the grid.
  u64 add_allocation(std::string description, std::span<std::byte> bytes);
  /// The allocation that an address is in or near, if any.
  const Allocation* allocation_near(u64 address) const {
    const u64 index = nearest_allocation(address);
    return index < allocations_.size() ? &allocations_[index] : nullptr;
  }

  const Program& program;
  const Geometry geometry;
  const RunOptions& options;
  ListenerFactory make_listener;
  /// Takes a cluster that has not started out of the launch, and returns its index.
  std::function<std::optional<u64>()> cancel_cluster;
  std::span<std::byte> constants;
  std::vector<std::byte> parameters;
  u64 heap_address = 0;
  Heap heap;
  std::mutex wide_atomics;  ///< Held for atomics that the host has no instruction for.
  std::atomic<u64> printed_bytes = 0;

 private:
  struct Free {
    void operator()(std::byte* bytes) const;
  };

  std::span<std::byte> load(const Image& image);

  std::vector<Allocation> allocations_;
  std::vector<std::unique_ptr<std::byte, Free>> storage_;
};

}  // namespace tcsim::sim
