// Which plain matrix an operand is meant to be.
//
// The contraction's other matrices number its elements: the output says which m a row of A has, and
// B which k a column has. The accesses to global memory suggest its strides.
#pragma once

#include "sim/products/route.h"

namespace tcsim::sim::products {

/// position = first + line * down + column * right
struct Matrix {
  Position first = 0;
  Position down = 0;
  Position right = 0;

  Position at(Position line, Position column) const { return first + line * down + column * right; }
};

/// An element of an operand, and its logical row and column.
struct Numbered {
  Spot spot;
  Position line = 0;
  Position column = 0;
};

/// Each element of a factor that is used, once, or each cell of the accumulators. Empty if the
/// other matrices do not number them.
std::vector<Numbered> number_elements(const Contraction& all, Role role);

/// Strided matrices that the operand may be meant to be. Those that agree with the most elements
/// come first.
std::vector<Matrix> likely_matrices(const Trace& trace, const Contraction& all,
                                    std::span<const Numbered> elements);

}  // namespace tcsim::sim::products
