// Folding: a fault that happens many times is one finding.
//
// Two findings are the same if they have the same rule and the same leading instructions: the one
// at fault, and the one that it conflicts with, in either order. With line info, an instruction is
// known by its mnemonic and its place in the source, so the copies that unrolling or a template
// makes are one instruction. Without line info, it is known by its line of PTX.
#pragma once

#include <unordered_map>

#include "base/base.h"
#include "tcsim/launch.h"

namespace tcsim::sim {

/// A key that is equal for the repeats of a finding. `kernel` tells apart the PTX lines of
/// different kernels. A finding with no instruction is known by its whole message.
std::string identity_of(const Finding& finding, std::string_view kernel = "");

/// A coarser key, of the rule and the innermost source lines. It is equal wherever a library's code
/// is inlined, and for all of a rule's findings that lack line info.
std::string pattern_of(const Finding& finding);

/// Keeps one of each finding, in constant time for each that is added.
class FindingSet {
 public:
  /// Returns whether the finding is new. Of its repeats, the first with the lowest `rank` is kept,
  /// so that the result need not depend on the order in which host threads add them.
  bool add(Finding finding, u64 rank = 0, std::string_view kernel = "");

  /// Empties the set. Errors come first, then lower ranks, then earlier additions. Findings of a
  /// rank above `last_rank` are left out.
  std::vector<Finding> take(u64 last_rank = ~u64{0});

 private:
  struct Entry {
    Finding finding;
    u64 rank = 0;
    u64 serial = 0;
  };

  std::unordered_map<std::string, Entry> entries_;
  u64 additions_ = 0;
};

}  // namespace tcsim::sim
