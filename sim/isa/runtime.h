// The functions that the driver gives to device code: printf, assert, malloc and free.
#pragma once

#include <span>
#include <string_view>

#include "sim/machine/warp.h"

namespace tcsim::sim {

struct RuntimeFunction {
  std::size_t parameters;
  u64 (*call)(Warp& warp, int lane, std::span<const u64> arguments);
};

const RuntimeFunction* find_runtime_function(std::string_view name);

}  // namespace tcsim::sim
