// Counts bank conflicts in shared memory, which has 32 banks, each four bytes wide.
#pragma once

#include <span>

#include "base/base.h"

namespace tcsim::ref {

struct BankUse {
  u64 passes = 0;  ///< Wavefronts that the access takes.
  u64 least = 0;   ///< Wavefronts that the access would take without conflicts.
  int worst = 0;   ///< The most wavefronts that any one group of lanes took.

  BankUse& operator+=(const BankUse& other);
};

struct LaneAccess {
  int lane;
  u32 address;
};

/// Lanes are served in groups whose accesses total 128 bytes. A group takes one pass (a wavefront)
/// for each distinct word in its busiest bank. `accesses` must be sorted by lane.
BankUse use_of_banks(std::span<const LaneAccess> accesses, u32 bytes_each);

}  // namespace tcsim::ref
