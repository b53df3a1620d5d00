// Random tensor maps.
#pragma once

#include "gpu/probes/random.h"
#include "ref/tma/tensor_copy.h"

namespace tcsim::gpu {

/// Features that only Blackwell has. Each is covered by a probe of its own.
enum class BlackwellFeature { none, swizzle_atoms, swizzle_96, sub_byte_store };

struct RandomCopy {
  TensorMap map;
  ref::TensorAccess access;
  u32 bytes = 0;
};

/// Draws a legal copy of `type` with the mode, rank and direction of `access`. The tensor and the
/// tile each fit in `room` bytes, and the box often crosses the tensor's edges.
RandomCopy random_copy(const ref::TensorType& type, ref::TensorAccess access,
                       BlackwellFeature feature, u32 room, Arch arch, Random& random);

/// Draws arguments for the driver that lie on, or just past, the limit of each of its rules.
TensorMap borderline_map(Random& random);

}  // namespace tcsim::gpu
