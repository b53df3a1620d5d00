// Holds a contraction to the product that the user declared, which leaves nothing to guess.
#pragma once

#include "sim/products/contraction.h"

namespace tcsim::sim::products {

/// Throws InputError if a declared product names an array that is known not to exist.
void require_named_arrays(const Expectations& expected);

/// If a declared product is about the contraction's arrays and their sizes can be told, sets
/// `declared`. The contraction then has no breaks, or else one more, of the kind `undeclared`.
void compare_with_declared(const AddressTables& tables, Contraction& contraction);

}  // namespace tcsim::sim::products
