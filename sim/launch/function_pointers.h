// Pointers to device functions, in a launch's arguments and buffers.
#pragma once

#include <set>

#include "base/base.h"
#include "tcsim/launch.h"

namespace tcsim::sim {

std::set<std::string> functions_pointed_to(const Launch& launch);
/// Writes each function's address over the bytes of every pointer to that function.
void set_function_pointers(Launch& launch,
                           const std::function<u64(const std::string&)>& address_of);
/// Writes the addresses that the functions have in the simulator.
void set_function_pointers(Launch& launch);

}  // namespace tcsim::sim
