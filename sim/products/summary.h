// The description of a contraction that `tcsim explain` prints.
#pragma once

#include "sim/products/infer.h"
#include "sim/products/wording.h"

namespace tcsim::sim::products {

ProductSummary summarise(const Wording& wording, const Contraction& contraction,
                         std::span<const Diagnosis> diagnoses);

}  // namespace tcsim::sim::products
