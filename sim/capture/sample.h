// Watches the first and the last cluster, for the facts about buffers' types and shapes that the
// code alone does not show.
#pragma once

#include <mutex>
#include <set>

#include "sim/capture/pointer_tracker.h"

namespace tcsim::sim {

/// Instructions are named by their numbers in a ProgramIndex.
struct Sample {
  /// Disjoint ranges of bytes, as a map from first address to end.
  using Runs = std::map<u64, u64>;

  /// Pairs of an instruction that wrote shared memory and an instruction that read those bytes.
  std::set<std::pair<u32, u32>> through_shared;
  /// For an instruction that wrote shared memory, the format in which an MMA read those bytes.
  std::map<u32, Format> factors;
  std::optional<Format> tmem_accumulator;

  /// The global memory that each instruction first accessed in one warp, and in all the warps of a
  /// CTA. Adjacent bytes are joined.
  std::map<u32, Runs> first_accesses_of_warp;
  std::map<u32, Runs> first_accesses_of_cta;
  Runs footprint;  ///< All the global memory that the first cluster accessed.
};

class Sampling {
 public:
  explicit Sampling(const ProgramIndex& index) : index_(index) {}

  /// Null for all but the first cluster and the last.
  std::unique_ptr<Listener> make_listener(Cluster& cluster);
  const Sample& sample() const { return sample_; }

 private:
  class Watcher;

  const ProgramIndex& index_;
  std::mutex mutex_;
  Sample sample_;
};

}  // namespace tcsim::sim
