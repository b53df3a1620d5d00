// What `why` and `run --dump` print.
#pragma once

#include "sim/inspect/dump.h"
#include "sim/inspect/why.h"

namespace tcsim::render {

/// Which product is followed all the way: counted from 1 among the MMAs, and from 0 within one.
struct Focus {
  std::size_t mma = 1;
  std::size_t k = 0;
};

std::string to_text(const sim::Explanation& explanation, const Launch& launch, Focus focus = {});
/// Without `every_trail`, only each MMA's first factors have theirs.
std::string to_json(const sim::Explanation& explanation, bool every_trail = true);
std::string to_text(const sim::Dump& dump);

}  // namespace tcsim::render
