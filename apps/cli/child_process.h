// Running a user's program with tcsim's libraries loaded into it.
#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace tcsim::cli {

/// A new temporary folder, removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::filesystem::path path;
};

/// Returns the path of a new link, in `scratch`, to the installed lib/tcsim, which must have the
/// file `needed`. The real path may have spaces, which LD_PRELOAD cannot hold.
std::filesystem::path link_libraries(const ScratchFolder& scratch, const std::string& needed);

/// Add to an environment variable that is a colon-separated list, such as LD_PRELOAD.
void prepend_to_variable(const char* variable, const std::string& entry);
void append_to_variable(const char* variable, const std::string& entry);

struct ProgramEnd {
  int status = 0;                 ///< As a shell would give it.
  std::set<std::string> stopped;  ///< The executables of the processes that had to be killed.
};

/// Runs `command` in this process's environment. Each SIGINT, SIGTERM or SIGHUP reaches it once,
/// whether it was sent to tcsim or to the process group. If tcsim is killed, so is every process
/// that the command started, and `scratch` is removed.
///
/// Without `is_active`, processes that outlive the command are left alone. With it, they are waited
/// for, and killed once `is_active`, which is called 20 times a second, has been false for long.
ProgramEnd run_program(std::vector<std::string> command, const ScratchFolder& scratch,
                       const std::function<bool()>& is_active = {});

}  // namespace tcsim::cli
