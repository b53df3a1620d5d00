#pragma once

#include <optional>

#include "tcsim/launch.h"

namespace tcsim::sim {

/// Compares bytes, and names the first differences as elements of `expected`. The sizes are equal.
std::optional<Mismatch> compare(const std::string& buffer, const Array& expected,
                                const Array& actual);

}  // namespace tcsim::sim
