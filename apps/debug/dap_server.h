// The debugger for editors, over the Debug Adapter Protocol on standard input and output. The warps
// of the running cluster are its threads, and inlined calls are frames.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "apps/debug/console.h"

namespace tcsim::debug {

/// Prepares what a `launch` request asks for, and appends what that prints to `output`. The console
/// must last until the server ends.
using Opener = std::function<Console&(const nlohmann::json& arguments, std::string& output)>;

/// Answers requests until the client disconnects.
void serve_dap(const Opener& open);

}  // namespace tcsim::debug
