// What `why` prints.
#pragma once

#include "sim/inspect/why.h"

namespace tcsim::render {

/// Selects the product that is traced back to its inputs. `mma` counts from 1, and `k` from 0.
struct Focus {
  std::size_t mma = 1;
  std::size_t k = 0;
};

std::string to_text(const sim::Explanation& explanation, const Launch& launch, Focus focus = {});
/// The lines of to_text() below the one that has the value.
std::string history_of(const sim::Explanation& explanation, Focus focus = {});
/// Unless `every_trail` is set, only the first product of each MMA lists its factors' trails.
std::string to_json(const sim::Explanation& explanation, bool every_trail = true);

}  // namespace tcsim::render
