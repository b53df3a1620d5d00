// Stream-ordered allocation, and virtual memory.
#include "apps/cuda/api/entry.h"

namespace tcsim::cuda {
namespace {

/// A CUmemAccessDesc.
struct AccessRequest {
  int location_type;
  int device;
  int flags;
};

constexpr int kOnTheDevice = 1;

const std::shared_ptr<Pool>& pool_at(const Context& context, const void* handle) {
  require(context.pools.contains(handle));
  return context.pools.at(handle);
}

/// Waits for all work before changing a mapping, since a suspended kernel may point into it.
VirtualMemory& remappable(Context& context) {
  if (context.memory.is_in_use()) context.streams.await_all();
  return context.virtual_memory;
}

enum PoolAttribute : u8 { kReleaseThreshold = 4, kReserved, kMostReserved, kUsed, kMostUsed };

}  // namespace

extern "C" {

Status cuMemPoolCreate(void** handle) {
  return driver([&](Context& context) { give(handle, context.add_pool()); });
}
Status cuMemPoolDestroy(void* pool) {
  return driver([&](Context& context) {
    require(pool != context.default_pool && context.pools.erase(pool) != 0);
    if (pool == context.current_pool) context.current_pool = context.default_pool;
  });
}
Status cuDeviceGetDefaultMemPool(void** pool) {
  return driver([&](Context& context) { give(pool, context.default_pool); });
}
Status cuDeviceGetMemPool(void** pool) {
  return driver([&](Context& context) { give(pool, context.current_pool); });
}
Status cuDeviceSetMemPool(int /*device*/, void* pool) {
  return driver([&](Context& context) { context.current_pool = pool_at(context, pool).get(); });
}
Status cuMemPoolTrimTo() { return nothing(); }
Status cuMemPoolSetAccess() { return nothing(); }

Status cuMemPoolSetAttribute(void* handle, int attribute, const void* value) {
  return driver([&](Context& context) {
    Pool& pool = *pool_at(context, handle);
    require(value != nullptr);
    if (one_of(attribute, {kMostReserved, kMostUsed})) {
      pool.most_used = pool.used;
    } else {
      require(pool.settings.contains(attribute));
      pool.settings[attribute] = attribute == kReleaseThreshold ? *static_cast<const u64*>(value)
                                                                : *static_cast<const u32*>(value);
    }
  });
}
Status cuMemPoolGetAttribute(void* handle, int attribute, void* value) {
  return driver([&](Context& context) {
    const Pool& pool = *pool_at(context, handle);
    if (one_of(attribute, {kReserved, kUsed})) return give(static_cast<u64*>(value), pool.used);
    if (one_of(attribute, {kMostReserved, kMostUsed}))
      return give(static_cast<u64*>(value), pool.most_used);
    require(pool.settings.contains(attribute));
    if (attribute == kReleaseThreshold)
      return give(static_cast<u64*>(value), pool.settings.at(attribute));
    give(static_cast<u32*>(value), pool.settings.at(attribute));
  });
}

/// The odd-numbered usage attributes are high-water marks.
Status cuDeviceGetGraphMemAttribute(int /*device*/, int attribute, u64* bytes) {
  return driver([&](Context& context) {
    const Pool& pool = *context.memory.graph_pool;
    give(bytes, attribute % 2 == 0 ? pool.used : pool.most_used);
  });
}
Status cuDeviceSetGraphMemAttribute() {
  return driver([&](Context& context) {
    context.memory.graph_pool->most_used = context.memory.graph_pool->used;
  });
}
Status cuDeviceGraphMemTrim() { return nothing(); }

Status cuMemAllocFromPoolAsync(u64* address, u64 bytes, void* pool, void* stream) {
  return driver([&](Context& context) {
    require(address != nullptr);
    if (context.streams.is_capturing(stream)) {
      const auto allocation = std::make_shared<GraphAllocation>(context.memory, bytes);
      context.streams.submit(stream, Allocate{allocation});
      *address = allocation->address;
    } else {
      context.streams.forbid_strict_captures();
      *address =
          context.memory.allocate(bytes, MemoryKind::device,
                                  pool_at(context, pool != nullptr ? pool : context.current_pool));
      context.streams.submit(stream, Task{"an allocation", [made = *address](Accesses& accesses) {
                                            accesses.begin_use(made);
                                          }});
    }
  });
}
Status cuMemAllocAsync(u64* address, u64 bytes, void* stream) {
  return cuMemAllocFromPoolAsync(address, bytes, nullptr, stream);
}
Status cuMemFreeAsync(u64 address, void* stream) {
  return driver([&](Context& context) {
    if (address == 0) return;
    require(!context.streams.is_capturing(stream) || context.memory.belongs_to_a_graph(address));
    context.streams.submit(stream, Free{address});
  });
}

Status cuMemGetAllocationGranularity(u64* bytes) {
  return driver([&](Context&) { give(bytes, kMappingGranularity); });
}
Status cuMemCreate(PhysicalMemory** handle, u64 bytes, const PhysicalProperties* properties,
                   u64 flags) {
  return driver([&](Context& context) {
    require(handle != nullptr && properties != nullptr && flags == 0);
    if (properties->location_type == kOnTheDevice) require_device(properties->device);
    *handle = context.virtual_memory.create(bytes, *properties);
  });
}
Status cuMemRetainAllocationHandle(PhysicalMemory** handle, u64 address) {
  return driver([&](Context& context) { give(handle, context.virtual_memory.retain(address)); });
}
Status cuMemGetAllocationPropertiesFromHandle(PhysicalProperties* properties, void* handle) {
  return driver([&](Context&) { give(properties, PhysicalMemory::from(handle).properties); });
}
Status cuMemRelease(void* handle) {
  return driver([&](Context& context) { context.virtual_memory.release(handle); });
}
/// The requested address is only a hint, and is ignored.
Status cuMemAddressReserve(u64* address, u64 bytes, u64 alignment) {
  return driver(
      [&](Context& context) { give(address, context.virtual_memory.reserve(bytes, alignment)); });
}
Status cuMemAddressFree(u64 address, u64 bytes) {
  return driver([&](Context& context) { context.virtual_memory.unreserve(address, bytes); });
}
Status cuMemMap(u64 address, u64 bytes, u64 offset, void* handle) {
  return driver(
      [&](Context& context) { context.virtual_memory.map(address, bytes, offset, handle); });
}
Status cuMemUnmap(u64 address, u64 bytes) {
  return driver([&](Context& context) { remappable(context).unmap(address, bytes); });
}
Status cuMemSetAccess(u64 address, u64 bytes, const AccessRequest* requests, u64 count) {
  return driver([&](Context& context) {
    require(requests != nullptr && count != 0);
    for (const AccessRequest& request : std::span(requests, count)) {
      if (request.location_type != kOnTheDevice) continue;
      require_device(request.device);
      remappable(context).set_access(address, bytes, request.flags);
    }
  });
}
Status cuMemGetAccess(u64* flags, const void* /*location*/, u64 address) {
  return driver([&](Context& context) { give(flags, context.virtual_memory.access_at(address)); });
}

}  // extern "C"
}  // namespace tcsim::cuda
