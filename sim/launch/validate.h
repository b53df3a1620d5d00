// Refuses the launches that a driver would refuse, and says why.
#pragma once

#include "sim/machine/grid.h"

namespace tcsim::sim {

// Refusals for which the CUDA driver has a specific error code.
struct BadCluster : InputError {
  using InputError::InputError;
};
struct TooLargeToCooperate : InputError {
  using InputError::InputError;
};

/// The size of a pointer, or of a tensor map.
std::size_t bytes_of(const Field& field);

/// Checks the buffers' names and sizes, and the arguments' references to them.
void validate_buffers(const Launch& launch);
/// Checks the buffers that hold module variables against the variables' declarations.
void validate_variables(const Launch& launch, const ptx::Module& module);
/// Checks the number of arguments and their sizes.
void validate_arguments(const Launch& launch, const ptx::Function& kernel);
/// Checks the grid, block, cluster and shared memory against the kernel's directives and the chip.
/// `static_shared` is the size of the kernel's own `.shared` variables.
Geometry validated_geometry(const Launch& launch, const ptx::Function& kernel,
                            const ref::Chip& chip, u32 static_shared);

}  // namespace tcsim::sim
