// Devices and contexts. There is one of each.
#include <cstring>

#include "apps/cuda/api/entry.h"
#include "apps/cuda/device.h"

namespace tcsim::cuda {
namespace {

u64& limit(Context& context, unsigned which) {
  require(which < context.limits.size(), Status::unsupported_limit);
  return context.limits.at(which);
}

template <class T, class Value>
Status answer(T* to, const Value& value, int ordinal = 0) {
  return query([&](Context&) {
    require_device(ordinal);
    give(to, value);
  });
}

template <class T, class Value>
Status answer_in_context(T* to, const Value& value) {
  return query([&](Context&) {
    require_context();
    give(to, value);
  });
}

/// Every context is the same one, so only the depth of each thread's stack of them is kept.
Status push_context(void** made, int device) {
  const Status status = answer(made, &Context::get(), device);
  if (status == Status::success) ++this_thread.contexts;
  return status;
}

void set_limit(Context& context, unsigned which, u64 value) {
  enum : u8 { kStack, kHeap = 2, kPersistingL2 = 6 };
  constexpr int kMostPersistingL2 = 108;
  u64& current = limit(context, which);
  require(which != kStack || value < ir::kMostLocalBytes);
  require(which != kHeap || !context.is_heap_fixed);
  require(which != kPersistingL2 ||
          std::cmp_less_equal(value, device_attribute(kMostPersistingL2)));
  current = value;
  if (which == kHeap) context.memory.global.heap.capacity = value;
  context.streams.await_all();
}

Status describe(void* properties, int ordinal, int major_version) {
  return RuntimeCall().keep(query([&](Context&) {
    require_device(ordinal);
    describe_device(properties, major_version);
  }));
}

}  // namespace

extern "C" {

Status cuInit(unsigned flags) {
  return bookkeeping([&](Context& context) {
    require(!context.is_forked, Status::not_initialized);
    require(flags == 0);
    context.is_initialized = true;
  });
}
Status cuDriverGetVersion(int* version) {
  return bookkeeping([&](Context&) { give(version, kDriverVersion); });
}
/// On a card, a forked child can still count the devices.
Status cuDeviceGetCount(int* count) {
  if (!Context::get().is_forked) return answer(count, 1);
  return bookkeeping([&](Context&) { give(count, 1); });
}
Status cuDeviceGet(int* device, int ordinal) { return answer(device, 0, ordinal); }
Status cuDeviceTotalMem_v2(u64* bytes, int device) { return answer(bytes, total_memory(), device); }
Status cuDeviceGetUuid_v2(std::array<char, 16>* id, int device) {
  return answer(id, std::array<char, 16>{}, device);
}
Status cuDeviceCanAccessPeer(int* can, int device, int peer) {
  return answer(can, 0, device | peer);
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int kHasMemoryPools = 115;
  return query([&](Context& context) {
    require_device(device);
    const bool is_hidden = attribute == kHasMemoryPools && context.hides_pools;
    give(value, is_hidden ? 0 : device_attribute(attribute));
  });
}

Status cuDeviceComputeCapability(int* major, int* minor, int device) {
  answer(minor, chip().target.sm % 10);
  return answer(major, chip().target.sm / 10, device);
}

Status cuDeviceGetName(char* name, int room, int device) {
  return query([&](Context&) {
    require_device(device);
    require(name != nullptr && room > 0);
    name[device_name().copy(name, room - 1)] = '\0';
  });
}

Status cuDevicePrimaryCtxRetain(void** context, int device) {
  const Status status = answer(context, &Context::get(), device);
  if (status == Status::success) Context::get().is_primary_active = true;
  return status;
}
Status cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  answer(flags, 0);
  return answer(active, Context::get().is_primary_active, device);
}

Status cuCtxPushCurrent_v2(void* context) {
  return context != nullptr ? push_context(&context, 0) : Status::invalid_value;
}
Status cuCtxPopCurrent_v2(void** popped) {
  return query([&](Context& context) {
    require_context();
    --this_thread.contexts;
    give_if_asked(popped, &context);
  });
}
Status cuCtxSetCurrent(void* context) {
  return query([&](Context&) {
    this_thread.contexts = std::max(this_thread.contexts - 1, 0) + (context != nullptr ? 1 : 0);
  });
}
Status cuCtxDestroy_v2(void* context) {
  return context != nullptr ? cuCtxSetCurrent(nullptr) : Status::invalid_value;
}

Status cuCtxCreate_v2(void** context, unsigned /*flags*/, int device) {
  return push_context(context, device);
}
Status cuCtxCreate_v4(void** context, void* /*parameters*/, unsigned /*flags*/, int device) {
  return push_context(context, device);
}
Status cuCtxGetCurrent(void** context) {
  return answer(context, this_thread.contexts != 0 ? &Context::get() : nullptr);
}
Status cuCtxGetDevice(int* device) { return answer_in_context(device, 0); }
Status cuCtxGetDevice_v2(int* device, void* context) {
  return context != nullptr ? answer(device, 0) : cuCtxGetDevice(device);
}
Status cuCtxGetFlags(unsigned* flags) { return answer_in_context(flags, 0); }
Status cuCtxGetApiVersion(void* /*context*/, unsigned* version) { return answer(version, 3020); }
Status cuCtxGetLimit(u64* value, unsigned which) {
  return in_context([&](Context& context) { give(value, limit(context, which)); });
}
Status cuCtxSetLimit(unsigned which, u64 value) {
  return in_context([&](Context& context) { set_limit(context, which, value); });
}

Status cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return in_context([&](Context&) {
    give_if_asked(least, 0);
    give_if_asked(greatest, kGreatestPriority);
  });
}

Status cuDevicePrimaryCtxReset_v2(int device) {
  return query([&](Context& context) {
    require_device(device);
    context.streams.await_all();
    context.memory.free_all();
    context.memory.global.heap = {};
    context.limits = Context::kDefaultLimits;
    context.is_heap_fixed = false;
    for (const auto& [handle, module] : context.modules) module->reset();
  });
}

Status cuCtxSynchronize() {
  return in_context([](Context& context) { context.streams.synchronize_device(); });
}
Status cuCtxSynchronize_v2(void* given) {
  if (given == nullptr) return cuCtxSynchronize();
  return driver([](Context& context) { context.streams.synchronize_device(); });
}

Status cuDeviceGetPCIBusId(char* id, int room, int device) {
  return query([&](Context&) {
    require_device(device);
    require(id != nullptr && room > 0);
    id[std::string_view("0000:00:00.0").copy(id, room - 1)] = '\0';
  });
}

// Entry points with no effect here. Their arguments are ignored, and so are not declared.
Status cuCtxSetCacheConfig() { return nothing(); }
Status cuCtxResetPersistingL2Cache() { return nothing(); }
Status cuDevicePrimaryCtxRelease_v2() { return nothing(); }
Status cuDevicePrimaryCtxSetFlags_v2() { return nothing(); }
Status cuProfilerStart() { return nothing(); }
Status cuProfilerStop() { return nothing(); }
Status cudaDeviceSetCacheConfig() { return RuntimeCall().keep(nothing()); }
Status cudaDeviceSetSharedMemConfig() { return RuntimeCall().keep(nothing()); }
Status cudaCtxResetPersistingL2Cache() { return RuntimeCall().keep(nothing()); }
Status cudaProfilerStart() { return RuntimeCall().keep(nothing()); }
Status cudaProfilerStop() { return RuntimeCall().keep(nothing()); }

Status cudaSetDevice(int device) { return RuntimeCall().keep(cuDeviceGet(&device, device)); }
Status cudaSetDeviceFlags(unsigned flags) {
  constexpr unsigned kAllFlags = 0xff;
  return runtime([&](Context&) { require(flags <= kAllFlags); });
}
Status cudaInitDevice(int device) { return cudaSetDevice(device); }
Status cudaChooseDevice(int* device) { return RuntimeCall().keep(cuCtxGetDevice(device)); }
Status cudaDeviceReset() { return RuntimeCall().keep(cuDevicePrimaryCtxReset_v2(0)); }
Status cudaGetDeviceProperties(void* properties, int device) {
  return describe(properties, device, 13);
}
Status cudaGetDeviceProperties_v2(void* properties, int device) {
  return describe(properties, device, 12);
}

}  // extern "C"
}  // namespace tcsim::cuda
