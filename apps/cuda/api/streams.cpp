// Streams, events and graphs.
#include "apps/cuda/api/entry.h"

namespace tcsim::cuda {
namespace {

using HostFunction = void (*)(void* data);
using Callback = void (*)(void* stream, Status status, void* data);

}  // namespace

extern "C" {

Status cuStreamCreateWithPriority(void** stream, unsigned flags, int priority) {
  return driver([&](Context& context) { give(stream, context.streams.create(flags, priority)); });
}
Status cuStreamCreate(void** stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, 0);
}
Status cuStreamDestroy_v2(void* stream) {
  return driver([&](Context& context) { context.streams.destroy(stream); });
}
Status cuStreamSynchronize(void* stream) {
  return driver([&](Context& context) { context.streams.synchronize(stream); });
}
Status cuStreamQuery(void* stream) { return cuStreamSynchronize(stream); }
Status cuStreamGetFlags(void* stream, unsigned* flags) {
  return driver([&](Context& context) { give(flags, context.streams[stream].flags); });
}
Status cuStreamGetPriority(void* stream, int* priority) {
  return driver([&](Context& context) { give(priority, context.streams[stream].priority); });
}
Status cuStreamGetId(void* stream, u64* id) {
  return driver(
      [&](Context& context) { give(id, reinterpret_cast<u64>(&context.streams[stream])); });
}
Status cuStreamGetDevice(void* stream, int* device) {
  return driver([&](Context& context) {
    context.streams[stream];
    give(device, 0);
  });
}
Status cuStreamGetCtx(void* stream, void** owner) {
  return driver([&](Context& context) {
    context.streams[stream];
    give(owner, &context);
  });
}
Status cuStreamWaitEvent(void* stream, void* event) {
  return driver([&](Context& context) { context.streams.wait(stream, event); });
}
Status cuLaunchHostFunc(void* stream, HostFunction function, void* data) {
  return driver([&](Context& context) {
    require(function != nullptr);
    context.streams.submit(stream, [=] { function(data); });
  });
}
Status cuStreamAddCallback(void* stream, Callback callback, void* data) {
  return driver([&](Context& context) {
    require(callback != nullptr);
    context.streams.submit(stream, [=] { callback(stream, Status::success, data); });
  });
}

Status cuEventCreate(void** event, unsigned flags) {
  return driver([&](Context& context) {
    require(flags < 8);
    give(event, context.streams.events.create(Event{flags}));
  });
}
Status cuEventDestroy_v2(void* event) {
  return driver([&](Context& context) { context.streams.events.destroy(event); });
}
Status cuEventRecord(void* event, void* stream) {
  return driver([&](Context& context) { context.streams.record(event, stream); });
}
Status cuEventRecordWithFlags(void* event, void* stream) { return cuEventRecord(event, stream); }
Status cuEventSynchronize(void* event) {
  return driver([&](Context& context) { context.streams.events[event]; });
}
Status cuEventQuery(void* event) { return cuEventSynchronize(event); }
Status cuEventElapsedTime(float* time, void* start, void* end) {
  return driver([&](Context& context) { give(time, context.streams.elapsed(start, end)); });
}
Status cuEventElapsedTime_v2(float* time, void* start, void* end) {
  return cuEventElapsedTime(time, start, end);
}

Status cuStreamBeginCapture_v2(void* stream) {
  return driver([&](Context& context) { context.streams.begin_capture(stream); });
}
Status cuStreamEndCapture(void* stream, void** graph) {
  return driver([&](Context& context) { give(graph, context.streams.end_capture(stream)); });
}
Status cuStreamIsCapturing(void* stream, int* status) {
  return driver([&](Context& context) { give(status, context.streams.is_capturing(stream)); });
}
Status cuGraphInstantiateWithFlags(void** ready, void* graph) {
  return driver([&](Context& context) {
    give(ready, context.streams.graphs.create(context.streams.graphs[graph]));
  });
}
Status cuGraphLaunch(void* graph, void* stream) {
  return driver([&](Context& context) {
    for (const Work& work : context.streams.graphs[graph].work)
      context.streams.submit(stream, work);
  });
}
Status cuGraphDestroy(void* graph) {
  return driver([&](Context& context) { context.streams.graphs.destroy(graph); });
}
Status cuGraphExecDestroy(void* graph) { return cuGraphDestroy(graph); }

// These take arguments, but need none.
Status cuStreamSetAttribute() { return nothing(); }
Status cuGraphUpload() { return nothing(); }
Status cudaStreamSetAttribute() { return keep(nothing()); }
Status cudaGraphUpload() { return keep(nothing()); }
Status cudaThreadExchangeStreamCaptureMode() { return keep(nothing()); }

Status cudaStreamCreate(void** stream) { return keep(cuStreamCreate(stream, 0)); }
Status cudaEventCreate(void** event) { return keep(cuEventCreate(event, 0)); }
Status cudaStreamCreateWithFlags(void** stream, unsigned flags) {
  return keep(cuStreamCreate(stream, flags));
}
Status cudaStreamCreateWithPriority(void** stream, unsigned flags, int priority) {
  return keep(cuStreamCreateWithPriority(stream, flags, priority));
}
Status cudaStreamDestroy(void* stream) { return keep(cuStreamDestroy_v2(stream)); }
Status cudaStreamSynchronize(void* stream) { return keep(cuStreamSynchronize(stream)); }
Status cudaStreamQuery(void* stream) { return keep(cuStreamQuery(stream)); }
Status cudaStreamGetFlags(void* stream, unsigned* flags) {
  return keep(cuStreamGetFlags(stream, flags));
}
Status cudaStreamGetPriority(void* stream, int* priority) {
  return keep(cuStreamGetPriority(stream, priority));
}
Status cudaStreamGetId(void* stream, u64* id) { return keep(cuStreamGetId(stream, id)); }
Status cudaStreamGetDevice(void* stream, int* device) {
  return keep(cuStreamGetDevice(stream, device));
}
Status cudaStreamWaitEvent(void* stream, void* event) {
  return keep(cuStreamWaitEvent(stream, event));
}
Status cudaLaunchHostFunc(void* stream, HostFunction function, void* data) {
  return keep(cuLaunchHostFunc(stream, function, data));
}
Status cudaStreamAddCallback(void* stream, Callback callback, void* data) {
  return keep(cuStreamAddCallback(stream, callback, data));
}
Status cudaEventCreateWithFlags(void** event, unsigned flags) {
  return keep(cuEventCreate(event, flags));
}
Status cudaEventDestroy(void* event) { return keep(cuEventDestroy_v2(event)); }
Status cudaEventRecord(void* event, void* stream) { return keep(cuEventRecord(event, stream)); }
Status cudaEventRecordWithFlags(void* event, void* stream) {
  return keep(cuEventRecord(event, stream));
}
Status cudaEventSynchronize(void* event) { return keep(cuEventSynchronize(event)); }
Status cudaEventQuery(void* event) { return keep(cuEventQuery(event)); }
Status cudaEventElapsedTime(float* time, void* start, void* end) {
  return keep(cuEventElapsedTime(time, start, end));
}
Status cudaEventElapsedTime_v2(float* time, void* start, void* end) {
  return keep(cuEventElapsedTime(time, start, end));
}
Status cudaStreamBeginCapture(void* stream) { return keep(cuStreamBeginCapture_v2(stream)); }
Status cudaStreamEndCapture(void* stream, void** graph) {
  return keep(cuStreamEndCapture(stream, graph));
}
Status cudaStreamIsCapturing(void* stream, int* status) {
  return keep(cuStreamIsCapturing(stream, status));
}
Status cudaGraphInstantiate(void** ready, void* graph) {
  return keep(cuGraphInstantiateWithFlags(ready, graph));
}
Status cudaGraphInstantiateWithFlags(void** ready, void* graph) {
  return keep(cuGraphInstantiateWithFlags(ready, graph));
}
Status cudaGraphLaunch(void* graph, void* stream) { return keep(cuGraphLaunch(graph, stream)); }
Status cudaGraphDestroy(void* graph) { return keep(cuGraphDestroy(graph)); }
Status cudaGraphExecDestroy(void* graph) { return keep(cuGraphDestroy(graph)); }

}  // extern "C"
}  // namespace tcsim::cuda
