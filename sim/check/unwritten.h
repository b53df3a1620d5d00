#pragma once

#include "sim/check/checker.h"
#include "sim/machine/scheduler.h"

namespace tcsim::sim {

/// If the run had no error, makes a finding of a read of unwritten memory that matters.
/// `changes_result` runs the launch again, with other bytes there.
void confirm_suspicions(Outcome& outcome, const std::function<bool(const Poison&)>& changes_result);

}  // namespace tcsim::sim
