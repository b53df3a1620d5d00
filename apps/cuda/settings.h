// What `tcsim exec` tells the programs that it starts, through their environment.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "sim/rules/review.h"
#include "tcsim/launch.h"

namespace tcsim {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunOptions, threads, check, seed, step_budget)
}

namespace tcsim::cuda {

constexpr const char* kSettingsVariable = "TCSIM_EXEC";

struct Settings {
  std::string arch;
  std::uint32_t multiprocessors = 0;  ///< 0 for the chip's.
  RunOptions options;
  sim::PolicyOptions policy;  ///< For printing. `exec` judges the findings again.
  std::string capture;        ///< The folder for captures, or empty.
  std::string only;           ///< A pattern for the names of the kernels to capture.
  std::uint64_t most_captures = 0;
  /// The file of the sim::Ledger. Empty between two `simulate` blocks, when no kernel may run.
  std::string log;
  /// Set by Python's `simulate`, which reads the ledger and raises what it finds there. Findings
  /// are then not printed, and neither a fault nor an unsupported feature ends the process.
  bool embedded = false;
  double patience = 120;  ///< The seconds that a kernel may wait for the host.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, arch, multiprocessors, options, policy, capture, only,
                                   most_captures, log, embedded, patience)

}  // namespace tcsim::cuda
