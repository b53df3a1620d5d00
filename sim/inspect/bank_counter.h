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

  /// Its listeners count the lanes' own accesses and cp.async's. TMA and the MMAs have no conflicts
  /// to count.
  ListenerFactory factory();
  /// By line of the PTX.
  const std::map<int, Line>& lines() const { return lines_; }

 private:
  class Counter;

  std::mutex mutex_;
  std::map<int, Line> lines_;
};

}  // namespace tcsim::sim
