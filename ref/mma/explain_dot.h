// The text of `tcsim dot --explain`: one dot product, worked out bit by bit.
#pragma once

#include "ref/catalogue/variant.h"
#include "tcsim/instruction.h"

namespace tcsim::ref {

/// Shows each fused block of row `row` of a dot(), with the bits that each term keeps and loses,
/// followed by the result on every chip that has the instruction.
std::string explain_dot(const Variant& variant, Arch arch, const MatrixOperands& operands,
                        std::size_t row);

}  // namespace tcsim::ref
