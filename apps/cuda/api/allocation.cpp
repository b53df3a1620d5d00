// Allocating memory, and asking about it.
#include "apps/cuda/api/entry.h"
#include "apps/cuda/device.h"

namespace tcsim::cuda {
namespace {

constexpr u64 kPitchAlignment = 512;

Status allocate(u64* address, u64 bytes, MemoryKind kind) {
  return in_context([&](Context& context) {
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

/// Fills in one attribute of a pointer. Returns false if the pointer has no such attribute.
bool give_pointer_attribute(Context& context, void* value, int attribute, u64 address) {
  enum : u8 {
    kContext = 1,
    kType,
    kOnDevice,
    kOnHost,
    kSynchronizes = 6,
    kBufferId,
    kIsManaged,
    kOrdinal,
    kHasIpcHandle,
    kStart,
    kSize,
    kIsMapped,
    kHandleTypes,
    kHasRdma,
    kAccess
  };
  constexpr u32 kReadWrite = 3;
  const sim::Allocation* allocation = context.memory.allocation_at(address);
  const PointerAttributes found = attributes_of(context.memory, address);
  const bool is_known = allocation != nullptr;
  const std::map<int, u32> narrow{{kType, !is_known                          ? 0
                                          : found.kind == MemoryKind::pinned ? 1
                                                                             : 2},
                                  {kIsManaged, found.kind == MemoryKind::managed},
                                  {kOrdinal, found.device},
                                  {kSynchronizes, 0},
                                  {kHasIpcHandle, 0},
                                  {kIsMapped, is_known},
                                  {kHasRdma, 0},
                                  {kAccess, is_known ? kReadWrite : 0}};
  const std::map<int, u64> wide{{kContext, is_known ? reinterpret_cast<u64>(&context) : 0},
                                {kOnDevice, found.on_device},
                                {kOnHost, found.on_host},
                                {kBufferId, is_known ? allocation->address : 0},
                                {kHandleTypes, 0},
                                {kStart, is_known ? allocation->address : 0},
                                {kSize, is_known ? allocation->bytes.size() : 0}};
  if (narrow.contains(attribute)) {
    give(static_cast<u32*>(value), narrow.at(attribute));
  } else if (wide.contains(attribute)) {
    give(static_cast<u64*>(value), wide.at(attribute));
  } else {
    unsupported("cuPointerGetAttribute: attribute {} is not supported", attribute);
  }
  return is_known && (attribute != kOnHost || found.on_host != 0);
}

/// A hint about managed memory, which has no other effect here.
Status advise(u64 address, u64 bytes, int device = 0) {
  constexpr int kHost = -1;
  return driver([&](Context& context) {
    require(context.memory.kind_of(address) == MemoryKind::managed &&
            context.memory.locate({address, bytes}) != nullptr);
    if (device != kHost) require_device(device);
  });
}

/// A CUmemLocation.
struct Location {
  int type;
  int id;

  int device() const { return type == 1 ? id : -1; }
};

/// cudaPitchedPtr and cudaExtent.
using Pitched = std::array<u64, 4>;
using Extent = std::array<u64, 3>;

}  // namespace

extern "C" {

Status cuMemAlloc_v2(u64* address, u64 bytes) {
  return bytes == 0 ? Status::invalid_value : allocate(address, bytes, MemoryKind::device);
}
Status cuMemAllocManaged(u64* address, u64 bytes, unsigned flags) {
  return one_of(flags, {1, 2}) ? allocate(address, bytes, MemoryKind::managed)
                               : Status::invalid_value;
}
Status cuMemAllocHost_v2(u64* address, u64 bytes) {
  return allocate(address, bytes, MemoryKind::pinned);
}
Status cuMemHostAlloc(u64* address, u64 bytes, unsigned flags) {
  return flags < 8 ? cuMemAllocHost_v2(address, bytes) : Status::invalid_value;
}

Status cuMemAllocPitch_v2(u64* address, u64* pitch, u64 width, u64 height) {
  if (pitch == nullptr) return Status::invalid_value;
  *pitch = round_up(width, kPitchAlignment);
  return allocate(address, static_cast<u64>(std::min<u128>(u128{*pitch} * height, ~u64{0})),
                  MemoryKind::device);
}

Status cuMemFree_v2(u64 address) { return free_memory(address, false); }
Status cuMemFreeHost(u64 address) { return free_memory(address, true); }

Status cuMemHostRegister_v2(u64 address, u64 bytes) {
  return in_context(
      [&](Context& context) { context.memory.lend(address, bytes, MemoryKind::pinned); });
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
  return in_context([&](Context& context) {
    if (available != nullptr) *available = context.memory.available();
    if (total != nullptr) *total = total_memory();
  });
}

Status cuMemGetAddressRange_v2(u64* base, u64* bytes, u64 address) {
  return in_context([&](Context& context) {
    const sim::Allocation* allocation = context.memory.allocation_at(address);
    if (allocation == nullptr) throw Status::not_found;
    give_if_asked(base, allocation->address);
    give_if_asked(bytes, allocation->bytes.size());
  });
}

Status cuPointerGetAttribute(void* value, int attribute, u64 address) {
  return driver([&](Context& context) {
    require(give_pointer_attribute(context, value, attribute, address));
  });
}
/// Unlike the call for one attribute, this gives null values for an unknown pointer.
Status cuPointerGetAttributes(unsigned count, const int* attributes, void** values, u64 address) {
  return driver([&](Context& context) {
    for (unsigned i = 0; i < count; ++i)
      give_pointer_attribute(context, values[i], attributes[i], address);
  });
}
Status cuPointerSetAttribute() { return nothing(); }

Status cuStreamAttachMemAsync(void* /*stream*/, u64 address, u64 bytes) {
  return advise(address, bytes);
}
Status cuMemAdvise(u64 address, u64 bytes) { return advise(address, bytes); }
Status cuMemAdvise_v2(u64 address, u64 bytes) { return advise(address, bytes); }
Status cuMemPrefetchAsync(u64 address, u64 bytes, int device) {
  return advise(address, bytes, device);
}
Status cuMemPrefetchAsync_v2(u64 address, u64 bytes, Location to) {
  return advise(address, bytes, to.device());
}

Status cudaMalloc(u64* address, u64 bytes) {
  return RuntimeCall().keep(allocate(address, bytes, MemoryKind::device));
}

Status cudaMalloc3D(Pitched* made, Extent extent) {
  if (made == nullptr) return RuntimeCall().keep(Status::invalid_value);
  auto& [address, pitch, width, height] = *made = {0, 0, extent[0], extent[1]};
  return RuntimeCall().keep(cuMemAllocPitch_v2(&address, &pitch, width, height * extent[2]));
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
