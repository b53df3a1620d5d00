// The names of the elements of a launch's buffers.
#pragma once

#include "tcsim/launch.h"

namespace tcsim::sim {

/// An element of a buffer, by its place in C order.
struct Element {
  std::size_t buffer = 0;
  std::size_t index = 0;

  /// Reads "d[3,5]", or "d[77]" for the 77th of any shape. A buffer of one dimension also has the
  /// shape that a tensor map gives it.
  static Element parse(std::string_view text, const Launch& launch);
  std::string name(const Launch& launch) const;
};

}  // namespace tcsim::sim
