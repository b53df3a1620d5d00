// What ptxas sees in a function that changes its bits: which products it fuses into sums, and which
// operands are constants. docs/special-functions.md has the rules.
#pragma once

#include <set>
#include <unordered_map>

#include "sim/program/program.h"

namespace tcsim::sim {

class Linker;

struct Fusion {
  /// Where the product keeps its two factors, two words for each.
  Slot factors = kNoSlot;
  // For a sum:
  int operand = 0;  ///< The one that is the product.
  bool negated = false;
};

struct Dataflow {
  Dataflow() = default;
  Dataflow(Linker& linker, const ptx::Function& function);

  std::unordered_map<const ptx::Statement*, Fusion> fusions;
  /// The sums of products that leave ptxas the choice, however it is taken to choose.
  std::set<const ptx::Statement*> may_fuse;
  /// Registers that are set once, to a constant.
  std::set<Slot> constants;
};

}  // namespace tcsim::sim
