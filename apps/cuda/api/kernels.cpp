// Kernels' attributes, their occupancy, and every form of launch.
#include "apps/cuda/api/entry.h"
#include "apps/cuda/api/parameters.h"
#include "apps/cuda/device.h"
#include "apps/cuda/launch.h"
#include "sim/machine/grid.h"

namespace tcsim::cuda {
namespace {

struct LaunchAttribute {
  int id;
  alignas(8) AttributeValue value;
};

/// The launch attributes that have an effect. The rest are hints, or allow optional overlap.
enum LaunchAttributeId : u8 {
  kCooperative = 2,
  kCluster = 4,
  kProgrammatic = 6,
  kProgrammaticEvent = 7,
  kPreferredCluster = 11,
  kLaunchCompletionEvent = 12,
  kSharedMemoryMode = 18,
  kLastKernelAttribute = 18
};

/// cudaLaunchConfig_t has a size_t for the shared bytes, and CUlaunchConfig an unsigned.
template <class Bytes>
struct LaunchConfig {
  Dim3 grid;
  Dim3 block;
  Bytes shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

template <class Bytes>
LaunchRequest request_of(const LaunchConfig<Bytes>* config) {
  if (config == nullptr) throw Status::invalid_value;
  LaunchRequest request{config->grid, config->block, config->shared_bytes, config->stream};
  for (const auto& [id, value] : std::span(config->attributes, config->attribute_count))
    set_launch_attribute(request, id, value);
  return request;
}

/// A cudaFuncAttributes. From `from_registers` on, its members are in the order of KernelAttribute.
struct FunctionAttributes {
  std::array<u64, 3> sizes;
  int most_threads;
  std::array<int, 10> from_registers;
  int cluster_policy;
  int large_clusters;
};

FunctionAttributes attributes_of(const Kernel& kernel) {
  using enum KernelAttribute;
  FunctionAttributes all{
      {static_cast<u64>(kernel.get(static_shared)), 0, static_cast<u64>(kernel.get(local_bytes))},
      kernel.get(most_threads),
      {},
      kernel.get(cluster_policy),
      kernel.get(large_clusters)};
  for (int next = static_cast<int>(registers); int& value : all.from_registers)
    value = kernel.get(KernelAttribute{next++});
  return all;
}

}  // namespace

void set_launch_attribute(LaunchRequest& request, int id, const AttributeValue& value) {
  require(id >= 0 && id <= kLastKernelAttribute);
  const Dim3 extents{value[0], value[1], value[2]};
  const auto shape = extents != Dim3{} ? std::optional(extents) : std::nullopt;
  if (one_of(id, {kProgrammaticEvent, kLaunchCompletionEvent}))
    request.event = std::bit_cast<const void*>(std::array{value[0], value[1]});
  if (id == kCooperative) request.cooperative = value[0] != 0;
  if (id == kCluster) request.cluster = shape;
  if (id == kProgrammatic) request.programmatic = value[0] != 0;
  if (id == kSharedMemoryMode) request.shared_mode = static_cast<int>(value[0]);
  if (id == kPreferredCluster) request.preferred_cluster = shape;
}

AttributeValue launch_attribute(const LaunchRequest& request, int id) {
  if (id == kCooperative) return {request.cooperative ? 1U : 0U};
  if (id == kSharedMemoryMode) return {static_cast<u32>(request.shared_mode)};
  if (!one_of(id, {kCluster, kPreferredCluster})) return {};
  const auto [x, y, z] =
      (id == kCluster ? request.cluster : request.preferred_cluster).value_or(Dim3{});
  return {x, y, z};
}

Arguments arguments_of(void** each, void** extra) {
  constexpr u64 kPointer = 1;
  const std::byte* packed = nullptr;
  u64 bytes = 0;
  for (; extra != nullptr && extra[0] != nullptr; extra += 2) {
    if (reinterpret_cast<u64>(extra[0]) == kPointer) {
      packed = static_cast<const std::byte*>(extra[1]);
    } else {
      bytes = *static_cast<const u64*>(extra[1]);
    }
  }
  return {each, {packed, packed == nullptr ? 0 : bytes}};
}

extern "C" {

Status cuFuncGetName(const char** name, const void* function) {
  return driver([&](Context& context) {
    context.kernel(function);
    give(name, context.kernels.at(function).name.c_str());
  });
}
Status cuFuncGetParamInfo(const void* function, u64 index, u64* offset, u64* bytes) {
  return driver([&](Context& context) {
    const auto& parameters = context.kernel(function).program().parameters;
    require(index < parameters.size());
    give(offset, parameters[index].offset);
    give_if_asked(bytes, parameters[index].bytes);
  });
}
Status cuFuncGetModule(void** module, const void* function) {
  return driver([&](Context& context) { give(module, &context.kernel(function).module); });
}
Status cuFuncLoad(const void* function) {
  return driver([&](Context& context) { context.kernel(function); });
}
Status cuKernelGetName(const char** name, const void* kernel) {
  return cuFuncGetName(name, kernel);
}
Status cuKernelGetParamInfo(const void* kernel, u64 index, u64* offset, u64* bytes) {
  return cuFuncGetParamInfo(kernel, index, offset, bytes);
}
Status cuKernelGetLibrary(void** library, const void* kernel) {
  return cuFuncGetModule(library, kernel);
}
Status cuKernelSetCacheConfig(const void* kernel) { return cuFuncLoad(kernel); }

Status cuFuncGetAttribute(int* value, KernelAttribute attribute, const void* function) {
  return driver([&](Context& context) { give(value, context.kernel(function).get(attribute)); });
}
Status cuFuncSetAttribute(const void* function, KernelAttribute attribute, int value) {
  return driver([&](Context& context) { context.kernel(function).set(attribute, value); });
}
Status cuKernelGetAttribute(int* value, KernelAttribute attribute, const void* kernel) {
  return cuFuncGetAttribute(value, attribute, kernel);
}
Status cuKernelSetAttribute(KernelAttribute attribute, int value, const void* kernel) {
  return cuFuncSetAttribute(kernel, attribute, value);
}
Status cuFuncSetCacheConfig(const void* function, unsigned preference) {
  return preference <= 3 ? cuFuncLoad(function) : Status::invalid_value;
}
Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                   u64 shared_bytes) {
  return in_context([&](Context& context) {
    give(blocks, context.kernel(function).occupancy(threads, shared_bytes));
  });
}
Status cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                            int threads, u64 shared_bytes) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

Status cuOccupancyMaxPotentialBlockSize(int* grid, int* block, const void* function,
                                        u64 (*shared_for)(int), u64 shared_bytes, int limit) {
  return driver([&](Context& context) {
    const Kernel& kernel = context.kernel(function);
    const int most = kernel.get(KernelAttribute::most_threads);
    int best_blocks = 0;
    int best_threads = 0;
    for (int threads = limit > 0 ? std::min(limit, most) : most; threads > 0;
         threads = (threads - 1) / kWarpSize * kWarpSize) {
      const int blocks =
          kernel.occupancy(threads, shared_for != nullptr ? shared_for(threads) : shared_bytes);
      if (blocks * threads > best_blocks * best_threads)
        std::tie(best_blocks, best_threads) = std::pair(blocks, threads);
    }
    give(grid, best_blocks * multiprocessors());
    give(block, best_threads);
  });
}

Status cuOccupancyMaxActiveClusters(int* clusters, const void* function,
                                    const LaunchConfig<u32>* config) {
  return driver([&](Context& context) {
    give(clusters, resident_clusters(context.kernel(function), request_of(config)));
  });
}
Status cuOccupancyMaxPotentialClusterSize(int* size, const void* function) {
  return driver([&](Context& context) { give(size, largest_cluster(context.kernel(function))); });
}

Status cuLaunchKernel(const void* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x,
                      u32 block_y, u32 block_z, u32 shared_bytes, void* stream, void** each,
                      void** extra) {
  return driver([&](Context& context) {
    launch(context, function,
           {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream},
           arguments_of(each, extra));
  });
}
Status cuLaunchCooperativeKernel(const void* function, u32 grid_x, u32 grid_y, u32 grid_z,
                                 u32 block_x, u32 block_y, u32 block_z, u32 shared_bytes,
                                 void* stream, void** each) {
  return driver([&](Context& context) {
    launch(context, function,
           {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, {}, true},
           {each});
  });
}
Status cuLaunchKernelEx(const LaunchConfig<u32>* config, const void* function, void** each,
                        void** extra) {
  return driver([&](Context& context) {
    launch(context, function, request_of(config), arguments_of(each, extra));
  });
}

Status cudaFuncSetAttribute(const void* function, KernelAttribute attribute, int value) {
  // The runtime numbers the shared memory mode one lower than the driver does.
  if (attribute == KernelAttribute{16}) attribute = KernelAttribute::shared_mode;
  const Status status = RuntimeCall().keep(cuFuncSetAttribute(function, attribute, value));
  this_thread.last_error = status;  // On a card, a success of this call clears the last error.
  if (status == Status::success) settle_refusals(false);
  return status;
}
Status cudaFuncGetAttributes(FunctionAttributes* attributes, const void* function) {
  return runtime(
      [&](Context& context) { give(attributes, attributes_of(context.kernel(function))); });
}
Status cudaOccupancyMaxActiveClusters(int* clusters, const void* function,
                                      const LaunchConfig<u64>* config) {
  return runtime([&](Context& context) {
    give(clusters, resident_clusters(context.kernel(function), request_of(config)));
  });
}
Status cuOccupancyAvailableDynamicSMemPerBlock(u64* bytes, const void* function, int blocks) {
  return driver([&](Context& context) {
    require(blocks > 0);
    const Kernel& kernel = context.kernel(function);
    const s64 share = s64{chip().shared_per_multiprocessor()} / blocks / 128 * 128;
    give(bytes, std::clamp<s64>(share - chip().reserved_shared_bytes() -
                                    kernel.get(KernelAttribute::static_shared),
                                0, kernel.get(KernelAttribute::most_dynamic_shared)));
  });
}

Status cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** each, u64 shared_bytes,
                        void* stream) {
  LaunchRequest request{grid, block, shared_bytes, stream};
  request.returns_status = !std::exchange(this_thread.in_launch_stub, false);
  return runtime([&](Context& context) { launch(context, function, request, {each}); });
}
Status cudaLaunchCooperativeKernel(const void* function, Dim3 grid, Dim3 block, void** each,
                                   u64 shared_bytes, void* stream) {
  return runtime([&](Context& context) {
    launch(context, function, {grid, block, shared_bytes, stream, {}, true}, {each});
  });
}
Status cudaLaunchKernelExC(const LaunchConfig<u64>* config, const void* function, void** each) {
  return runtime([&](Context& context) { launch(context, function, request_of(config), {each}); });
}

Status __cudaLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, void** each, u64 shared_bytes,
                          void* stream) {
  return cudaLaunchKernel(kernel, grid, block, each, shared_bytes, stream);
}

Status __cudaPushCallConfiguration(Dim3 grid, Dim3 block, u64 shared_bytes, void* stream) {
  return RuntimeCall().keep(query([&](Context& context) {
    context.configurations[std::this_thread::get_id()].push_back(
        {grid, block, shared_bytes, stream});
  }));
}

Status __cudaPopCallConfiguration(Dim3* grid, Dim3* block, u64* shared_bytes, const void** stream) {
  return RuntimeCall().keep(query([&](Context& context) {
    std::vector<LaunchRequest>& pushed = context.configurations[std::this_thread::get_id()];
    require(!pushed.empty(), Status::missing_configuration);
    const LaunchRequest& last = pushed.back();
    std::tie(*grid, *block, *shared_bytes, *stream) =
        std::tie(last.grid, last.block, last.shared_bytes, last.stream);
    pushed.pop_back();
    this_thread.in_launch_stub = true;
  }));
}

}  // extern "C"
}  // namespace tcsim::cuda
