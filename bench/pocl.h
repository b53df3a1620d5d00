#pragma once

#include <functional>
#include <string>

namespace tcsim::bench {

/// Has PoCL compile a kernel of plain_kernels.cl for this CPU. The result runs it on one thread.
std::function<void()> compile_with_pocl(const std::string& kernel);

}  // namespace tcsim::bench
