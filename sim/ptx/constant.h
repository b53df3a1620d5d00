// The arithmetic of constant expressions: C's operators on .s64, .u64 and .f64.
#pragma once

#include "sim/ptx/module.h"

namespace tcsim::ptx {

/// An intermediate value of a constant expression.
struct Term {
  Operand operand;
  bool is_unsigned = false;

  bool is_integer() const { return operand.kind == Operand::Kind::integer; }
};

/// A binary operator's precedence, from 10 for `*` down to 1 for `||`. Other symbols give 0.
int precedence_of(std::string_view symbol);

// These throw an InputError for operands that the operator does not take.
Term apply_unary(std::string_view symbol, Term term);
Term apply_binary(std::string_view symbol, Term left, Term right);
Term choose(const Term& condition, Term if_true, Term if_false);

}  // namespace tcsim::ptx
