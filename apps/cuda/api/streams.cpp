// Streams, events and stream capture. names/runtime_forms.txt has the runtime's names for them.
#include <cstring>

#include "apps/cuda/api/entry.h"
#include "apps/cuda/api/parameters.h"
#include "apps/cuda/device.h"

namespace tcsim::cuda {
namespace {

using Callback = void (*)(void* stream, Status status, void* data);

struct AccessPolicyWindow {
  u64 address;
  u64 bytes;
  float hit_ratio;
};

template <class T>
Status write_value(void* stream, u64 address, T value) {
  return driver([&](Context& context) {
    require(context.memory.locate({address, sizeof value}) != nullptr);
    context.streams.submit(
        stream,
        Task{"cuStreamWriteValue", [=](Accesses& accesses) {
               accesses.may_signal = true;
               std::memcpy(accesses.reach({address, sizeof value, true}), &value, sizeof value);
             }});
  });
}

}  // namespace

extern "C" {

Status cuStreamCreateWithPriority(void** stream, unsigned flags, int priority) {
  return in_context(
      [&](Context& context) { give(stream, context.streams.create(flags, priority)); });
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
Status cuStreamQuery(void* stream) {
  return driver([&](Context& context) { context.streams.synchronize(stream, true); });
}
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
Status cuStreamWaitEvent(void* stream, void* event, unsigned flags) {
  return driver([&](Context& context) {
    require(flags <= 1);
    context.streams.wait(stream, event, flags == 1);
  });
}
Status cuLaunchHostFunc(void* stream, void (*function)(void*), void* data) {
  return driver([&](Context& context) {
    require(function != nullptr);
    context.streams.submit(stream, HostCall{function, data});
  });
}
Status cuLaunchHostFunc_v2(void* stream, void (*function)(void*), void* data) {
  return cuLaunchHostFunc(stream, function, data);
}
Status cuStreamAddCallback(void* stream, Callback callback, void* data) {
  return driver([&](Context& context) {
    require(callback != nullptr);
    context.streams.forbid_capture(stream);
    using Call = std::function<void()>;
    context.streams.submit(
        stream, HostCall{[](void* call) { (*std::unique_ptr<Call>(static_cast<Call*>(call)))(); },
                         new Call([=] { callback(stream, Status::success, data); })});
  });
}
Status cuStreamWriteValue32_v2(void* stream, u64 address, u32 value) {
  return write_value(stream, address, value);
}
Status cuStreamWriteValue64_v2(void* stream, u64 address, u64 value) {
  return write_value(stream, address, value);
}
Status cuStreamSetAttribute(void* stream, int attribute, const AccessPolicyWindow* window) {
  return driver([&](Context& context) {
    constexpr int kAccessPolicyWindow = 1;
    constexpr int kLargestWindow = 109;
    context.streams[stream];
    if (window == nullptr) throw Status::invalid_value;
    require(attribute != kAccessPolicyWindow ||
            (std::cmp_less_equal(window->bytes, device_attribute(kLargestWindow)) &&
             window->hit_ratio >= 0 && window->hit_ratio <= 1));
  });
}
Status cuStreamCopyAttributes() { return nothing(); }

Status cuEventCreate(void** event, unsigned flags) {
  return in_context([&](Context& context) {
    enum : u8 { kUntimed = 2, kInterprocess = 4 };
    require(flags < 8 && (flags & (kUntimed | kInterprocess)) != kInterprocess);
    give(event, context.streams.events.create(Event{flags}));
  });
}
Status cuEventDestroy_v2(void* event) {
  return driver([&](Context& context) { context.streams.events.destroy(event); });
}
Status cuEventRecordWithFlags(void* event, void* stream, unsigned flags) {
  return driver([&](Context& context) {
    require(flags <= 1);
    context.streams.record(event, stream, flags == 1);
  });
}
Status cuEventRecord(void* event, void* stream) { return cuEventRecordWithFlags(event, stream, 0); }
Status cuEventSynchronize(void* event) {
  return driver([&](Context& context) { context.streams.synchronize_event(event); });
}
Status cuEventQuery(void* event) {
  return driver([&](Context& context) { context.streams.synchronize_event(event, true); });
}
Status cuEventElapsedTime(float* time, void* start, void* end) {
  return driver([&](Context& context) { give(time, context.streams.elapsed(start, end)); });
}
Status cuEventElapsedTime_v2(float* time, void* start, void* end) {
  return cuEventElapsedTime(time, start, end);
}

Status cuStreamBeginCapture_v2(void* stream, CaptureMode mode) {
  return driver([&](Context& context) { context.streams.begin_capture(stream, mode); });
}
Status cuStreamBeginCaptureToGraph(void* stream, void* graph, const void* const* nodes,
                                   const EdgeKind* kinds, u64 count, CaptureMode mode) {
  return driver([&](Context& context) {
    context.streams.begin_capture(stream, mode, &Graph::from(graph),
                                  edges_from(nodes, kinds, count));
  });
}
Status cuStreamEndCapture(void* stream, Graph** graph) {
  return driver([&](Context& context) {
    if (graph != nullptr) *graph = nullptr;
    Graph* captured = context.streams.end_capture(stream);
    if (graph != nullptr) *graph = captured;
  });
}
Status cuStreamIsCapturing(void* stream, CaptureStatus* status) {
  return driver([&](Context& context) { give(status, context.streams.capture_status(stream)); });
}
Status cuThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  return query([&](Context&) {
    require(mode != nullptr && *mode >= CaptureMode::global && *mode <= CaptureMode::relaxed);
    std::swap(*mode, this_thread.capture_mode);
  });
}

Status cuStreamGetCaptureInfo_v3(void* stream, CaptureStatus* status, u64* id, Graph** graph,
                                 Node*** nodes, EdgeKind** kinds, u64* count) {
  return driver([&](Context& context) {
    give(status, context.streams.capture_status(stream));
    if (*status != CaptureStatus::active) return;
    Stream& asked = context.streams[stream];
    asked.shown_nodes.clear();
    asked.shown_kinds.clear();
    for (const Edge& edge : asked.tail) {
      asked.shown_nodes.push_back(edge.from);
      asked.shown_kinds.push_back(edge.kind);
    }
    give_if_asked(id, asked.capture->id);
    give_if_asked(graph, &asked.capture->graph);
    give_if_asked(nodes, asked.shown_nodes.data());
    give_if_asked(kinds, asked.shown_kinds.data());
    give_if_asked(count, asked.tail.size());
  });
}
Status cuStreamGetCaptureInfo_v2(void* stream, CaptureStatus* status, u64* id, Graph** graph,
                                 Node*** nodes, u64* count) {
  return cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, nullptr, count);
}

Status cuStreamUpdateCaptureDependencies_v2(void* stream, const void* const* nodes,
                                            const EdgeKind* kinds, u64 count, unsigned replace) {
  return driver([&](Context& context) {
    require(context.streams.capture_status(stream) == CaptureStatus::active, Status::illegal_state);
    Stream& changed = context.streams[stream];
    const std::vector<Edge> edges = edges_from(nodes, kinds, count);
    for (const Edge& edge : edges) require(&edge.from->graph == &changed.capture->graph);
    if (replace != 0) changed.tail.clear();
    for (const Edge& edge : edges) changed.depend_on(edge);
  });
}
Status cuStreamUpdateCaptureDependencies(void* stream, const void* const* nodes, u64 count,
                                         unsigned replace) {
  return cuStreamUpdateCaptureDependencies_v2(stream, nodes, nullptr, count, replace);
}

Status cudaStreamCreate(void** stream) { return RuntimeCall().keep(cuStreamCreate(stream, 0)); }
Status cudaEventCreate(void** event) { return RuntimeCall().keep(cuEventCreate(event, 0)); }

}  // extern "C"
}  // namespace tcsim::cuda
