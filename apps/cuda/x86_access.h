// The size of an x86-64 instruction's memory operand. A page fault gives only the first address.
#pragma once

#include "base/base.h"

namespace tcsim::cuda {

/// A lower bound on the bytes that the instruction at `code` accesses. It is exact for the moves
/// and the common arithmetic that compilers emit, and 1 for masked and unknown instructions.
u64 x86_access_bytes(const u8* code);

}  // namespace tcsim::cuda
