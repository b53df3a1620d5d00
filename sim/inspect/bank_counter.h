// Bank conflicts in shared memory, by instruction.
#pragma once

#include <mutex>

#include "ref/layout/banks.h"
#include "sim/machine/events.h"

namespace tcsim::sim {

class BankCounter {
 public:
  struct Line {
    Site site;
    u64 runs = 0;
    ref::BankUse use;
  };

  /// The listeners count the lanes' own accesses and those of cp.async. TMA and the MMAs have no
  /// conflicts to count.
  ListenerFactory factory();
  /// The counts, keyed by line of the PTX.
  const std::map<int, Line>& lines() const { return lines_; }

 private:
  class Counter;

  std::mutex mutex_;
  std::map<int, Line> lines_;
};

}  // namespace tcsim::sim
