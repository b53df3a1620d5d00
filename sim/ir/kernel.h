// A kernel and all that it calls, linked for one chip.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "sim/ir/instruction.h"

namespace tcsim::ir {

constexpr u64 kMostLocalBytes = 512 << 10;

/// Instructions that run in a row: only the first is a target, and only the last leaves or calls.
struct BasicBlock {
  u32 first = 0;
  u32 end = 0;
  std::vector<u32> successors{};
};

struct Function {
  const ptx::Function* source = nullptr;
  std::vector<Instruction> instructions;  ///< One for each statement, and a final return.
  std::vector<BasicBlock> blocks;

  Slot frame = 0;  ///< Holds the local address of this call's .local and .param variables.
  u32 frame_bytes = 0;
  u32 frame_alignment = 16;
  Slot first_slot = 0;  ///< Its registers are within these, for saving when it recurses.
  Slot end_slot = 0;
  std::vector<ValueLocation> parameters;
  std::vector<ValueLocation> results;

  std::span<const Instruction> instructions_of(const BasicBlock& block) const {
    return std::span(instructions).subspan(block.first, block.end - block.first);
  }
};

struct Parameter {
  std::string_view name;
  u32 offset = 0;
  u32 bytes = 0;
};

/// What a register is to the asynchronous instructions that name it.
enum class AsyncRole : u8 { factor, accumulator, loaded };

struct AsyncRegister {
  AsyncRole role = AsyncRole::factor;
  std::string_view name;
};

struct Kernel {
  const ptx::Module* module = nullptr;
  Arch arch = Arch::sm_90a;
  std::vector<Function> functions;  ///< Callees come before their callers, so the kernel is last.
  std::unordered_map<u64, std::size_t> function_at;  ///< By the address that a call goes to.

  Slot slot_count = 0;
  /// Where each slot is in a warp's register file. Registers that are never live together share.
  std::vector<u32> places;
  u32 place_count = 0;
  std::vector<std::pair<Slot, u32>> constants;
  std::unordered_set<Slot> constant_registers;  ///< Those that are set once, to a constant.
  std::unordered_map<Slot, Slot> aliases;       ///< Such registers, and the constants' slots.
  std::unordered_map<Slot, AsyncRegister> async_registers;

  std::vector<Parameter> parameters;
  u32 parameter_bytes = 0;
  u32 dynamic_shared_address = 0;     ///< Where the static shared variables end.
  bool uses_reserved_shared = false;  ///< Then the driver's part follows the dynamic part.
  u64 constant_bank = 0;              ///< Its address in global memory.

  const Function& kernel() const { return functions.back(); }
  u32 static_shared_bytes() const {
    return dynamic_shared_address - ref::chip(arch).first_shared_address();
  }
  /// Whether any instruction meets a condition.
  template <class Condition>
  bool has(Condition condition) const {
    return std::ranges::any_of(functions, [&](const Function& function) {
      return std::ranges::any_of(function.instructions, condition);
    });
  }
  /// Returns the first of `words` new slots.
  Slot allocate(int words) {
    constexpr Slot kMostSlots = 1 << 18;
    if (slot_count > kMostSlots)
      unsupported("the kernel uses more than {} 32-bit registers and constants", kMostSlots);
    return std::exchange(slot_count, slot_count + words);
  }
};

}  // namespace tcsim::ir
