#pragma once

#include <string>
#include <vector>

#include "ref/catalogue/chip.h"

namespace tcsim::gpu {

/// A few instructions that compute %d from %a, %b, %c and %e. They may also use the predicate %p, 8
/// bytes of shared memory at %s, and 8 bytes of global memory at %g, which count as output.
struct ScalarForm {
  std::string code;
  std::vector<std::string> types;  ///< The type of %d, then those of the inputs.
  std::string_view version{};      ///< The PTX version, if the form is newer than the chip.
};

/// Every exactly specified scalar form that the target has.
std::vector<ScalarForm> scalar_forms(ref::Target target);

}  // namespace tcsim::gpu
