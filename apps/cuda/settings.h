// What `tcsim exec` tells the programs that it starts, through their environment.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "sim/rules/review.h"
#include "tcsim/launch.h"

namespace tcsim {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunOptions, threads, check, seed, step_budget, expect)
}

namespace tcsim::cuda {

constexpr const char* kSettingsVariable = "TCSIM_EXEC";

/// What `--coverage`, `--trace` and `--dump` ask for.
struct Inspection {
  /// The file that the first process to reach the dump's point creates in `folder`.
  static constexpr const char* kDumpMark = "dumped";
  /// In `folder`, each process appends to a file with this extension. Each line is a JSON object
  /// with the `coverage` and the `trace` of one launch.
  static constexpr const char* kExtension = ".launches";

  std::string folder;  ///< Where the processes leave their results.
  bool coverage = false;
  bool trace = false;
  std::string dump;  ///< With the next three, a sim::DumpPoint.
  Dim3 cta{};
  int warp = -1;
  int visit = 1;
  std::string out;  ///< The folder for the dump's arrays, or empty.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Inspection, folder, coverage, trace, dump, cta, warp, visit, out)

struct Settings {
  std::string arch;
  std::uint32_t multiprocessors = 0;  ///< 0 for the chip's.
  RunOptions options;
  sim::PolicyOptions policy;  ///< For printing. `exec` judges the findings again.
  std::string capture;        ///< The folder for captures, or empty.
  std::string only;           ///< A pattern for the names of the kernels to capture or dump.
  std::uint64_t most_captures = 0;
  /// The file of the sim::Ledger. Empty between two `simulate` blocks, when no kernel may run.
  std::string log;
  /// Set by Python's `simulate`, which reads the ledger and raises what it finds there. Findings
  /// are then not printed, and neither a fault nor an unsupported feature ends the process.
  bool embedded = false;
  double patience = 120;  ///< The seconds that a kernel may wait for the host.
  Inspection inspection{};
  std::vector<std::string> skip_checks{};  ///< Patterns for the names of kernels.
  bool times = false;                      ///< Whether to log the time of each piece of work.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, arch, multiprocessors, options, policy, capture, only,
                                   most_captures, log, embedded, patience, inspection, skip_checks,
                                   times)

}  // namespace tcsim::cuda
