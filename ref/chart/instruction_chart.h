// The charts of one instruction's operands, built from the tables that the simulator itself uses.
#pragma once

#include "ref/chart/chart.h"

namespace tcsim::ref {

struct ChartRequest {
  std::string instruction;  ///< A PTX spelling, or the name of a CuTe atom.
  Arch arch = Arch::sm_90a;
  std::optional<u64> descriptor{};  ///< For an operand in shared memory.
  /// With no descriptor, the operand is a TMA box at address 0 with this swizzle.
  u32 swizzle = 0;
  bool mn_major = false;
  int selector = 0;  ///< The sparsity selector; for scales, the thread id or the byte id.
};

/// The operand names that chart_of() accepts for this instruction. The result operand comes last.
std::vector<std::string> operands_of(const ChartRequest& request);
Chart chart_of(const ChartRequest& request, std::string_view operand);
/// Charts cut down to one element of an MMA's result: first the element, then each of its inputs.
std::vector<Chart> sources_of(const ChartRequest& request, Cell element);

}  // namespace tcsim::ref
