// A run's findings, as the warning policy wants them.
#pragma once

#include "tcsim/launch.h"

namespace tcsim::render {

/// `policy` is "brief", "full", "off" or "error".
void apply_warning_policy(std::string_view policy, Report& report);
/// A brief warning takes one line, once for each pattern. Other findings are shown in full, the
/// first few of each pattern.
std::string to_text(const std::vector<Finding>& findings, std::string_view policy);

}  // namespace tcsim::render
