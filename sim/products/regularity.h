// The tests that a regular contraction passes.
#pragma once

#include "sim/products/contraction.h"

namespace tcsim::sim::products {

/// Fills in the fits of a contraction's chains, and its breaks: the first within each operand, and
/// then the first between each two operands that have no break of their own.
void find_breaks(Contraction& contraction);

/// Whether one step of a chain would have a fit by itself.
bool is_separable(const Chain& chain, Role role, int step);

}  // namespace tcsim::sim::products
