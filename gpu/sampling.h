// Which launches, and which clusters of a launch, `diff` compares when it cannot afford them all.
#pragma once

#include <map>
#include <mutex>

#include "gpu/gpu.h"
#include "sim/machine/grid.h"

namespace tcsim::gpu {

/// Picks launches as they come: the first of each kind, and then others by seed.
class LaunchSampler {
 public:
  /// With a `count` of 0, it takes every launch. With a `seed` of 0, it takes the first ones.
  LaunchSampler(u64 count, u64 seed) : count_(count), seed_(seed) {}

  bool takes(const std::string& kind);

 private:
  struct Progress {
    u64 taken = 0;
    u64 gap = 0;  ///< The launches to pass over before the next is taken.
  };

  u64 count_;
  u64 seed_;
  std::map<std::string, Progress> kinds_;
};

/// The corners of a grid of clusters, and others by seed up to `count` in all, in rising order.
std::vector<u64> pick_clusters(const Dim3& clusters, u64 count, u64 seed);

/// The clusters to simulate, as for Dispatch::sample. If those depend on others, a small launch is
/// simulated whole, and a large one throws Skipped. A `count` of 0 asks for the whole launch.
std::vector<u64> sample_clusters(const sim::Dispatch& dispatch, const RunOptions& options,
                                 u64 count);

/// The global memory that a run wrote.
class Writes {
 public:
  explicit Writes(const sim::Dispatch& dispatch)
      : memory_(dispatch.memory), is_sample_(!dispatch.sample.empty()) {}

  sim::ListenerFactory listeners();

  /// The number of bytes whose values the run decides. For a sample, that leaves out the bytes of
  /// atomics, to which other clusters may add.
  u64 bytes() const;
  bool has_any(u64 address, u64 bytes) const;
  /// For a sample, replaces the card's bytes of an array with the model's, wherever other clusters
  /// may have decided them.
  void mask(u64 address, std::span<const std::byte> model, std::span<std::byte> card) const;

 private:
  class Listener;
  struct Sets {
    explicit Sets(u64 size) : written(size), updated(size) {}

    sim::ByteSet written;
    sim::ByteSet updated;  ///< By an atomic of a sample.
  };

  const sim::GlobalMemory& memory_;
  bool is_sample_;
  std::mutex mutex_;
  std::map<const sim::Allocation*, Sets> sets_;
};

}  // namespace tcsim::gpu
