// Copies and fills.
#include "apps/cuda/api/entry.h"

namespace tcsim::cuda {
namespace {

enum Direction : u8 { kToDevice = 1, kToHost, kWithinDevice, kInferred };

template <class Job>
Status submit(const Job& job, void* stream) {
  return driver(
      [&](Context& context) { context.streams.submit(stream, context.memory.prepare(job)); });
}

Status copy(u64 to, u64 from, u64 bytes, int direction, void* stream) {
  return submit(Copy{{to}, {from}, bytes, 1, direction}, stream);
}

Status copy_symbol(const void* symbol, u64 offset, u64 other, u64 bytes, int direction,
                   bool to_symbol, void* stream) {
  return runtime([&](Context& context) {
    const sim::Allocation place = context.variable(symbol);
    require(one_of(direction, {to_symbol ? kToDevice : kToHost, kWithinDevice, kInferred}),
            Status::invalid_direction);
    require(place.holds(place.address + offset, bytes));
    Copy job{{place.address + offset}, {other}, bytes, 1, direction};
    if (!to_symbol) std::swap(job.to, job.from);
    context.streams.submit(stream, context.memory.prepare(job));
  });
}

/// One half of cudaMemcpy3DParms.
struct Volume {
  void* array;
  u64 x, y, z;
  u64 address, pitch, width, height;

  Rows slice(u64 depth) const {
    if (array != nullptr) unsupported("CUDA arrays are not supported");
    return {address + x + (y + (z + depth) * height) * pitch, pitch};
  }
};

struct VolumeCopy {
  Volume from, to;
  u64 width, height, depth;
  int direction;
};

/// One half of CUDA_MEMCPY2D.
struct Plane {
  u64 x, y;
  int memory_type;
  u64 on_host, on_device;
  void* array;
  u64 pitch;

  Rows rows() const { return {(memory_type == 1 ? on_host : on_device) + x + y * pitch, pitch}; }
};

struct PlaneCopy {
  Plane from, to;
  u64 width, height;
};

}  // namespace

extern "C" {

Status cuMemcpyAsync(u64 to, u64 from, u64 bytes, void* stream) {
  return copy(to, from, bytes, kInferred, stream);
}
Status cuMemcpy(u64 to, u64 from, u64 bytes) { return cuMemcpyAsync(to, from, bytes, nullptr); }

Status cuMemcpyHtoDAsync_v2(u64 to, u64 from, u64 bytes, void* stream) {
  return copy(to, from, bytes, kToDevice, stream);
}
Status cuMemcpyHtoD_v2(u64 to, u64 from, u64 bytes) {
  return cuMemcpyHtoDAsync_v2(to, from, bytes, nullptr);
}

Status cuMemcpyDtoHAsync_v2(u64 to, u64 from, u64 bytes, void* stream) {
  return copy(to, from, bytes, kToHost, stream);
}
Status cuMemcpyDtoH_v2(u64 to, u64 from, u64 bytes) {
  return cuMemcpyDtoHAsync_v2(to, from, bytes, nullptr);
}

Status cuMemcpyDtoDAsync_v2(u64 to, u64 from, u64 bytes, void* stream) {
  return copy(to, from, bytes, kWithinDevice, stream);
}
Status cuMemcpyDtoD_v2(u64 to, u64 from, u64 bytes) {
  return cuMemcpyDtoDAsync_v2(to, from, bytes, nullptr);
}

Status cuMemcpy2DAsync_v2(const PlaneCopy* job, void* stream) {
  return job == nullptr
             ? Status::invalid_value
             : submit(Copy{job->to.rows(), job->from.rows(), job->width, job->height}, stream);
}
Status cuMemcpy2D_v2(const PlaneCopy* job) { return cuMemcpy2DAsync_v2(job, nullptr); }

Status cuMemsetD8Async(u64 to, u8 value, u64 count, void* stream) {
  return submit(Fill{{to}, count, 1, value, 1}, stream);
}
Status cuMemsetD8_v2(u64 to, u8 value, u64 count) {
  return cuMemsetD8Async(to, value, count, nullptr);
}

Status cuMemsetD16Async(u64 to, u16 value, u64 count, void* stream) {
  return submit(Fill{{to}, count, 1, value, 2}, stream);
}
Status cuMemsetD16_v2(u64 to, u16 value, u64 count) {
  return cuMemsetD16Async(to, value, count, nullptr);
}

Status cuMemsetD32Async(u64 to, u32 value, u64 count, void* stream) {
  return submit(Fill{{to}, count, 1, value, 4}, stream);
}
Status cuMemsetD32_v2(u64 to, u32 value, u64 count) {
  return cuMemsetD32Async(to, value, count, nullptr);
}

Status cudaMemcpyAsync(u64 to, u64 from, u64 bytes, int direction, void* stream) {
  return keep(copy(to, from, bytes, direction, stream));
}
Status cudaMemcpy(u64 to, u64 from, u64 bytes, int direction) {
  return cudaMemcpyAsync(to, from, bytes, direction, nullptr);
}

Status cudaMemcpyPeerAsync(u64 to, int device, u64 from, int peer, u64 bytes, void* stream) {
  return keep((device | peer) != 0 ? Status::invalid_device
                                   : copy(to, from, bytes, kWithinDevice, stream));
}
Status cudaMemcpyPeer(u64 to, int device, u64 from, int peer, u64 bytes) {
  return cudaMemcpyPeerAsync(to, device, from, peer, bytes, nullptr);
}

Status cudaMemcpy2DAsync(u64 to, u64 to_pitch, u64 from, u64 from_pitch, u64 width, u64 height,
                         int direction, void* stream) {
  return keep(submit(Copy{{to, to_pitch}, {from, from_pitch}, width, height, direction}, stream));
}
Status cudaMemcpy2D(u64 to, u64 to_pitch, u64 from, u64 from_pitch, u64 width, u64 height,
                    int direction) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, direction, nullptr);
}

Status cudaMemcpy3DAsync(const VolumeCopy* job, void* stream) {
  return runtime([&](Context& context) {
    require(job != nullptr);
    for (u64 z = 0; z < job->depth; ++z)
      context.streams.submit(
          stream, context.memory.prepare(Copy{job->to.slice(z), job->from.slice(z), job->width,
                                              job->height, job->direction}));
  });
}
Status cudaMemcpy3D(const VolumeCopy* job) { return cudaMemcpy3DAsync(job, nullptr); }

Status cudaMemcpyToSymbolAsync(const void* symbol, u64 from, u64 bytes, u64 offset, int direction,
                               void* stream) {
  return copy_symbol(symbol, offset, from, bytes, direction, true, stream);
}
Status cudaMemcpyToSymbol(const void* symbol, u64 from, u64 bytes, u64 offset, int direction) {
  return cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, direction, nullptr);
}

Status cudaMemcpyFromSymbolAsync(u64 to, const void* symbol, u64 bytes, u64 offset, int direction,
                                 void* stream) {
  return copy_symbol(symbol, offset, to, bytes, direction, false, stream);
}
Status cudaMemcpyFromSymbol(u64 to, const void* symbol, u64 bytes, u64 offset, int direction) {
  return cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, direction, nullptr);
}

Status cudaMemsetAsync(u64 to, u32 value, u64 bytes, void* stream) {
  return keep(submit(Fill{{to}, bytes, 1, value}, stream));
}
Status cudaMemset(u64 to, u32 value, u64 bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}

Status cudaMemset2DAsync(u64 to, u64 pitch, u32 value, u64 width, u64 height, void* stream) {
  return keep(submit(Fill{{to, pitch}, width, height, value}, stream));
}
Status cudaMemset2D(u64 to, u64 pitch, u32 value, u64 width, u64 height) {
  return cudaMemset2DAsync(to, pitch, value, width, height, nullptr);
}

}  // extern "C"
}  // namespace tcsim::cuda
