// Runs one launch on a GPU, to record its outputs or to compare them with the model's.
#pragma once

#include "gpu/gpu.h"

namespace tcsim::gpu {

/// Runs the launch `runs` times, and returns it with the GPU's results as the expected contents of
/// every buffer that changed or already had an expectation. Throws KernelFailed if the runs differ.
Launch record(Gpu& gpu, Launch launch, int runs);

struct Difference {
  enum class Verdict {
    same,
    gpu_failed,         ///< The kernel faulted or hung on the GPU.
    not_deterministic,  ///< Two runs on the GPU differ; the mismatches are between those runs.
    model_stopped,      ///< A finding stopped the model, so there was nothing to compare.
    fusion,             ///< The results agree once the compiler may not fuse a mul and an add.
    different,
  };

  Verdict verdict = Verdict::same;
  std::string explanation;
  Report report;  ///< The model's report, with the GPU's bytes as the expected ones.
};

std::string_view name(Difference::Verdict verdict);

/// Compares every byte of every buffer, except for bytes that hold addresses. The model simulates
/// the GPU's chip, even if the launch names another.
Difference diff(Gpu& gpu, Launch launch, int runs, const RunOptions& options);

/// A clause to append to the explanation of a difference. Empty if the model found no race.
std::string mention_of_races(const Report& report);

}  // namespace tcsim::gpu
