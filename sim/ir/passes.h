// The passes over a decoded function, in the order in which they run.
#pragma once

#include "sim/ir/kernel.h"

namespace tcsim::ir {

/// Splits the function at branches, calls and returns, and links each block to its successors.
void find_basic_blocks(Function& function);

/// Finds the registers that are set once, to a constant. They matter because ptxas evaluates a
/// special function of a constant at compile time, and gets other bits than the chip would.
void find_constant_registers(const Function& function, Kernel& kernel);

/// Sets Instruction::unset_operands and Kernel::unset_slots, or adds to unsearched_functions.
void find_unset_registers(Function& function, Kernel& kernel);

/// Sets `result_is_used` on each instruction that writes a register which is read anywhere.
void find_used_results(Function& function, const Kernel& kernel);

/// Sets `base_entry` and `repeats_base`. Unrolled loops load at several offsets from one base
/// register, and the interpreter then looks up the base's allocation only once.
void find_repeated_bases(Function& function);

/// Lists the registers of wgmma and tcgen05.ld, which stay in use after the instruction is issued.
void find_async_registers(const Function& function, Kernel& kernel);

/// Marks the products that ptxas fuses into sums. docs/special-functions.md has its rules.
void fuse_products(Function& function, Kernel& kernel);

/// Gives every slot a place in the register file, after all functions have been decoded. With
/// `shares`, registers that are never live together share a place; without, each keeps its value.
void allocate_registers(Kernel& kernel, bool shares);

/// Sets Instruction::accessed wherever an address can be traced to one shared or constant variable,
/// if that has a neighbour.
void find_accessed_variables(Function& function, const Kernel& kernel);

/// Sets Instruction::is_volatile_payload.
void find_volatile_payloads(Function& function, const Kernel& kernel);

/// Sets Instruction::begins_tile and Function::loads_stages_in_loop. A tile loop has a matrix
/// product, and either stores to global memory or has the product in an inner loop.
void find_tile_loops(Function& function);

}  // namespace tcsim::ir
