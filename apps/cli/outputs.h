// Care for the files that a command is told to write.
#pragma once

#include <set>

#include "apps/cli/child_process.h"
#include "apps/cli/commands.h"

namespace tcsim::cli {

/// Leaves no earlier run's verdict in a report, JUnit or SARIF file, whatever becomes of this run.
void withdraw_results(const Path& file);

/// The files of some launches, which no output may replace.
class Inputs {
 public:
  explicit Inputs(const LaunchFlags& flags);
  void require_distinct(const Path& output) const;

 private:
  std::set<Path> files_;
};

/// Files are replaced whole, but what a path such as /dev/stdout leads to must be added to. So such
/// a path is exchanged for a temporary file, which is sent to the stream at the end.
class StreamOutputs {
 public:
  void redirect(Path& path);
  void send() const;

 private:
  std::optional<ScratchFolder> scratch_;
  std::vector<std::pair<Path, int>> files_;
};

}  // namespace tcsim::cli
