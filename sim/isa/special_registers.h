#pragma once

#include <optional>
#include <string_view>

#include "sim/machine/program.h"

namespace tcsim::sim {

struct SpecialRegister {
  std::function<u64(const Warp&, int lane)> value;
  bool is_by_lane = false;
  bool changes = false;  ///< Whether the value must be read anew each time, as a clock's must.
};

std::optional<SpecialRegister> find_special_register(std::string_view name);

}  // namespace tcsim::sim
