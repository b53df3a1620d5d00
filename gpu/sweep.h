// A sweep is a trace in brief: a probe's seed, and a hash of what a card gave.
#pragma once

#include <filesystem>

#include "gpu/fuzz.h"

namespace tcsim::gpu {

struct Sweep {
  u64 inputs = 0;  ///< A hash, which tells a changed generator from a changed model.
  u64 outputs = 0;

  bool operator==(const Sweep&) const = default;
};

struct Sweeps {
  Arch arch = Arch::sm_90a;
  std::map<std::string, std::string> origin;
  u64 seed = 0;
  u64 outputs = 0;  ///< For each probe.
  std::map<std::string, Sweep> by_probe;
};

Sweeps load_sweeps(const std::filesystem::path& path);
void save_sweeps(const Sweeps& sweeps, const std::filesystem::path& path);

/// Hashes what `run` gives for the cases that `settings` stands for.
Sweep sweep(const Probe& probe, const Sweeps& settings,
            const std::function<Array(const Probe::Kernel&, Launch)>& run);

}  // namespace tcsim::gpu
