// Operands, and the constant expressions within them.
#pragma once

#include "sim/ptx/lexer.h"
#include "sim/ptx/module.h"

namespace tcsim::ptx {

/// With `in_call`, parentheses enclose a list of arguments, and not an expression.
Operand parse_operand(Lexer& lexer, bool in_call);
/// Parses a constant expression, whose value is a literal or a name with an offset.
Operand parse_expression(Lexer& lexer);
/// Parses one integer token, and throws if it exceeds `most`.
u64 parse_count(Lexer& lexer, u64 most);

}  // namespace tcsim::ptx
