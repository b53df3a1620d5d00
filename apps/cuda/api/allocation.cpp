// Allocating memory, and asking about it.
#include "apps/cuda/api/entry.h"
#include "apps/cuda/device.h"

namespace tcsim::cuda {
namespace {

constexpr u64 kPitchAlignment = 512;

Status allocate(u64* address, u64 bytes, MemoryKind kind) {
  return driver([&](Context& context) {
    require(address != nullptr);
    context.streams.forbid_strict_captures();
    *address = context.memory.allocate(bytes, kind);
  });
}

/// A free first waits for the whole device, unless the memory is from a pool.
Status free_memory(u64 address, bool pinned) {
  return driver([&](Context& context) {
    context.streams.forbid_strict_captures();
    if (!pinned && context.memory.pool_of(address) != nullptr)
      return context.streams.perform_now(Free{address});
    if (address != 0) context.streams.await_all();
    context.memory.free(address, pinned);
  });
}

struct PointerAttributes {
  MemoryKind kind;
  int device;
  u64 on_device;
  u64 on_host;
};

PointerAttributes attributes_of(const Memory& memory, u64 address) {
  const MemoryKind kind = memory.kind_of(address);
  const bool known = kind != MemoryKind::pageable;
  return {kind, known ? 0 : -2, known ? address : 0, kind == MemoryKind::device ? 0 : address};
}

const sim::Allocation& allocation_at(const Memory& memory, u64 address) {
  const sim::Allocation* allocation = memory.allocation_at(address);
  if (allocation == nullptr) throw Status::invalid_value;
  return *allocation;
}

/// cudaPitchedPtr and cudaExtent.
using Pitched = std::array<u64, 4>;
using Extent = std::array<u64, 3>;

}  // namespace

extern "C" {

Status cuMemAlloc_v2(u64* address, u64 bytes) {
  return bytes == 0 ? Status::invalid_value : allocate(address, bytes, MemoryKind::device);
}
Status cuMemAllocManaged(u64* address, u64 bytes) {
  return allocate(address, bytes, MemoryKind::managed);
}
Status cuMemAllocHost_v2(u64* address, u64 bytes) {
  return allocate(address, bytes, MemoryKind::pinned);
}
Status cuMemHostAlloc(u64* address, u64 bytes) { return cuMemAllocHost_v2(address, bytes); }

Status cuMemAllocPitch_v2(u64* address, u64* pitch, u64 width, u64 height) {
  if (pitch == nullptr) return Status::invalid_value;
  *pitch = round_up(width, kPitchAlignment);
  return allocate(address, static_cast<u64>(std::min<u128>(u128{*pitch} * height, ~u64{0})),
                  MemoryKind::device);
}

Status cuMemFree_v2(u64 address) { return free_memory(address, false); }
Status cuMemFreeHost(u64 address) { return free_memory(address, true); }

Status cuMemHostRegister_v2(u64 address, u64 bytes) {
  return driver([&](Context& context) { context.memory.lend(address, bytes, MemoryKind::pinned); });
}
Status cuMemHostUnregister(u64 address) {
  return driver([&](Context& context) {
    context.streams.await_all();
    require(context.memory.take_back(address, MemoryKind::pinned), Status::not_registered);
  });
}

Status cuMemHostGetDevicePointer_v2(u64* on_device, u64 address) {
  return driver([&](Context& context) {
    require(one_of(context.memory.kind_of(address), {MemoryKind::pinned, MemoryKind::managed}));
    give(on_device, address);
  });
}

Status cuMemGetInfo_v2(u64* available, u64* total) {
  return driver([&](Context& context) {
    if (available != nullptr) *available = context.memory.available();
    if (total != nullptr) *total = total_memory();
  });
}

Status cuMemGetAddressRange_v2(u64* base, u64* bytes, u64 address) {
  return driver([&](Context& context) {
    const sim::Allocation& allocation = allocation_at(context.memory, address);
    if (base != nullptr) *base = allocation.address;
    if (bytes != nullptr) *bytes = allocation.bytes.size();
  });
}

Status cuPointerGetAttribute(void* value, int attribute, u64 address) {
  enum : u8 {
    kContext = 1,
    kType,
    kOnDevice,
    kOnHost,
    kIsManaged = 8,
    kOrdinal,
    kStart = 11,
    kSize
  };
  return driver([&](Context& context) {
    const sim::Allocation& allocation = allocation_at(context.memory, address);
    const PointerAttributes found = attributes_of(context.memory, address);
    const std::map<int, u32> narrow{{kType, found.kind == MemoryKind::pinned ? 1 : 2},
                                    {kIsManaged, found.kind == MemoryKind::managed},
                                    {kOrdinal, 0}};
    const std::map<int, u64> wide{{kContext, reinterpret_cast<u64>(&context)},
                                  {kOnDevice, found.on_device},
                                  {kOnHost, found.on_host},
                                  {kStart, allocation.address},
                                  {kSize, allocation.bytes.size()}};
    if (narrow.contains(attribute)) return give(static_cast<u32*>(value), narrow.at(attribute));
    if (!wide.contains(attribute))
      unsupported("cuPointerGetAttribute: attribute {} is not supported", attribute);
    give(static_cast<u64*>(value), wide.at(attribute));
  });
}

// Hints, with no effect here. Their arguments are ignored, and so are not declared.
Status cuPointerSetAttribute() { return nothing(); }
Status cuStreamAttachMemAsync() { return nothing(); }
Status cuMemAdvise() { return nothing(); }
Status cuMemAdvise_v2() { return nothing(); }
Status cuMemPrefetchAsync() { return nothing(); }
Status cuMemPrefetchAsync_v2() { return nothing(); }
Status cudaMemAdvise() { return keep(nothing()); }
Status cudaMemAdvise_v2() { return keep(nothing()); }
Status cudaMemPrefetchAsync() { return keep(nothing()); }
Status cudaMemPrefetchAsync_v2() { return keep(nothing()); }
Status cudaStreamAttachMemAsync() { return keep(nothing()); }

Status cudaMalloc(u64* address, u64 bytes) {
  return keep(allocate(address, bytes, MemoryKind::device));
}

Status cudaMalloc3D(Pitched* made, Extent extent) {
  if (made == nullptr) return keep(Status::invalid_value);
  auto& [address, pitch, width, height] = *made = {0, 0, extent[0], extent[1]};
  return keep(cuMemAllocPitch_v2(&address, &pitch, width, height * extent[2]));
}

Status cudaPointerGetAttributes(PointerAttributes* attributes, u64 address) {
  return runtime(
      [&](Context& context) { give(attributes, attributes_of(context.memory, address)); });
}

Status cudaGetSymbolAddress(u64* address, const void* symbol) {
  return runtime([&](Context& context) { give(address, context.variable(symbol).address); });
}
Status cudaGetSymbolSize(u64* bytes, const void* symbol) {
  return runtime([&](Context& context) { give(bytes, context.variable(symbol).bytes.size()); });
}

}  // extern "C"
}  // namespace tcsim::cuda
