// A run's findings as SARIF 2.1.0, which code review tools show beside the source.
#pragma once

#include "sim/rules/review.h"

namespace tcsim::sim {

/// Paths are made relative to the repository that holds `folder`, or else to `folder`. GitHub drops
/// a result with no file, so a finding with no line info is placed in the PTX file that its context
/// names, or else in `program`. `is_whole` says that the run checked all that it was given.
std::string to_sarif(const Review& review, const std::filesystem::path& folder,
                     const std::string& program, bool is_whole);

}  // namespace tcsim::sim
