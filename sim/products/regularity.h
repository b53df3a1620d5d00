// The tests that a regular contraction passes.
#pragma once

#include "sim/products/contraction.h"

namespace tcsim::sim::products {

/// Fills in the fits of its chains, and its breaks: the first of each operand, and then the first
/// between each two of those that have none.
void find_breaks(Contraction& contraction);

/// Whether one step of a chain would have a fit by itself.
bool is_separable(const Chain& chain, Role role, int step);

}  // namespace tcsim::sim::products
