// Stream capture, graphs built by hand, memory pools, virtual memory and the driver's linker.
#include <cuda.h>

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "answers.cuh"

__device__ int symbol[2];
__global__ void add(int* to, int amount) { *to += amount; }
__global__ void multiply(int* to, int factor) { *to *= factor; }
__global__ void cluster_size(int* to) { asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*to)); }

int* d;
cudaStream_t stream, other, blocking;
cudaEvent_t event, earlier, unused;
cudaGraph_t graph;
cudaGraphExec_t ready;

int launch(cudaStream_t in) {
  cudaGetLastError();
  add<<<1, 1, 0, in>>>(d, 1);
  return cudaGetLastError();
}

int fork(cudaStream_t from, cudaStream_t to) {
  cudaEventRecord(event, from);
  return cudaStreamWaitEvent(to, event);
}

/// Makes one call during a capture in each setting. Prints its status, the capture's state after
/// it, and the status of ending the capture.
void during_capture(const char* text, const std::function<int(cudaStream_t)>& call) {
  struct Setting {
    cudaStream_t captured;
    cudaStreamCaptureMode mode, thread_mode;
    bool from_another_thread;
  };
  const auto global = cudaStreamCaptureModeGlobal, local = cudaStreamCaptureModeThreadLocal,
             relaxed = cudaStreamCaptureModeRelaxed;
  std::printf("%s:", text);
  for (Setting setting : {Setting{stream, global, global, false},
                          {stream, relaxed, global, false},
                          {stream, global, relaxed, false},
                          {stream, local, global, false},
                          {stream, global, global, true},
                          {stream, local, global, true},
                          {stream, global, local, true},
                          {blocking, relaxed, global, false}}) {
    cudaStreamBeginCapture(setting.captured, setting.mode);
    launch(setting.captured);
    int status = -1;
    const auto body = [&] {
      cudaThreadExchangeStreamCaptureMode(&setting.thread_mode);
      status = call(setting.captured);
      cudaThreadExchangeStreamCaptureMode(&setting.thread_mode);
    };
    setting.from_another_thread ? std::thread(body).join() : body();
    cudaStreamCaptureStatus state{};
    cudaStreamIsCapturing(setting.captured, &state);
    std::printf("  %d %d %d", status, state, cudaStreamEndCapture(setting.captured, &graph));
  }
  std::printf("\n");
}

#define DURING_CAPTURE(...) \
  during_capture(#__VA_ARGS__, [&](cudaStream_t s) -> int { return (__VA_ARGS__); })

void capture_rules() {
  int host = 0;
  void* p = nullptr;
  float time = 0;
  cudaStreamCaptureStatus state;
  std::vector<void*> spare(16);
  for (void*& block : spare) cudaMalloc(&block, 4);
  const auto take = [&] { return p = spare.back(), spare.pop_back(), p; };
  cudaEventRecord(earlier, other);
  launch(other);
  cudaDeviceSynchronize();
  DURING_CAPTURE(launch(s));
  DURING_CAPTURE(launch(other));
  DURING_CAPTURE(launch(cudaStreamLegacy));
  DURING_CAPTURE(launch(cudaStreamPerThread));
  cudaDeviceSynchronize();
  DURING_CAPTURE(cudaStreamSynchronize(s));
  DURING_CAPTURE(cudaStreamQuery(s));
  DURING_CAPTURE(cudaStreamSynchronize(other));
  DURING_CAPTURE(cudaStreamQuery(other));
  DURING_CAPTURE(cudaStreamSynchronize(cudaStreamLegacy));
  DURING_CAPTURE(cudaDeviceSynchronize());
  DURING_CAPTURE(cudaEventQuery(earlier));
  DURING_CAPTURE(cudaEventSynchronize(earlier));
  DURING_CAPTURE(cudaEventElapsedTime(&time, earlier, earlier));
  DURING_CAPTURE(cudaEventRecord(event, s), cudaEventQuery(event));
  DURING_CAPTURE(cudaEventRecord(event, s), cudaEventSynchronize(event));
  DURING_CAPTURE(cudaEventRecord(event, s), cudaEventElapsedTime(&time, earlier, event));
  DURING_CAPTURE(cudaEventRecord(event, cudaStreamLegacy));
  DURING_CAPTURE(cudaStreamWaitEvent(s, earlier));
  DURING_CAPTURE(cudaStreamWaitEvent(s, unused));
  DURING_CAPTURE(cudaStreamWaitEvent(s, earlier, cudaEventWaitExternal));
  DURING_CAPTURE(fork(s, other));
  DURING_CAPTURE(fork(s, other), launch(other));
  DURING_CAPTURE(fork(s, other), launch(other), fork(other, s));
  DURING_CAPTURE(fork(s, other), cudaStreamEndCapture(other, &graph));
  DURING_CAPTURE(fork(s, cudaStreamLegacy));
  DURING_CAPTURE(cudaStreamQuery(s), launch(s));
  DURING_CAPTURE(cudaStreamQuery(s), cudaStreamSynchronize(s));
  DURING_CAPTURE(cudaStreamQuery(s), cudaEventRecord(event, s));
  DURING_CAPTURE(cudaStreamBeginCapture(s, cudaStreamCaptureModeRelaxed));
  DURING_CAPTURE(cudaStreamEndCapture(s, &graph));
  DURING_CAPTURE(cudaStreamIsCapturing(cudaStreamLegacy, &state));
  DURING_CAPTURE(cudaMalloc(&p, 4));
  DURING_CAPTURE(cudaMallocHost(&p, 4));
  DURING_CAPTURE(cudaMallocManaged(&p, 4));
  DURING_CAPTURE(cudaFree(take()));
  DURING_CAPTURE(cudaFree(nullptr));
  DURING_CAPTURE(cudaMallocAsync(&p, 4, s));
  DURING_CAPTURE(cudaMallocAsync(&p, 4, other));
  DURING_CAPTURE(cudaFreeAsync(take(), s));
  DURING_CAPTURE(cudaMemcpy(&host, d, 4, cudaMemcpyDeviceToHost));
  DURING_CAPTURE(cudaMemcpyAsync(&host, d, 4, cudaMemcpyDeviceToHost, s));
  DURING_CAPTURE(cudaMemset(d, 0, 4));
  DURING_CAPTURE(cudaMemsetAsync(nullptr, 0, 4, s));
  DURING_CAPTURE(add<<<1, 2000, 0, s>>>(d, 1), cudaGetLastError());
  DURING_CAPTURE(cudaStreamAddCallback(
      s, [](cudaStream_t, cudaError_t, void*) {}, nullptr, 0));

  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  cudaStreamBeginCapture(other, cudaStreamCaptureModeRelaxed);
  CALL(fork(stream, other));
  CALL(cudaStreamEndCapture(stream, &graph));
  CALL(cudaStreamEndCapture(other, &graph));
  CALL(cudaEventQuery(event));
  CALL(cudaStreamWaitEvent(other, event));
  CALL(cudaEventRecordWithFlags(event, other, cudaEventRecordExternal));
  CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureMode(7)));
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph);
  DURING_CAPTURE(cudaGraphLaunch(ready, s));
}

int run(cudaGraphExec_t executable, int start) {
  cudaMemcpyAsync(d, &start, 4, cudaMemcpyHostToDevice, stream);
  const int status = cudaGraphLaunch(executable, stream);
  cudaStreamSynchronize(stream);
  return status != 0 ? -status : value_at(d);
}

std::string shape_of(cudaGraph_t of) {
  size_t nodes = 0, roots = 0, edges = 0;
  cudaGraphGetNodes(of, nullptr, &nodes);
  cudaGraphGetRootNodes(of, nullptr, &roots);
  cudaGraphGetEdges(of, nullptr, nullptr, nullptr, &edges);
  std::vector<cudaGraphNode_t> all(nodes);
  cudaGraphGetNodes(of, all.data(), &nodes);
  std::string text = std::to_string(roots) + " roots, " + std::to_string(edges) + " edges, types";
  for (const cudaGraphNode_t node : all) {
    cudaGraphNodeType type;
    cudaGraphNodeGetType(node, &type);
    text += ' ' + std::to_string(type);
  }
  return text;
}

void graphs_by_hand() {
  int amount = 3;
  void* arguments[] = {&d, &amount};
  cudaKernelNodeParams adding{reinterpret_cast<void*>(add), 1, 1, 0, arguments};
  cudaKernelNodeParams multiplying{reinterpret_cast<void*>(multiply), 1, 1, 0, arguments};
  cudaGraphNode_t first, second, node, found;
  CALL(cudaGraphCreate(&graph, 1));
  CALL(cudaGraphCreate(&graph, 0));
  CALL(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &multiplying));
  amount = 2;
  CALL(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &adding));
  CALL(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
  CALL(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
  CALL(cudaGraphAddDependencies(graph, &first, &first, nullptr, 1));
  CALL(cudaGraphAddDependencies(graph, &second, &first, nullptr, 1));
  CALL(cudaGraphInstantiate(&ready, graph));
  CALL(cudaGraphRemoveDependencies(graph, &second, &first, nullptr, 1));
  CALL(cudaGraphRemoveDependencies(graph, &second, &first, nullptr, 1));
  CALL(cudaGraphInstantiate(&ready, graph));
  SHOW(run(ready, 1));
  cudaKernelNodeParams got{};
  CALL(cudaGraphKernelNodeGetParams(second, &got));
  SHOW(*static_cast<int*>(got.kernelParams[1]) * 10 + (got.func == multiplying.func));
  got.blockDim = 2000;
  CALL(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &got));
  amount = 10;
  CALL(cudaGraphKernelNodeSetParams(first, &adding));
  SHOW(run(ready, 1));
  cudaGraphExecUpdateResultInfo update;
  CALL(cudaGraphExecUpdate(ready, graph, &update));
  SHOW(run(ready, 1));
  CALL(cudaGraphExecKernelNodeSetParams(ready, second, &multiplying));
  SHOW(run(ready, 1));
  CALL(cudaGraphNodeSetEnabled(ready, first, 0));
  SHOW(run(ready, 1));

  cudaGraph_t clone, outer;
  CALL(cudaGraphClone(&clone, graph));
  CALL(cudaGraphNodeFindInClone(&found, first, clone));
  CALL(cudaGraphAddEmptyNode(&node, graph, &found, 1));
  CALL(cudaGraphDestroyNode(found));
  CALL(cudaGraphExecUpdate(ready, clone, &update));
  SHOW(update.result);
  static int seen = 0, copied = 0;
  const cudaMemsetParams fill{d, 0, 0x0102, 2, 2, 1};
  const cudaHostNodeParams host{[](void*) { ++seen; }, nullptr};
  cudaGraphCreate(&outer, 0);
  CALL(cudaGraphAddMemsetNode(&first, outer, nullptr, 0, &fill));
  CALL(cudaGraphHostNodeSetParams(first, &host));
  CALL(cudaGraphAddChildGraphNode(&node, outer, &first, 1, graph));
  CALL(cudaGraphAddMemcpyNodeToSymbol(&second, outer, &node, 1, symbol, d, 4, 4,
                                      cudaMemcpyDeviceToDevice));
  CALL(cudaGraphAddMemcpyNodeFromSymbol(&node, outer, &second, 1, &copied, symbol, 4, 4,
                                        cudaMemcpyDeviceToHost));
  CALL(cudaGraphAddMemcpyNode1D(&second, outer, &node, 1, d + 1023, d, 8, cudaMemcpyDefault));
  CALL(cudaGraphAddHostNode(&second, outer, &node, 1, &host));
  CALL(cudaGraphAddEventRecordNode(&node, outer, &second, 1, event));
  cudaGraphNodeParams general{cudaGraphNodeTypeMemcpy};
  general.memcpy.copyParams = {nullptr,   {},           {d, 4, 4, 1}, nullptr,
                               {4, 0, 0}, {d, 8, 8, 1}, {4, 1, 1},    cudaMemcpyDefault};
  CALL(cudaGraphAddNode(&second, outer, &node, nullptr, 1, &general));
  cudaMemcpy3DParms copy;
  CALL(cudaGraphMemcpyNodeGetParams(second, &copy));
  SHOW(copy.extent.width * 10 + copy.dstPos.x);
  std::puts(shape_of(outer).c_str());
  CALL(cudaGraphInstantiate(&ready, outer));
  CALL(cudaGraphDestroy(outer));
  SHOW(run(ready, 0));
  SHOW(seen + copied + value_at(d + 1));

  int* scratch = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&scratch, 4, stream);
  fork(stream, other);
  cudaMemsetAsync(scratch, 0, 4, other);
  add<<<1, 1, 0, other>>>(scratch, 7);
  launch(stream);
  fork(other, stream);
  cudaStreamCaptureStatus state;
  const cudaGraphNode_t* tail = nullptr;
  size_t count = 0;
  CALL(cudaStreamGetCaptureInfo(stream, &state, nullptr, &graph, &tail, nullptr, &count));
  SHOW(count);
  CALL(cudaGraphAddKernelNode(&node, graph, tail, count, &multiplying));
  CALL(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1,
                                           cudaStreamSetCaptureDependencies));
  CALL(cudaStreamEndCapture(stream, &graph));
  std::puts(shape_of(graph).c_str());
  CALL(cudaGraphInstantiate(&ready, graph));
  SHOW(run(ready, 1));
  SHOW(value_at(scratch));
  SHOW(run(ready, 1));
  CALL(cudaFree(scratch));
  SHOW(run(ready, 2));

  cudaUserObject_t object;
  cudaGraphCreate(&graph, 0);
  CALL(cudaUserObjectCreate(
      &object, nullptr, [](void*) { seen = 50; }, 1, cudaUserObjectNoDestructorSync));
  CALL(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  SHOW(seen);
  CALL(cudaGraphDestroy(graph));
  for (int i = 0; i < 100 && *static_cast<volatile int*>(&seen) != 50; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  SHOW(seen);
}

void virtual_memory() {
  CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  size_t page = 0;
  CUdeviceptr base;
  CUmemGenericAllocationHandle one, two;
  unsigned long long flags = 9;
  const auto at = [&](size_t offset) { return reinterpret_cast<int*>(base + offset); };
  CALL(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  SHOW(page);
  CALL(cuMemCreate(&one, 4096, &properties, 0));
  CALL(cuMemCreate(&one, page, &properties, 0));
  CALL(cuMemCreate(&two, 2 * page, &properties, 0));
  CALL(cuMemAddressReserve(&base, 100, 0, 0, 0));
  CALL(cuMemAddressReserve(&base, 8 * page, 0, 0, 0));
  SHOW(base % page);
  CALL(cuMemMap(base + 4096, page, 0, one, 0));
  CALL(cuMemMap(base, 2 * page, 0, one, 0));
  CALL(cuMemMap(base, page, 0, two, 0));
  cuMemUnmap(base, page);
  CALL(cuMemMap(base, page, page, two, 0));
  CALL(cuMemMap(base, page, 0, one, 0));
  CALL(cuMemMap(base, page, 0, one, 0));
  CALL(cuMemMap(base + page, 2 * page, 0, two, 0));
  CALL(cuMemMap(base + 4 * page, page, 0, one, 0));
  CALL(cuMemGetAccess(&flags, &access.location, base));
  SHOW(flags);
  CALL(cudaMemset(at(0), 0, 4));
  CALL(cuMemSetAccess(base, 4 * page, &access, 1));
  CALL(cuMemSetAccess(base, 3 * page, &access, 1));
  CALL(cuMemSetAccess(base + 4 * page, page, &access, 1));
  CALL(cuMemRelease(one));
  CALL(cudaMemset(at(0), 1, 3 * page));
  CALL(cudaMemset(at(0), 1, 4 * page));
  add<<<1, 1>>>(at(4 * page), 5);
  add<<<1, 1>>>(at(2 * page), 6);
  SHOW(value_at(at(0)) - 0x01010101);
  cudaPointerAttributes attributes;
  CALL(cudaPointerGetAttributes(&attributes, at(page)));
  SHOW(attributes.type);
  CALL(cudaFree(at(0)));
  CALL(cuMemAddressFree(base, 8 * page));
  CALL(cuMemUnmap(base + page, page));
  CALL(cuMemUnmap(base, 3 * page));
  CALL(cuMemMap(base, 2 * page, 0, two, 0));
  cuMemSetAccess(base, 2 * page, &access, 1);
  SHOW(value_at(at(page)) - 0x01010101);
  CALL(cuMemUnmap(base, 2 * page));
  CALL(cuMemUnmap(base + 4 * page, page));
  CALL(cuMemAddressFree(base, page));
  CALL(cuMemAddressFree(base, 8 * page));

  cudaMemPool_t pool;
  cudaMemPoolProps kind{cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}};
  unsigned long long bytes = 77;
  void* block;
  CALL(cudaMemPoolCreate(&pool, &kind));
  CALL(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes));
  CALL(cudaMallocFromPoolAsync(&block, 1024, pool, stream));
  for (const auto attribute : {cudaMemPoolAttrReleaseThreshold, cudaMemPoolAttrUsedMemCurrent}) {
    cudaMemPoolGetAttribute(pool, attribute, &bytes);
    SHOW(bytes);
  }
  CALL(cudaFreeAsync(block, stream));
  CALL(cudaMemPoolDestroy(pool));
}

void linking_and_clusters() {
  const std::string head = ".version 8.0\n.target sm_80\n.address_size 64\n";
  std::string modules[] = {head + ".visible .global .u32 bias = 41;",
                           head + R"(.extern .global .u32 bias;
.visible .entry put(.param .u32 unused, .param .u64 to) {
  .reg .b32 %r; .reg .b64 %p;
  ld.param.u64 %p, [to]; ld.global.u32 %r, [bias]; st.global.u32 [%p], %r; })"};
  CUlinkState state;
  CUlibrary library;
  CUkernel put;
  void* image;
  size_t offset = 0, size = 0;
  unsigned count = 0;
  const char* name = "";
  CALL(cuLinkCreate(0, nullptr, nullptr, &state));
  for (std::string& text : modules)
    CALL(cuLinkAddData(state, CU_JIT_INPUT_PTX, text.data(), text.size() + 1, "", 0, nullptr,
                       nullptr));
  CALL(cuLinkComplete(state, &image, &size));
  CALL(cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
  CALL(cuLibraryGetKernelCount(&count, library));
  CALL(cuLibraryEnumerateKernels(&put, 1, library));
  CALL(cuKernelGetName(&name, put));
  CALL(cuKernelGetParamInfo(put, 1, &offset, &size));
  std::printf("%u kernel: %s, %zu bytes at %zu\n", count, name, size, offset);
  CALL(cuKernelGetParamInfo(put, 2, &offset, &size));
  void* arguments[] = {&count, &d};
  CALL(cudaLaunchKernel(put, 1, 1, arguments));
  SHOW(value_at(d));
  CALL(cuLinkDestroy(state));

  cudaLaunchAttribute attributes[] = {{cudaLaunchAttributeClusterDimension},
                                      {cudaLaunchAttributePreferredClusterDimension}};
  const cudaLaunchConfig_t config{8, 1, 0, nullptr, attributes, 2};
  attributes[0].val.clusterDim = {2, 1, 1};
  for (const unsigned preferred : {0, 2, 3, 4}) {
    attributes[1].val.preferredClusterDim = {preferred, preferred != 0, preferred != 0};
    cudaMemset(d, 0, 4);
    CALL(cudaLaunchKernelEx(&config, cluster_size, d));
    SHOW(value_at(d));
  }
}

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  cudaMalloc(&d, 4096);
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaStreamCreate(&blocking);
  for (cudaEvent_t* made : {&event, &earlier, &unused}) cudaEventCreate(made);
  const std::string part = argc > 1 ? argv[1] : "";
  if (part == "capture") capture_rules();
  if (part == "graphs") graphs_by_hand();
  if (part == "memory") virtual_memory();
  if (part == "link") linking_and_clusters();
}
