// Declarations of registers, parameters and variables.
#pragma once

#include "sim/ptx/lexer.h"
#include "sim/ptx/module.h"

namespace tcsim::ptx {

/// Whether the next token is a state space.
bool at_declaration(const Lexer& lexer);
/// Parses one parameter, such as `.param .align 8 .b8 name[16]`
Variable parse_parameter(Lexer& lexer);
/// Parses one declaration, such as `.global .u32 a, b[2] = {1, 2};`
std::vector<Variable> parse_variables(Lexer& lexer);

}  // namespace tcsim::ptx
