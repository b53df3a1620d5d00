// Folders that hold many launches.
#pragma once

#include <csignal>

#include "tcsim/launch.h"

namespace tcsim::io {

/// Expands each folder in `paths` to every launch.json below it, in sorted order. Symbolic links
/// are followed, and a folder that two links lead to is searched once.
std::vector<std::filesystem::path> find_launches(const std::vector<std::filesystem::path>& paths);

/// The paths of a launch file and of the files that it names. A damaged file gives a shorter list.
std::vector<std::filesystem::path> files_of_launch(const std::filesystem::path& file);

/// The highest number that `save_numbered` has used in a folder.
std::uint64_t last_number_in(const std::filesystem::path& folder);
/// Saves a launch as `folder`/0001-name, or under the next number, and returns the path.
/// Returns an empty path if the number would exceed `most`. Safe from several processes at once.
std::filesystem::path save_numbered(const Launch& launch, const std::filesystem::path& folder,
                                    const std::string& name, std::uint64_t most);

/// A scope guard that postpones SIGINT, SIGTERM and SIGHUP, so that no folder is left half written.
/// Guards must not nest.
class DeferredInterrupts {
 public:
  DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;
  ~DeferredInterrupts();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace tcsim::io
