// A sweep is a compact recording of a probe: a seed, and hashes of the inputs and the GPU's
// outputs.
#pragma once

#include <filesystem>

#include "gpu/fuzz.h"

namespace tcsim::gpu {

struct Sweep {
  u64 inputs = 0;   ///< The inputs' hash, to tell a changed generator from a changed model.
  u64 outputs = 0;  ///< The outputs' hash.

  bool operator==(const Sweep&) const = default;
};

struct Sweeps {
  Arch arch = Arch::sm_90a;
  std::map<std::string, std::string> origin;
  u64 seed = 0;
  u64 outputs = 0;  ///< The number of outputs that each probe's hash covers.
  std::map<std::string, Sweep> by_probe;
};

Sweeps load_sweeps(const std::filesystem::path& path);
void save_sweeps(const Sweeps& sweeps, const std::filesystem::path& path);

/// Generates the probe's cases from the seed and count in `settings`, runs them with `run`, and
/// hashes the inputs and the results.
Sweep sweep(const Probe& probe, const Sweeps& settings,
            const std::function<Array(const Probe::Kernel&, Launch)>& run);

}  // namespace tcsim::gpu
