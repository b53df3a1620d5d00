// What the model of each matrix instruction rests on, from the catalogue and the traces.
#pragma once

#include "gpu/sweep.h"

namespace tcsim::gpu {

struct Support {
  std::string family;  ///< Such as "mma.sp f16, bf16".
  Evidence evidence;
};

/// Sweeps, by the name of their file.
using Traces = std::map<std::string, Sweeps>;

/// Reads every `*.sweeps.json` in a folder.
Traces read_traces(const std::filesystem::path& folder);

/// Every matrix instruction of a chip, with the evidence that reports give.
std::vector<Support> support_of(Arch arch);
/// The same, but an instruction is `silicon` exactly when `traces` has a sweep of each of its
/// probes.
std::vector<Support> support_of(Arch arch, const Traces& traces);

}  // namespace tcsim::gpu
