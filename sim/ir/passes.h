// The passes over a decoded function, in the order in which they run.
#pragma once

#include "sim/ir/kernel.h"

namespace tcsim::ir {

void find_basic_blocks(Function& function);

/// ptxas evaluates a special function of a constant itself, and gets other bits than the chip.
void find_constant_registers(const Function& function, Kernel& kernel);

void find_used_results(Function& function, const Kernel& kernel);

/// Unrolled loops load at several offsets from one base, which is then examined once.
void find_repeated_bases(Function& function);

/// The registers of wgmma and tcgen05.ld, which are in use after the instruction has been issued.
void find_async_registers(const Function& function, Kernel& kernel);

/// Marks the products that ptxas fuses into sums. docs/special-functions.md has its rules.
void fuse_products(Function& function, Kernel& kernel);

/// Once the whole kernel has its slots. Without `shares`, each keeps its value to the end.
void allocate_registers(Kernel& kernel, bool shares);

}  // namespace tcsim::ir
