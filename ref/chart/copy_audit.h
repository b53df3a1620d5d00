// Whether a copy atom feeds a tiling's registers, and with which bank conflicts.
#pragma once

#include "ref/chart/tiling.h"

namespace tcsim::ref {

/// Audits the request's copy or, if it has none, finds an ldmatrix that can load A or B.
std::vector<Verdict> audit_copy(const Tiling& tiling, const TilingRequest& request);

/// Whether the request asks about a copy and a tcgen05.mma, whose operands no thread holds.
bool copies_for_tensor_core(const TilingRequest& request);
/// Audits a tcgen05.ld or st against the MMA's D, or against its A in TMEM.
std::vector<Verdict> audit_tensor_core_copy(const TilingRequest& request, Operand operand);

}  // namespace tcsim::ref
