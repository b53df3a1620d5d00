// CUDA's structures that several groups of entry points take.
#pragma once

#include "apps/cuda/launch.h"

namespace tcsim::cuda {

/// A cudaMemcpy3DParms.
struct VolumeCopy {
  struct Side {
    void* array;
    std::array<u64, 3> origin;
    u64 address, pitch, width, height;
  };

  Side from, to;
  u64 width, height, depth;
  int direction;
};

/// A CUDA_MEMCPY3D.
struct DriverVolumeCopy {
  struct Side {
    std::array<u64, 3> origin;
    u64 level;
    int memory_type;
    u64 on_host, on_device;
    void* array;
    void* reserved;
    u64 pitch, height;
  };

  Side from, to;
  u64 width, height, depth;
};

Copy copy_of(const VolumeCopy* job);
Copy copy_of(const DriverVolumeCopy* job);
Copy copy_to_symbol(const Context& context, const void* symbol, u64 from, u64 bytes, u64 offset,
                    int direction);
Copy copy_from_symbol(const Context& context, u64 to, const void* symbol, u64 bytes, u64 offset,
                      int direction);
/// Checks and submits a copy. Some copies make the host wait even if they are not `synchronous`.
void submit_copy(Context& context, Copy copy, const void* stream, bool synchronous);

/// The value of a cudaLaunchAttribute.
using AttributeValue = std::array<u32, 16>;
void set_launch_attribute(LaunchRequest& request, int id, const AttributeValue& value);
AttributeValue launch_attribute(const LaunchRequest& request, int id);
Arguments arguments_of(void** each, void** extra);

/// The edges from each of `nodes`. `kinds` may be null.
std::vector<Edge> edges_from(const void* const* nodes, const EdgeKind* kinds, u64 count);

}  // namespace tcsim::cuda
