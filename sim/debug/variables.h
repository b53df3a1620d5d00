// The registers and the source variables of the warp in focus, as views.
#pragma once

#include "sim/debug/debugger.h"

namespace tcsim::sim {

/// A register of the warp's function, by lane. It has the type of the instruction that writes it.
std::optional<ArrayView> find_register(Debugger& debugger, std::string_view name);

/// The names of an instruction's registers, each once.
std::vector<std::string_view> registers_of(const ir::Instruction& instruction);

struct SourceVariable {
  std::string name;               ///< A member of a structure is a variable too, such as "p.x".
  std::optional<ArrayView> view;  ///< Empty if the variable is nowhere at this instruction.
};

/// The variables that debug information gives for the warp's instruction, the innermost first.
std::vector<SourceVariable> variables_in_scope(Debugger& debugger);

}  // namespace tcsim::sim
