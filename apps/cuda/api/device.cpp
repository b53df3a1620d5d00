// Devices and contexts. There is one of each.
#include <cstring>

#include "apps/cuda/api/entry.h"
#include "apps/cuda/device.h"

namespace tcsim::cuda {
namespace {

constexpr int kDriverVersion = 13000;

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

Status describe(void* properties, int ordinal, int major_version) {
  return keep(query([&](Context&) {
    require_device(ordinal);
    describe_device(properties, major_version);
  }));
}

}  // namespace

extern "C" {

Status cuInit(unsigned flags) {
  return query([&](Context&) { require(flags == 0); });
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
  return query([&](Context&) {
    require_device(device);
    give(value, device_attribute(attribute));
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
  return answer(context, &Context::get(), device);
}
Status cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  answer(flags, 0);
  return answer(active, 1, device);
}

Status cuCtxPushCurrent_v2(void* context) {
  return context != nullptr ? Status::success : Status::invalid_value;
}

Status cuCtxPopCurrent_v2(void** context) {
  if (context != nullptr) *context = &Context::get();
  return Status::success;
}

Status cuCtxCreate_v2(void** context, unsigned /*flags*/, int device) {
  return cuDevicePrimaryCtxRetain(context, device);
}
Status cuCtxCreate_v4(void** context, void* /*parameters*/, unsigned /*flags*/, int device) {
  return cuDevicePrimaryCtxRetain(context, device);
}
Status cuCtxGetCurrent(void** context) { return cuDevicePrimaryCtxRetain(context, 0); }
Status cuCtxGetDevice(int* device) { return answer(device, 0); }
Status cuCtxGetDevice_v2(int* device) { return answer(device, 0); }
Status cuCtxGetFlags(unsigned* flags) { return answer(flags, 0); }
Status cuCtxGetApiVersion(void* /*context*/, unsigned* version) { return answer(version, 3020); }
Status cuCtxGetLimit(u64* value, unsigned which) {
  return driver([&](Context& context) { give(value, limit(context, which)); });
}
Status cuCtxSetLimit(unsigned which, u64 value) {
  return driver([&](Context& context) {
    constexpr unsigned kMallocHeapSize = 2;
    limit(context, which) = value;
    if (which == kMallocHeapSize) context.memory.global.heap.capacity = value;
    context.streams.await_all();
  });
}

Status cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = kGreatestPriority;
  return Status::success;
}

Status cuDevicePrimaryCtxReset_v2(int device) {
  return query([&](Context& context) {
    require_device(device);
    context.streams.await_all();
    context.memory.free_all();
    context.memory.global.heap = {};
    context.limits = Context::kDefaultLimits;
    for (const auto& [handle, module] : context.modules) module->reset();
  });
}

Status cuCtxSynchronize() {
  return driver([](Context& context) { context.streams.synchronize_device(); });
}
Status cuCtxSynchronize_v2() { return cuCtxSynchronize(); }

Status cuDeviceGetPCIBusId(char* id, int room, int device) {
  return query([&](Context&) {
    require_device(device);
    require(id != nullptr && room > 0);
    id[std::string_view("0000:00:00.0").copy(id, room - 1)] = '\0';
  });
}

// Entry points with no effect here. Their arguments are ignored, and so are not declared.
Status cuCtxSetCurrent() { return nothing(); }
Status cuCtxDestroy_v2() { return nothing(); }
Status cuCtxSetCacheConfig() { return nothing(); }
Status cuCtxResetPersistingL2Cache() { return nothing(); }
Status cuDevicePrimaryCtxRelease_v2() { return nothing(); }
Status cuDevicePrimaryCtxSetFlags_v2() { return nothing(); }
Status cuProfilerStart() { return nothing(); }
Status cuProfilerStop() { return nothing(); }
Status cudaSetDeviceFlags() { return keep(nothing()); }
Status cudaDeviceSetCacheConfig() { return keep(nothing()); }
Status cudaDeviceSetSharedMemConfig() { return keep(nothing()); }
Status cudaCtxResetPersistingL2Cache() { return keep(nothing()); }
Status cudaProfilerStart() { return keep(nothing()); }
Status cudaProfilerStop() { return keep(nothing()); }

Status cudaSetDevice(int device) { return keep(cuDeviceGet(&device, device)); }
Status cudaInitDevice(int device) { return cudaSetDevice(device); }
Status cudaChooseDevice(int* device) { return keep(cuCtxGetDevice(device)); }
Status cudaDeviceReset() { return keep(cuDevicePrimaryCtxReset_v2(0)); }
Status cudaGetDeviceProperties(void* properties, int device) {
  return describe(properties, device, 13);
}
Status cudaGetDeviceProperties_v2(void* properties, int device) {
  return describe(properties, device, 12);
}

}  // extern "C"
}  // namespace tcsim::cuda
