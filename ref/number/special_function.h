// The special-function unit (SFU): the result of each MUFU instruction, from f32 bits to f32 bits.
// Every function but tanh flushes subnormal inputs and results to zero. docs/special-functions.md
// describes the method.
#pragma once

#include "base/base.h"

namespace tcsim::ref::special {

u32 reciprocal(u32 x);
u32 reciprocal_root(u32 x);
u32 root(u32 x);
u32 log2(u32 x);
u32 exp2(u32 x);
/// The angle of sine and cosine is in turns (units of 2 pi).
u32 sine(u32 x);
u32 cosine(u32 x);
u32 tanh(u32 x);

}  // namespace tcsim::ref::special
