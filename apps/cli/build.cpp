// build: a build runs with the library of apps/cuda/build_hook.cpp loaded into each of its tools.
#include "apps/cli/child_process.h"
#include "apps/cli/commands.h"
#include "base/base.h"

namespace tcsim::cli {

int build(const std::vector<std::string>& command) {
  if (command.empty()) bad_input("name the build's command after two dashes: build -- COMMAND");
  const ScratchFolder scratch;
  const std::string hook = "libtcsim_build_hook.so";
  const Path library = link_libraries(scratch, hook) / hook;
  setenv("TCSIM_BUILD", "1", 1);
  append_to_variable("LD_PRELOAD", library);
  append_to_variable("CCACHE_EXTRAFILES", library);  // Keeps these objects apart from plain ones.
  return run_program(command, scratch).status;
}

}  // namespace tcsim::cli
