// What the use of a product's results says about the product.
//
// A store says which rows and columns count, and in which order they are meant. So does a later
// product that takes them as a factor, or whose results they gate. A reduction only says which
// count.
#pragma once

#include "sim/products/contraction.h"

namespace tcsim::sim::products {

/// Fills in the live lines, the logical indices and the breaks of each contraction, beginning with
/// the stored ones. Removes the chains of which no result is used.
void examine_by_use(const Trace& trace, std::vector<Contraction>& contractions);

/// The k of each column of a factor, as the other factor numbers them. Empty if the other factor is
/// not a matrix.
Terms ks_by_other_factor(const Contraction& all, const Chain& chain, Role role);

}  // namespace tcsim::sim::products
