// What a warp sees just before one line.
#pragma once

#include "tcsim/launch.h"

namespace tcsim::sim {

struct DumpPoint {
  std::string line;  ///< Of the PTX, or such as "gemm.cu:88".
  Dim3 cta{};
  std::optional<int> warp{};  ///< Or else the first that gets there.
  int visit = 1;
};

struct Dump {
  Site site;
  /// An MMA's A, B and C as values, or else each operand's registers as [lane, word].
  std::vector<Buffer> operands;
  /// Shared memory in lines of 128 bytes, and TMEM as [lane, column].
  std::vector<Buffer> memories;
};

/// Throws an InputError if the launch never gets there.
Dump dump(const Launch& launch, const RunOptions& options, const DumpPoint& point);

}  // namespace tcsim::sim
