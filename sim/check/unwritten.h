// A kernel may read memory that was never written, as long as no result depends on it. Whether one
// does is found by running it again with other bytes there.
#pragma once

#include "sim/check/checker.h"

namespace tcsim::sim {

/// The first of the suspicions, which are by line, whose bytes matter.
std::optional<Finding> confirm_suspicion(const std::map<int, Finding>& suspicions,
                                         const std::function<bool(const Poison&)>& changes_result);

}  // namespace tcsim::sim
