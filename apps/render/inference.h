// What `tcsim explain` prints.
#pragma once

#include "sim/products/infer.h"

namespace tcsim::render {

std::string to_text(const sim::Inference& inference);
/// `for_page` adds what a page draws: the sentence on the tiling, and an excerpt of each operand.
std::string to_json(const sim::Inference& inference, bool for_page = false);

}  // namespace tcsim::render
