// What a warp sees just before one line.
#pragma once

#include "tcsim/launch.h"

namespace tcsim::sim {

struct DumpPoint {
  std::string line;  ///< A line of the PTX, or of the source, such as "gemm.cu:88".
  Dim3 cta{};
  std::optional<int> warp{};  ///< If empty, the first warp that reaches the line.
  int visit = 1;
};

struct Dump {
  Site site;
  /// An MMA's A, B and C as values, or else each operand's registers as [lane, word].
  std::vector<Buffer> operands;
  /// Shared memory in lines of 128 bytes, and TMEM as [lane, column].
  std::vector<Buffer> memories;
};

/// Throws an InputError if the launch never reaches the point.
Dump dump(const Launch& launch, const RunOptions& options, const DumpPoint& point);

}  // namespace tcsim::sim
