// The debugger's expressions. Each is a name, followed by any subscripts as NumPy writes them.
//
//   A  B  C  D  SFA  SFB  metadata  tile  operand2    of the next instruction
//   %r5                                               a register, by lane
//   sum  p.x                                          a source variable
//   d  ::A                                            a buffer
//   *0x400                                            a word of shared or global memory
//   shared(0x400, f16[64,64], swizzle=128)            a tile in shared memory
//   desc(%rd3, f16[64,16], major=mn)                  a tile through its matrix descriptor
//   tmem                                              [lane, column]
#pragma once

#include "sim/debug/debugger.h"

namespace tcsim::sim {

/// The view lasts as long as Debugger::machine(). Throws InputError.
ArrayView evaluate(Debugger& debugger, std::string_view expression);

/// A sum of numbers, registers and shared variables, such as "full+8".
u64 evaluate_address(Debugger& debugger, std::string_view expression);

/// A watch on the mbarrier at a shared address of the CTA in focus.
Breakpoint mbarrier_watch(Debugger& debugger, std::string_view address);

/// Reads a decimal or a hexadecimal number. Throws InputError.
u64 parse_number(std::string_view text);

std::string_view trimmed(std::string_view text);

}  // namespace tcsim::sim
