// A kernel and all that it calls, linked for one chip.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "sim/ir/instruction.h"

namespace tcsim::ir {

constexpr u64 kMostLocalBytes = 512 << 10;

/// Marks a register that nothing has written. It is a NaN that no arithmetic produces, and differs
/// from the poison of fresh memory.
constexpr u32 kUnsetWord = 0x7ffb'7fd7;

/// Instructions that run in a row: only the first is jumped to, and only the last jumps.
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
  Slot first_slot = 0;  ///< The range of the function's slots, which a recursive call saves.
  Slot end_slot = 0;
  std::vector<ValueLocation> parameters;
  std::vector<ValueLocation> results;
  bool loads_stages_in_loop = false;  ///< Whether a bulk load is in a loop.

  std::span<const Instruction> instructions_of(const BasicBlock& block) const {
    return std::span(instructions).subspan(block.first, block.end - block.first);
  }
};

struct Parameter {
  std::string_view name;
  u32 offset = 0;
  u32 bytes = 0;
};

/// How asynchronous instructions use a register: as a wgmma's A operand or accumulator, or as a
/// tcgen05.ld's result. A register with several roles takes the last, which needs the most waiting.
enum class AsyncRole : u8 { factor, accumulator, loaded };

struct AsyncRegister {
  AsyncRole role = AsyncRole::factor;
  std::string_view name;
};

struct Kernel {
  const ptx::Module* module = nullptr;
  Arch arch = Arch::sm_90a;
  std::vector<Function> functions;  ///< Callees come before their callers, so the kernel is last.
  std::unordered_map<u64, std::size_t> function_at;  ///< From address to index in `functions`.

  Slot slot_count = 0;
  /// Where each slot is in a warp's register file. Registers that are never live together share.
  std::vector<u32> places;
  u32 place_count = 0;
  std::vector<std::pair<Slot, u32>> constants;
  std::vector<Slot> unset_slots;  ///< Registers that start as kUnsetWord, and not as zero.
  /// The functions that are too large to be searched for unset registers.
  std::vector<std::string_view> unsearched_functions;
  std::unordered_set<Slot> constant_registers;  ///< Registers that are set once, to a constant.
  std::unordered_map<Slot, Slot> aliases;  ///< From a constant register to its constant's slot.
  std::unordered_map<Slot, AsyncRegister> async_registers;

  std::vector<Parameter> parameters;
  u32 parameter_bytes = 0;
  u32 dynamic_shared_address = 0;     ///< Where the static shared variables end.
  bool uses_reserved_shared = false;  ///< If so, the driver's bytes follow dynamic shared memory.
  u64 constant_bank = 0;              ///< Where .const variables are in global memory.
  /// Each variable's address in its own state space, or its offset in its function's frame.
  std::unordered_map<const ptx::Variable*, u64> addresses;

  const Function& kernel() const { return functions.back(); }
  u32 static_shared_bytes() const {
    return dynamic_shared_address - ref::chip(arch).first_shared_address();
  }
  bool is_kernel_parameter(const ptx::Variable& variable) const {
    const ptx::Function& source = *kernel().source;
    return std::less_equal()(source.variables.data(), &variable) &&
           std::less()(&variable, source.variables.data() + source.parameter_count);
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
