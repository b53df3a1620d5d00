// A user's program whose processes report through a ledger: the common part of `exec`, and of
// `diff` and `record` when they are given a program.
#pragma once

#include "apps/cli/child_process.h"
#include "apps/cli/commands.h"
#include "sim/session/ledger.h"
#include "sim/session/verdict.h"

namespace tcsim::cli {

class MonitoredProgram {
 public:
  explicit MonitoredProgram(const LaunchFlags& flags);

  /// Runs the program and all that it starts, and concludes the verdict. Returns the program's own
  /// exit status.
  int run();

  const ScratchFolder scratch;
  /// The ledger's file. Its folder is open to every process of the program.
  const Path ledger_file;
  sim::Verdict verdict;

 private:
  std::vector<std::string> command_;
  sim::Ledger ledger_;
};

}  // namespace tcsim::cli
