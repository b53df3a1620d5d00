#include "sim/ir/passes.h"

namespace tcsim::ir {

void find_basic_blocks(Function& function) {
  const std::vector<Instruction>& code = function.instructions;
  std::vector<bool> starts(code.size() + 1);
  for (std::size_t i = 0; i < code.size(); ++i) {
    for (const u32 target : code[i].targets) starts[target] = true;
    if (one_of(code[i].operation, {Operation::branch, Operation::call, Operation::exit}))
      starts[i + 1] = true;
  }
  std::vector<u32> block_of(code.size());
  for (u32 i = 0; i < code.size(); ++i) {
    if (i == 0 || starts[i]) function.blocks.push_back({i, i});
    ++function.blocks.back().end;
    block_of[i] = static_cast<u32>(function.blocks.size() - 1);
  }
  for (BasicBlock& block : function.blocks) {
    const Instruction& last = code[block.end - 1];
    for (const u32 target : last.targets) block.successors.push_back(block_of[target]);
    if (last.is_guarded() || !one_of(last.operation, {Operation::branch, Operation::exit}))
      block.successors.push_back(block_of[block.end]);
  }
}

void find_constant_registers(const Function& function, Kernel& kernel) {
  std::vector<u32> writes(kernel.slot_count - function.first_slot);
  for (const Instruction& instruction : function.instructions) {
    instruction.for_each_write([&](const Operand& to) { ++writes[to.slot - function.first_slot]; });
  }
  for (const ValueLocation& parameter : function.parameters) {
    if (parameter.slot != kNoSlot) ++writes[parameter.slot - function.first_slot];
  }
  for (const Instruction& move : function.instructions) {
    if (move.operation != Operation::move || move.is_guarded() || move.operands.size() != 2)
      continue;
    const Operand& to = move.operands[0];
    const Operand& from = move.operands[1];
    if (to.is_register() && writes[to.slot - function.first_slot] == 1 &&
        (from.is_literal || kernel.constant_registers.contains(from.slot))) {
      kernel.constant_registers.insert(to.slot);
    }
  }
}

void find_used_results(Function& function, const Kernel& kernel) {
  std::vector<bool> is_read(kernel.slot_count);
  for (const ValueLocation& result : function.results) {
    if (result.slot != kNoSlot) is_read[result.slot] = true;
  }
  for (const Instruction& instruction : function.instructions)
    instruction.for_each_read([&](const Operand& from) { is_read[from.slot] = true; });
  for (Instruction& instruction : function.instructions)
    instruction.for_each_write(
        [&](const Operand& to) { instruction.result_is_used |= is_read[to.slot]; });
}

void find_repeated_bases(Function& function) {
  for (const BasicBlock& block : function.blocks) {
    std::array<Slot, kKnownBases> bases{};
    bases.fill(kNoSlot);
    u8 oldest = 0;
    for (u32 i = block.first; i < block.end; ++i) {
      Instruction& instruction = function.instructions[i];
      if (instruction.may_broadcast()) {
        const Slot base = instruction.operand(1)[0].slot;
        const auto known = static_cast<u8>(std::ranges::find(bases, base) - bases.begin());
        instruction.repeats_base = known < kKnownBases;
        instruction.base_entry = instruction.repeats_base ? known : oldest++ % kKnownBases;
        if (!instruction.repeats_base)
          bases.at(instruction.base_entry) = instruction.is_guarded() ? kNoSlot : base;
      }
      instruction.for_each_write(
          [&](const Operand& to) { std::ranges::replace(bases, to.slot, kNoSlot); });
    }
  }
}

void find_async_registers(const Function& function, Kernel& kernel) {
  for (const Instruction& instruction : function.instructions) {
    for (const Operand& operand : instruction.operands) {
      if (!operand.in_flight || !operand.is_register()) continue;
      const AsyncRole role = !operand.is_written() ? AsyncRole::factor
                             : operand.is_read()   ? AsyncRole::accumulator
                                                   : AsyncRole::loaded;
      AsyncRegister& known = kernel.async_registers[operand.slot];
      known = {std::max(known.role, role), operand.name};
    }
  }
}

}  // namespace tcsim::ir
