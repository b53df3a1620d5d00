// The table of rules. docs/rules.md is made from it: `tcsim rules --markdown > docs/rules.md`.
//
// A row has: id, kind, level, status, source, summary, details and help (see rule.h). A rule whose
// status is not `success` stops the launch. Users' scripts name the ids, so never change one.
#pragma once

#include "sim/rules/rule.h"

namespace tcsim::sim::table {

using enum FindingKind;
using enum Level;
using enum CardStatus;

// NOLINTNEXTLINE(*-avoid-c-arrays): the rows set the size
inline constexpr Rule kRules[]{
    // Notes.
    {"no-launch", protocol, note, success, "tcsim", "no kernel ran",
     "The program ended without launching a kernel, so nothing was checked. A test that skips "
     "itself does this, and so does a framework that falls back to the CPU.",
     "check that the program uses the GPU, or pass --allow no-launch"},
};

}  // namespace tcsim::sim::table
