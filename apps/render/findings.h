// Findings as a terminal shows them.
#pragma once

#include <set>

#include "sim/rules/review.h"

namespace tcsim::render {

/// Prints findings that a Review has judged. A brief warning takes one line, once for each pattern.
/// Other findings are shown in full, the first few of each pattern. Quiet warnings are left out.
///
/// `earlier` is for the launches of one program: it collects the patterns of the warnings so far.
/// With it, repeats are left out, and so is a warning that a library gives in every kernel.
std::string to_text(const nlohmann::ordered_json& findings, const sim::Policy& policy,
                    std::set<std::string>* earlier = nullptr);

}  // namespace tcsim::render
