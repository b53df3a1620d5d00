// A kernel's registers and stack size, which only its machine code can tell exactly.
#pragma once

#include <filesystem>
#include <optional>

#include "sim/ptx/module.h"

namespace tcsim::cuda {

struct Resources {
  int registers = 0;    ///< Per thread, at the start of the kernel.
  u32 local_bytes = 0;  ///< The size of each thread's stack.
};

std::optional<Resources> resources_in_cubin(std::string_view cubin, std::string_view kernel);

/// What ptxas made of a module. Both are empty if there is no ptxas, or if it is too old to tell.
struct Assembly {
  std::string cubin;
  std::string refusal;  ///< The first error of ptxas.
};

/// Runs the ptxas on the PATH on a comma-separated list of kernels, or on all if that is empty,
/// with temporary files in `folder`. The user's cache keeps each cubin for later runs.
Assembly assemble(std::string_view ptx, std::string_view kernels, const ref::Chip& chip,
                  const std::filesystem::path& folder);

/// How many warps fit in a multiprocessor's register file, at this many registers per thread.
int warps_that_fit(int registers);

}  // namespace tcsim::cuda
