// Operands, and the constant expressions within them.
#pragma once

#include "sim/ptx/lexer.h"
#include "sim/ptx/module.h"

namespace tcsim::ptx {

/// In a call, parentheses make a list.
Operand parse_operand(Lexer& lexer, bool in_call);
/// A literal, or a name with an offset.
Operand parse_expression(Lexer& lexer);
/// One integer token of at most `most`.
u64 parse_count(Lexer& lexer, u64 most);

}  // namespace tcsim::ptx
