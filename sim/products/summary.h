// The verdict on a contraction, and the description that `tcsim explain` prints.
#pragma once

#include "sim/products/infer.h"
#include "sim/products/wording.h"

namespace tcsim::sim::products {

/// `findings` are those of the contraction.
ProductVerdict verdict_on(const Wording& wording, const Contraction& contraction,
                          std::span<const Finding> findings);

ProductSummary summarise(const Wording& wording, const Contraction& contraction,
                         std::span<const Diagnosis> diagnoses);

}  // namespace tcsim::sim::products
