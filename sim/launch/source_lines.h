// Quoting the user's source code in findings.
#pragma once

#include "tcsim/launch.h"

namespace tcsim::io {

/// A site's inlined calls, the innermost first, with the folders left out: "gemm.cu:88".
std::vector<std::string> call_chain(const Site& site);

/// The line that `site.source` names, trimmed to fit a terminal. Empty if `site.source_file` cannot
/// be read.
std::string source_line(const Site& site);

}  // namespace tcsim::io
