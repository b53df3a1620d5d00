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
/// Assembles the kernel with the ptxas on the PATH, with temporary files in `folder`. Returns
/// nothing if there is no ptxas, or if it refuses the PTX.
std::optional<Resources> resources_from_ptxas(std::string_view ptx, std::string_view kernel,
                                              const ref::Chip& chip,
                                              const std::filesystem::path& folder);

/// How many warps fit in a multiprocessor's register file, at this many registers per thread.
int warps_that_fit(int registers);

}  // namespace tcsim::cuda
