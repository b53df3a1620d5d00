// The pattern in which an array differs from what was expected.
#pragma once

#include <span>

#include "base/base.h"
#include "tcsim/launch.h"

namespace tcsim::sim {

/// Describes the difference in one sentence, or returns "" if it has no pattern. The arrays must be
/// equal in size. Both are read as `format`, or else as the type of `expected`, whose last
/// dimension gives the columns. If two of `inputs` are the product's factors, a missing slice of K
/// is found.
std::string name_pattern(const Array& expected, const Array& actual, std::optional<Format> format,
                         std::span<const Buffer* const> inputs);

}  // namespace tcsim::sim
