// What all the clusters of a launch share.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "sim/machine/events.h"
#include "sim/machine/footprint.h"
#include "sim/machine/global_memory.h"
#include "sim/machine/undefined_reads.h"

namespace tcsim::sim {

constexpr u64 volume(const Dim3& dims) { return u64{dims[0]} * dims[1] * dims[2]; }

/// The coordinates of a linear index, with x varying fastest.
constexpr Dim3 unflatten(u64 index, const Dim3& dims) {
  if (index < dims[0]) return {static_cast<u32>(index), 0, 0};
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
  u32 multiprocessors = 1;
  bool cooperative = false;
  std::optional<u32> registers{};  ///< Registers for each thread, if the launch gives the count.
  u32 recursion_bytes = ir::kMostLocalBytes;  ///< The stack for recursion: cudaLimitStackSize.

  auto operator<=>(const Geometry&) const = default;  // NOLINT(*-use-nullptr): a false positive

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

/// How many CTAs of a kernel one multiprocessor holds, if registers are no limit. `carveout` is
/// the percentage of its memory that the kernel prefers to have as shared memory.
u64 resident_ctas(const ref::Chip& chip, const ptx::Function& kernel, u64 threads, u64 shared_bytes,
                  int carveout = 100);
/// How many of a launch's clusters the chip holds at once, given its CTAs on one multiprocessor.
u64 resident_clusters(const ref::Chip& chip, const Geometry& geometry, u64 ctas);

/// A kernel, its launch geometry, its arguments and the memory that it runs on.
struct Dispatch {
  const Program& program;
  Geometry geometry;
  std::span<std::byte> parameters;
  GlobalMemory& memory;
  LaunchOrder* order = nullptr;   ///< Null for a launch that runs alone.
  std::span<const u64> sample{};  ///< If it is not empty, only these clusters run. It is sorted.
};

struct Grid : Dispatch {
  Grid(const Dispatch& dispatch, const RunOptions& settings, ListenerFactory listeners)
      : Dispatch(dispatch),
        options(settings),
        make_listener(std::move(listeners)),
        constants(memory.near(program.constant_bank)->bytes) {}

  const RunOptions& options;
  ListenerFactory make_listener;
  /// Takes a cluster that has not started out of the launch, and returns its index.
  std::function<std::optional<u64>()> cancel_cluster;
  std::span<std::byte> constants;

  // How a replay varies the run.
  Poison poison;
  bool reverses_order = false;
  bool in_lockstep = false;
  u64 interleaved_steps = 0;
  bool replaces_reads = false;  ///< Whether the listener hears before each asynchronous stage.
  /// Cleared if the listener needs every access, with the pointers that the lanes will use.
  bool has_fast_accesses = !program.is_observed;

  /// Held while the heap of device-side malloc is used.
  std::mutex heap_mutex;
  /// Held for atomics that the host has no instruction for.
  std::mutex exclusive;
  /// Held over a strong access to global memory and its event, so that the checker sees the
  /// releases of a location in the order in which they are made.
  std::mutex strong_accesses;
  std::atomic<u64> printed_bytes = 0;
};

}  // namespace tcsim::sim
