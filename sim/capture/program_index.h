#pragma once

#include "sim/machine/events.h"

namespace tcsim::sim {

/// Numbers the instructions of all the functions of a program, in order.
class ProgramIndex {
 public:
  explicit ProgramIndex(const Program& program) : program_(program) {
    for (const ir::Function& function : program.functions) {
      for (const ir::Instruction& instruction : function.instructions) {
        numbers_[&instruction] = static_cast<u32>(instructions_.size());
        instructions_.push_back(&instruction);
      }
    }
  }

  const Program& program() const { return program_; }
  std::span<const ir::Instruction* const> instructions() const { return instructions_; }
  u32 number_of(const Actor& actor) const { return numbers_.at(&actor.instruction()); }

 private:
  const Program& program_;
  std::vector<const ir::Instruction*> instructions_;
  std::unordered_map<const ir::Instruction*, u32> numbers_;
};

}  // namespace tcsim::sim
