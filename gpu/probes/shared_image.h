// Operands in an image of shared memory, for the probes of wgmma and tcgen05.mma.
#pragma once

#include "gpu/probes/random.h"
#include "ref/mma/shared_operand.h"
#include "tcsim/instruction.h"

namespace tcsim::gpu {

/// Gives `operand` a random descriptor whose accesses stay in [first, end). Half of the descriptors
/// are aligned as the ISA requires. The others have any start, offsets and base offset, so their
/// rows may overlap.
void place_operand(ref::SharedOperand& operand, u32 first, u32 end, Random& random,
                   bool always_aligned = false);

void fill_operand(const ref::SharedOperand& operand, Format format, Operand which,
                  const Regime& regime, Random& random, std::span<std::byte> image);

}  // namespace tcsim::gpu
