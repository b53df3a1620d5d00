// The support matrix: the evidence for each matrix instruction, from the catalogue and the traces.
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

/// Every matrix instruction of a chip, with the built-in evidence level that reports show.
std::vector<Support> support_of(Arch arch);
/// Every matrix instruction of a chip, with evidence judged from `traces`: an instruction is
/// `silicon` if and only if every one of its probes has a sweep there.
std::vector<Support> support_of(Arch arch, const Traces& traces);

}  // namespace tcsim::gpu
