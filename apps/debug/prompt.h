// The debugger's loop of commands.
#pragma once

#include "apps/debug/console.h"

namespace tcsim::debug {

/// Runs the commands of `script`, and then those of standard input, until `quit` or the input's
/// end. A terminal gets history and completion. Other commands are echoed after a prompt.
///
/// Throws for a command of `script` that fails. One from standard input only prints its error.
/// Returns false if such a command came from a pipe or a file, and no `quit` followed.
bool read_commands(Console& console, const std::filesystem::path& script);

}  // namespace tcsim::debug
