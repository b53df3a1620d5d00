// Legal PTX that ptxas is known to compile wrongly.
#pragma once

#include "sim/machine/program.h"

namespace tcsim::sim {

std::vector<Finding> find_miscompiles(const Program& program);

}  // namespace tcsim::sim
