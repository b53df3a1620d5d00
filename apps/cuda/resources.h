// What a kernel takes of a multiprocessor, which only its machine code can tell exactly.
#pragma once

#include <filesystem>
#include <optional>

#include "sim/ptx/module.h"

namespace tcsim::cuda {

struct Resources {
  int registers = 0;    ///< Of each thread, when it starts.
  u32 local_bytes = 0;  ///< Of each thread's stack.
};

std::optional<Resources> resources_in_cubin(std::string_view cubin, std::string_view kernel);
/// Assembles the kernel with the ptxas on the PATH, if there is one that takes it. Its files go
/// into `folder` for the while.
std::optional<Resources> resources_from_ptxas(std::string_view ptx, std::string_view kernel,
                                              const ref::Chip& chip,
                                              const std::filesystem::path& folder);

/// How many warps of such threads the register file of a multiprocessor holds.
int warps_that_fit(int registers);

}  // namespace tcsim::cuda
