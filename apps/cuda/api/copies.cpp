// Copies and fills.
#include "apps/cuda/api/entry.h"
#include "apps/cuda/api/parameters.h"

namespace tcsim::cuda {
namespace {

enum Direction : u8 { kToDevice = 1, kToHost, kWithinDevice, kInferred };

/// An asynchronous call's stream, or nothing for a synchronous call.
using AsyncStream = std::optional<const void*>;
constexpr AsyncStream kSynchronous;

Status copy(const std::function<Copy(const Context&)>& job, AsyncStream queue) {
  return driver([&](Context& context) {
    submit_copy(context, job(context), queue.value_or(nullptr), !queue);
  });
}
Status copy(const Copy& job, AsyncStream queue) {
  return copy([&](const Context&) { return job; }, queue);
}
Status copy(u64 to, u64 from, u64 bytes, int direction, AsyncStream queue) {
  return copy(Copy{{to}, {from}, bytes, 1, direction}, queue);
}
template <class Parameters>
Status copy(const Parameters* job, AsyncStream queue) {
  return copy([&](const Context&) { return copy_of(job); }, queue);
}

/// Submits a memset. A synchronous call waits only if the target is host memory. In a stream
/// capture, the arguments are not checked until the graph runs.
Status fill(const Fill& job, AsyncStream queue) {
  return driver([&](Context& context) {
    const void* stream = queue.value_or(nullptr);
    context.streams.submit(stream, job);
    if (!queue && context.memory.kind_of(job.to.address) != MemoryKind::device)
      context.streams.await(stream);
  });
}

u64 place_in_symbol(const Context& context, const void* symbol, u64 bytes, u64 offset,
                    int direction, Direction expected) {
  const sim::Allocation place = context.variable(symbol);
  require(one_of(direction, {expected, kWithinDevice, kInferred}), Status::invalid_direction);
  require(place.holds(place.address + offset, bytes));
  return place.address + offset;
}

/// Stages a pageable source, since the program may reuse it as soon as the call returns.
void stage_source(Copy& copy) {
  const auto staged = std::make_shared<std::vector<std::byte>>();
  for (u64 slice = 0; slice < copy.depth; ++slice) {
    for (u64 row = 0; row < copy.height; ++row) {
      const auto* first =
          std::bit_cast<const std::byte*>(copy.from.start_of(slice) + row * copy.from.pitch);
      staged->insert(staged->end(), first, first + copy.width);
    }
  }
  copy.from = {reinterpret_cast<u64>(staged->data()), copy.width, copy.height};
  copy.staged = staged;
}

void refuse_array(bool is_array) {
  if (is_array) unsupported("CUDA arrays are not supported");
}

u64 address_in(int memory_type, u64 on_host, u64 on_device) {
  refuse_array(memory_type == 3);
  return memory_type == 1 ? on_host : on_device;
}

/// A CUDA_MEMCPY2D.
struct PlaneCopy {
  struct Side {
    u64 x, y;
    int memory_type;
    u64 on_host, on_device;
    void* array;
    u64 pitch;

    Rows rows() const { return {address_in(memory_type, on_host, on_device), pitch, 0, {x, y}}; }
  };

  Side from, to;
  u64 width, height;

  friend Copy copy_of(const PlaneCopy* job) {
    require(job != nullptr);
    return {job->to.rows(), job->from.rows(), job->width, job->height};
  }
};

/// A cudaPitchedPtr and a cudaExtent.
Status fill_volume(std::array<u64, 4> to, u32 value, std::array<u64, 3> extent, AsyncStream queue) {
  const auto [address, pitch, width, height] = to;
  Status status = Status::success;
  for (u64 slice = 0; slice < extent[2] && status == Status::success; ++slice)
    status = fill({{address + slice * height * pitch, pitch}, extent[0], extent[1], value}, queue);
  return RuntimeCall().keep(status);
}

}  // namespace

Copy copy_of(const VolumeCopy* job) {
  require(job != nullptr);
  const auto rows = [](const VolumeCopy::Side& side) {
    refuse_array(side.array != nullptr);
    return Rows{side.address, side.pitch, side.height, side.origin};
  };
  return {rows(job->to), rows(job->from), job->width, job->height, job->direction, job->depth};
}

Copy copy_of(const DriverVolumeCopy* job) {
  require(job != nullptr);
  const auto rows = [](const DriverVolumeCopy::Side& side) {
    return Rows{address_in(side.memory_type, side.on_host, side.on_device), side.pitch, side.height,
                side.origin};
  };
  return {rows(job->to), rows(job->from), job->width, job->height, kInferred, job->depth};
}

Copy copy_to_symbol(const Context& context, const void* symbol, u64 from, u64 bytes, u64 offset,
                    int direction) {
  return {{place_in_symbol(context, symbol, bytes, offset, direction, kToDevice)},
          {from},
          bytes,
          1,
          direction};
}

Copy copy_from_symbol(const Context& context, u64 to, const void* symbol, u64 bytes, u64 offset,
                      int direction) {
  return {{to},
          {place_in_symbol(context, symbol, bytes, offset, direction, kToHost)},
          bytes,
          1,
          direction};
}

/// A device-to-device copy never makes the host wait. A copy into pageable memory, or from host to
/// host, always does. A large upload of pageable memory waits only for the work before it: the call
/// returns once the bytes are staged, and on an H200 another stream then still finds the old ones.
void submit_copy(Context& context, Copy copy, const void* stream, bool synchronous) {
  Streams& streams = context.streams;
  if (synchronous) streams.forbid_capture(stream);
  context.memory.check(copy);
  const MemoryKind to = context.memory.kind_of(copy.to.start_of(0));
  const MemoryKind from = context.memory.kind_of(copy.from.start_of(0));
  const bool within_device = to == MemoryKind::device && from == MemoryKind::device;
  const bool within_host = to <= MemoryKind::pinned && from <= MemoryKind::pinned;
  constexpr u64 kMostInlineBytes = 64 << 10;
  const u64 bytes = copy.width * copy.height * copy.depth;
  const bool is_staged =
      from == MemoryKind::pageable && to == MemoryKind::device && bytes > kMostInlineBytes;
  const bool waits =
      (synchronous && !within_device && !is_staged) || to == MemoryKind::pageable || within_host;
  if (synchronous && is_staged) streams.await(stream);
  if (from == MemoryKind::pageable && !waits && !streams.is_idle() && !streams.is_capturing(stream))
    stage_source(copy);
  streams.submit(stream, std::move(copy));
  if (waits && bytes != 0) streams.await(stream);
}

extern "C" {

Status cuMemcpyAsync(u64 to, u64 from, u64 bytes, void* stream) {
  return copy(to, from, bytes, kInferred, stream);
}
Status cuMemcpy(u64 to, u64 from, u64 bytes) {
  return copy(to, from, bytes, kInferred, kSynchronous);
}

Status cuMemcpyHtoDAsync_v2(u64 to, u64 from, u64 bytes, void* stream) {
  return copy(to, from, bytes, kToDevice, stream);
}
Status cuMemcpyHtoD_v2(u64 to, u64 from, u64 bytes) {
  return copy(to, from, bytes, kToDevice, kSynchronous);
}

Status cuMemcpyDtoHAsync_v2(u64 to, u64 from, u64 bytes, void* stream) {
  return copy(to, from, bytes, kToHost, stream);
}
Status cuMemcpyDtoH_v2(u64 to, u64 from, u64 bytes) {
  return copy(to, from, bytes, kToHost, kSynchronous);
}

Status cuMemcpyDtoDAsync_v2(u64 to, u64 from, u64 bytes, void* stream) {
  return copy(to, from, bytes, kWithinDevice, stream);
}
Status cuMemcpyDtoD_v2(u64 to, u64 from, u64 bytes) {
  return copy(to, from, bytes, kWithinDevice, kSynchronous);
}

Status cuMemcpy2DAsync_v2(const PlaneCopy* job, void* stream) { return copy(job, stream); }
Status cuMemcpy2D_v2(const PlaneCopy* job) { return copy(job, kSynchronous); }

Status cuMemcpy3DAsync_v2(const DriverVolumeCopy* job, void* stream) { return copy(job, stream); }
Status cuMemcpy3D_v2(const DriverVolumeCopy* job) { return copy(job, kSynchronous); }

Status cuMemsetD8Async(u64 to, u8 value, u64 count, void* stream) {
  return fill({{to}, count, 1, value, 1}, stream);
}
Status cuMemsetD8_v2(u64 to, u8 value, u64 count) {
  return fill({{to}, count, 1, value, 1}, kSynchronous);
}

Status cuMemsetD16Async(u64 to, u16 value, u64 count, void* stream) {
  return fill({{to}, count, 1, value, 2}, stream);
}
Status cuMemsetD16_v2(u64 to, u16 value, u64 count) {
  return fill({{to}, count, 1, value, 2}, kSynchronous);
}

Status cuMemsetD32Async(u64 to, u32 value, u64 count, void* stream) {
  return fill({{to}, count, 1, value, 4}, stream);
}
Status cuMemsetD32_v2(u64 to, u32 value, u64 count) {
  return fill({{to}, count, 1, value, 4}, kSynchronous);
}

Status cuMemsetD2D8Async(u64 to, u64 pitch, u8 value, u64 width, u64 height, void* stream) {
  return fill({{to, pitch}, width, height, value, 1}, stream);
}
Status cuMemsetD2D8_v2(u64 to, u64 pitch, u8 value, u64 width, u64 height) {
  return fill({{to, pitch}, width, height, value, 1}, kSynchronous);
}

Status cuMemsetD2D16Async(u64 to, u64 pitch, u16 value, u64 width, u64 height, void* stream) {
  return fill({{to, pitch}, width, height, value, 2}, stream);
}
Status cuMemsetD2D16_v2(u64 to, u64 pitch, u16 value, u64 width, u64 height) {
  return fill({{to, pitch}, width, height, value, 2}, kSynchronous);
}

Status cuMemsetD2D32Async(u64 to, u64 pitch, u32 value, u64 width, u64 height, void* stream) {
  return fill({{to, pitch}, width, height, value, 4}, stream);
}
Status cuMemsetD2D32_v2(u64 to, u64 pitch, u32 value, u64 width, u64 height) {
  return fill({{to, pitch}, width, height, value, 4}, kSynchronous);
}

Status cudaMemcpyAsync(u64 to, u64 from, u64 bytes, int direction, void* stream) {
  return RuntimeCall().keep(copy(to, from, bytes, direction, stream));
}
Status cudaMemcpy(u64 to, u64 from, u64 bytes, int direction) {
  return RuntimeCall().keep(copy(to, from, bytes, direction, kSynchronous));
}

Status cudaMemcpyPeerAsync(u64 to, int device, u64 from, int peer, u64 bytes, void* stream) {
  return RuntimeCall().keep((device | peer) != 0 ? Status::invalid_device
                                                 : copy(to, from, bytes, kWithinDevice, stream));
}
Status cudaMemcpyPeer(u64 to, int device, u64 from, int peer, u64 bytes) {
  return RuntimeCall().keep((device | peer) != 0
                                ? Status::invalid_device
                                : copy(to, from, bytes, kWithinDevice, kSynchronous));
}

Status cudaMemcpy2DAsync(u64 to, u64 to_pitch, u64 from, u64 from_pitch, u64 width, u64 height,
                         int direction, void* stream) {
  return RuntimeCall().keep(
      copy(Copy{{to, to_pitch}, {from, from_pitch}, width, height, direction}, stream));
}
Status cudaMemcpy2D(u64 to, u64 to_pitch, u64 from, u64 from_pitch, u64 width, u64 height,
                    int direction) {
  return RuntimeCall().keep(
      copy(Copy{{to, to_pitch}, {from, from_pitch}, width, height, direction}, kSynchronous));
}

Status cudaMemcpy3DAsync(const VolumeCopy* job, void* stream) {
  return RuntimeCall().keep(copy(job, stream));
}
Status cudaMemcpy3D(const VolumeCopy* job) { return RuntimeCall().keep(copy(job, kSynchronous)); }

Status cudaMemcpyToSymbolAsync(const void* symbol, u64 from, u64 bytes, u64 offset, int direction,
                               void* stream) {
  return RuntimeCall().keep(copy(
      [&](const Context& context) {
        return copy_to_symbol(context, symbol, from, bytes, offset, direction);
      },
      stream));
}
Status cudaMemcpyToSymbol(const void* symbol, u64 from, u64 bytes, u64 offset, int direction) {
  return RuntimeCall().keep(copy(
      [&](const Context& context) {
        return copy_to_symbol(context, symbol, from, bytes, offset, direction);
      },
      kSynchronous));
}

Status cudaMemcpyFromSymbolAsync(u64 to, const void* symbol, u64 bytes, u64 offset, int direction,
                                 void* stream) {
  return RuntimeCall().keep(copy(
      [&](const Context& context) {
        return copy_from_symbol(context, to, symbol, bytes, offset, direction);
      },
      stream));
}
Status cudaMemcpyFromSymbol(u64 to, const void* symbol, u64 bytes, u64 offset, int direction) {
  return RuntimeCall().keep(copy(
      [&](const Context& context) {
        return copy_from_symbol(context, to, symbol, bytes, offset, direction);
      },
      kSynchronous));
}

Status cudaMemsetAsync(u64 to, u32 value, u64 bytes, void* stream) {
  return RuntimeCall().keep(fill({{to}, bytes, 1, value}, stream));
}
Status cudaMemset(u64 to, u32 value, u64 bytes) {
  return RuntimeCall().keep(fill({{to}, bytes, 1, value}, kSynchronous));
}

Status cudaMemset2DAsync(u64 to, u64 pitch, u32 value, u64 width, u64 height, void* stream) {
  return RuntimeCall().keep(fill({{to, pitch}, width, height, value}, stream));
}
Status cudaMemset2D(u64 to, u64 pitch, u32 value, u64 width, u64 height) {
  return RuntimeCall().keep(fill({{to, pitch}, width, height, value}, kSynchronous));
}

Status cudaMemset3DAsync(std::array<u64, 4> to, u32 value, std::array<u64, 3> extent,
                         void* stream) {
  return fill_volume(to, value, extent, stream);
}
Status cudaMemset3D(std::array<u64, 4> to, u32 value, std::array<u64, 3> extent) {
  return fill_volume(to, value, extent, kSynchronous);
}

}  // extern "C"
}  // namespace tcsim::cuda
