// Random float programs, straight and branching. ptxas decides which of their products to fuse, so
// they test the model of that choice.
#pragma once

#include "gpu/probes/scalar_forms.h"

namespace tcsim::gpu {

/// A number always gives the same program.
ScalarForm float_program(u64 number);

}  // namespace tcsim::gpu
