// Which lines and branches of device code ran, counted in threads.
#pragma once

#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "sim/machine/events.h"

namespace tcsim::sim {

struct FileCoverage {
  struct Function {
    u64 line = 0;
    u64 threads = 0;
  };

  std::map<u64, u64> lines;
  /// For each line, two counts for each of its branches: the guard held, and it did not.
  std::map<u64, std::vector<u64>> branches;
  std::map<std::string, Function> functions;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileCoverage::Function, line, threads)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileCoverage, lines, branches, functions)

/// By the source file's path.
using Coverage = std::map<std::string, FileCoverage>;

void merge(Coverage& total, const Coverage& more);
/// The tracefile that `genhtml` reads.
std::string to_lcov(const Coverage& coverage);

/// Counts the threads that run each instruction of an observed program, in one launch.
class CoverageCounter {
 public:
  explicit CoverageCounter(const Program& program)
      : program_(program), threads_(program.ops.size()) {}

  ListenerFactory factory();
  /// The counts by source line. A kernel with no line info is counted by the lines of `ptx_file`,
  /// or left out if that is empty.
  Coverage coverage(const std::string& ptx_file) const;

 private:
  class Counter;

  const Program& program_;
  std::mutex mutex_;
  std::vector<u64> threads_;  ///< By the index of the op that announces the instruction.
};

}  // namespace tcsim::sim
