// Runs a probe on a GPU and on the model, and shrinks any difference to a small trace.
#pragma once

#include "gpu/gpu.h"
#include "gpu/probes/probe.h"
#include "sim/launch/run.h"

namespace tcsim::gpu {

struct FuzzOptions {
  u64 seed = 1;
  u64 outputs = 10'000;  ///< The minimum number of outputs to compare.
  sim::Hooks hooks{};
};

struct Counterexample {
  Launch trace;  ///< One case, shrunk to the fewest non-zero inputs, with the GPU's result.
  std::string explanation;
};

struct FuzzResult {
  u64 cases = 0;
  u64 outputs = 0;
  std::optional<Counterexample> counterexample;
};

/// Stops at the first difference. Throws KernelFailed if the card or the model cannot run the
/// probe.
FuzzResult fuzz(Gpu& gpu, const Probe& probe, const FuzzOptions& options);

/// How many cases give at least `outputs` outputs.
u64 cases_for(const Probe::Kernel& kernel, u64 outputs);
/// Run a probe's launch on the GPU or on the model, and return its result buffer "d".
Array run_on_card(Gpu& gpu, const Probe::Kernel& kernel, const Launch& launch);
Array run_on_model(const Probe::Kernel& kernel, Launch launch, const sim::Hooks& hooks = {});

}  // namespace tcsim::gpu
