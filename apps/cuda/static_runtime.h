// Sending the calls of another copy of CUDA's libraries to the stand-in.
#pragma once

#include "base/base.h"

namespace tcsim::cuda {

/// Overwrites the first 13 bytes of the function at `address` with a jump to `target`. Returns
/// false, with errno set, if the system does not let the code be changed.
[[nodiscard]] bool write_jump(u64 address, const void* target);

/// Redirects the files that were loaded before the stand-in. Later files are redirected as they
/// load.
void redirect_loaded_runtimes();

}  // namespace tcsim::cuda
