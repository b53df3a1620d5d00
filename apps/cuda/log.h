// What the stand-in says to the user, and to `tcsim exec`.
#pragma once

#include <string_view>

#include "apps/cuda/settings.h"

namespace tcsim::cuda {

const Settings& settings();

void note(std::string_view text);
void log_launch(std::string_view kernel, const Report& report);
/// Ends the process with status 3, since the program cannot run.
[[noreturn]] void give_up(std::string_view reason);

}  // namespace tcsim::cuda
