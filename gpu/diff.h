// Runs one launch on a GPU, to record its outputs or to compare them with the model's.
#pragma once

#include "gpu/gpu.h"
#include "sim/machine/grid.h"

namespace tcsim::gpu {

/// Runs the launch `runs` times, and returns it with the GPU's results as the expected contents of
/// every buffer that changed or already had an expectation. Throws KernelFailed if the runs differ.
Launch record(Gpu& gpu, Launch launch, int runs);

struct Difference {
  enum class Verdict {
    same,
    reordered,          ///< The results differ only as the order of atomics allows.
    not_comparable,     ///< The results depend on the order of atomics, in a way with no bound.
    gpu_failed,         ///< The kernel faulted or hung on the GPU.
    not_deterministic,  ///< Two runs on the GPU differ; the mismatches are between those runs.
    model_stopped,      ///< A finding stopped the model, so there was nothing to compare.
    fusion,             ///< The results agree once the compiler may not fuse a mul and an add.
    compiler,           ///< The results agree once the compiler does not optimise.
    different,
  };

  Verdict verdict = Verdict::same;
  std::string explanation;
  Report report;  ///< The model's report, with the GPU's bytes as the expected ones.
  u64 clusters = 0;
  u64 clusters_simulated = 0;

  bool agrees() const { return one_of(verdict, {Verdict::same, Verdict::reordered}); }
};

/// What each side has left in a launch's buffers.
struct Results {
  const std::vector<Buffer>& buffers;
  std::vector<u64> addresses;  ///< In the model's memory.
  std::vector<Array> model;
  std::vector<Array> card;
};

/// Sets the verdict, its explanation and the mismatches. `at_start` is called only if the results
/// differ, and gives the launch with its memory as it was before.
void compare_results(const Results& results, const std::function<sim::Dispatch()>& at_start,
                     const RunOptions& options, Difference& difference);

std::string_view name(Difference::Verdict verdict);

/// Compares every byte of every buffer, except for bytes that hold addresses. The model simulates
/// the GPU's chip, even if the launch names another. `ctas` is as for sample_clusters.
Difference diff(Gpu& gpu, Launch launch, int runs, const RunOptions& options, u64 ctas = 0);

/// A clause to append to the explanation of a difference. Empty if the model found no race.
std::string mention_of_races(const Report& report);

}  // namespace tcsim::gpu
