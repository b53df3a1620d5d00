// Asks the runtime and the driver many things, some of them wrongly, and prints each answer.
// traces/api.txt has what the real ones answered.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstring>
#include <string>
#include <vector>

#include "answers.cuh"

#define LAUNCH(...) (__VA_ARGS__), std::printf("%s -> %d\n", #__VA_ARGS__, cudaGetLastError())

__device__ int counter = 5;
__constant__ int table[4] = {1, 2, 3, 4};
__managed__ int managed = 7;
__device__ int twice(int x) { return 2 * x; }
__device__ int (*operation)(int) = twice;

__global__ void add(int* to, int amount) { to[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void count() { managed += counter += table[2]; }
__global__ void apply(int* to, int (*function)(int)) { *to = function(*to); }
__global__ void keep(int** place) { *(*place = static_cast<int*>(malloc(4))) = 99; }
__global__ void fetch(int** place, int* to) { *to = **place; }
__global__ void greet() { printf("hello from %d\n", threadIdx.x); }
__global__ void __launch_bounds__(128) bounded(int* to) {
  __shared__ int staged[1000];
  staged[threadIdx.x] = threadIdx.x;
  __syncthreads();
  *to = staged[blockDim.x - 1];
}
__global__ void cluster_size(int* to) { *to = cooperative_groups::this_cluster().num_blocks(); }
__global__ void __cluster_dims__(2) paired() {}
__global__ void reverse(int* values) {
  const int value = values[gridDim.x - 1 - blockIdx.x];
  cooperative_groups::this_grid().sync();
  values[blockIdx.x] = value;
}
__global__ void stop() { __trap(); }

template <int kValues>
__global__ void hungry(volatile int* row) {
  int values[kValues];
#pragma unroll
  for (int i = 0; i < kValues; ++i) values[i] = row[i];
#pragma unroll
  for (int i = 0; i < kValues && row[kValues] == 1; ++i) row[i] = values[kValues - 1 - i];
}
__global__ void with_stack(int* data) {
  int copy[100];
#pragma unroll 1
  for (int i = 0; i < 100; ++i) copy[i] = data[i];
  if (data[100] == 1) data[0] = copy[data[101]];
}

void devices() {
  int value = 0;
  CALL(cudaGetDeviceCount(&value));
  SHOW(value);
  CALL(cudaSetDevice(1));
  CALL(cudaPeekAtLastError());
  CALL(cudaSetDevice(0));
  CALL(cudaGetLastError());
  CALL(cudaGetLastError());
  CALL(cudaGetDevice(nullptr));
  CALL(cudaDeviceGetAttribute(&value, cudaDeviceAttr(999), 0));
  CALL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 3));
  for (const int attribute :
       {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 14, 16, 18,  19,  20,  31,  38,  39, 41,
        75, 76, 78, 79, 80, 81, 82, 83, 84, 89, 90, 95, 97, 99, 106, 108, 109, 111, 115, 120}) {
    cudaDeviceGetAttribute(&value, cudaDeviceAttr(attribute), 0);
    std::printf("attribute %d = %d\n", attribute, value);
  }
  cudaDeviceProp p;
  CALL(cudaGetDeviceProperties(&p, 1));
  CALL(cudaGetDeviceProperties(&p, 0));
  for (const size_t field : std::vector<size_t>{
           p.sharedMemPerBlock, p.memPitch, p.totalConstMem, p.textureAlignment,
           p.sharedMemPerMultiprocessor, p.sharedMemPerBlockOptin, p.reservedSharedMemPerBlock})
    SHOW(field);
  for (const int field :
       {p.regsPerBlock, p.warpSize, p.maxThreadsPerBlock, p.maxThreadsDim[2], p.maxGridSize[0],
        p.major, p.minor, p.multiProcessorCount, p.canMapHostMemory, p.concurrentKernels,
        p.unifiedAddressing, p.l2CacheSize, p.maxThreadsPerMultiProcessor, p.regsPerMultiprocessor,
        p.managedMemory, p.cooperativeLaunch, p.maxBlocksPerMultiProcessor, p.clusterLaunch})
    SHOW(field);
  for (const int code : {0,   1,   2,   9,   13,  21,  52,  98,  101, 209, 218, 400,  500,
                         600, 700, 701, 710, 715, 716, 719, 720, 801, 900, 912, 12345}) {
    const char* name = "";
    cuGetErrorName(CUresult(code), &name);
    std::printf("%d: %s, %s\n", code, cudaGetErrorName(cudaError_t(code)), name ? name : "none");
  }
}

void memory(int* d) {
  int host[16] = {1, 2, 3, 4, 5, 6, 7, 8};
  int* p = d;
  CALL(cudaMalloc(&p, 0));
  SHOW(p == nullptr);
  CALL(cudaMalloc(&p, size_t{1} << 50));
  CALL(cudaFree(nullptr));
  CALL(cudaFree(d + 1));
  CALL(cudaFree(host));
  CALL(cudaMalloc(&p, 100));
  SHOW(reinterpret_cast<size_t>(p) % 256);
  CALL(cudaFree(p));
  CALL(cudaFree(p));
  CALL(cudaMemcpy(d, host, 64, cudaMemcpyHostToDevice));
  CALL(cudaMemcpy(d + 1020, host, 64, cudaMemcpyHostToDevice));
  CALL(cudaMemcpy(d, host, 64, cudaMemcpyKind(9)));
  CALL(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
  CALL(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  CALL(cudaMemcpy(host + 8, host, 4, cudaMemcpyHostToDevice));
  CALL(cudaMemcpy(host + 8, host, 4, cudaMemcpyDeviceToHost));
  CALL(cudaMemcpy(host + 8, d, 4, cudaMemcpyHostToDevice));
  CALL(cudaMemcpy(d + 8, d, 4, cudaMemcpyHostToDevice));
  CALL(cudaMemcpy(d + 8, d, 4, cudaMemcpyDeviceToHost));
  CALL(cudaMemcpy(d, host, 4, cudaMemcpyDeviceToHost));
  CALL(cudaMemcpy(host + 8, d, 4, cudaMemcpyDeviceToDevice));
  CALL(cudaMemcpy(host + 8, d, 4, cudaMemcpyHostToHost));
  CALL(cudaMemset(d + 1020, 0, 64));
  CALL(cudaMemset(host, 0, 4));
  CALL(cudaMemset(d, 0x101, 4));
  SHOW(value_at(d));
  size_t size = 0;
  CALL(cudaMallocPitch(&p, &size, 8, 4));
  SHOW(size);
  CALL(cudaMemcpy2D(p, size, host, 8, 8, 4, cudaMemcpyHostToDevice));
  CALL(cudaMemcpy2D(p, size, host, 4, 8, 4, cudaMemcpyHostToDevice));
  CALL(cudaMemset2D(p, size, 0, 4, 4));
  SHOW(value_at(p + 3 * size / 4) + value_at(p + 3 * size / 4 + 1));

  int *pinned, *shared, *mapped;
  CALL(cudaMallocHost(&pinned, 256));
  CALL(cudaMallocManaged(&shared, 256));
  CALL(cudaHostGetDevicePointer(&mapped, pinned + 1, 0));
  CALL(cudaHostGetDevicePointer(&p, host, 0));
  pinned[1] = *shared = 40;
  add<<<1, 1>>>(mapped, 1);
  add<<<1, 1>>>(shared, 2);
  CALL(cudaDeviceSynchronize());
  SHOW(pinned[1] * 100 + *shared);
  for (const int* pointer : {host, pinned, d + 3, shared}) {
    cudaPointerAttributes attributes;
    CALL(cudaPointerGetAttributes(&attributes, pointer));
    SHOW(attributes.type * 100 + (attributes.devicePointer == pointer) * 10 +
         (attributes.hostPointer == pointer));
  }
  CALL(cudaFree(pinned));
  CALL(cudaFreeHost(d));
  CALL(cudaFreeHost(pinned));
  CALL(cudaFree(shared));
}

void symbols(int* d) {
  int value = 10;
  size_t size = 0;
  void* address = nullptr;
  count<<<1, 1>>>();
  CALL(cudaMemcpyToSymbol(table, &value, 4, 8));
  count<<<1, 1>>>();
  CALL(cudaMemcpyFromSymbol(&value, counter, 4));
  SHOW(value);
  SHOW(managed);
  CALL(cudaMemcpyToSymbol(table, &value, 4, 16));
  CALL(cudaMemcpyToSymbol(value, &value, 4));
  CALL(cudaGetSymbolSize(&size, table));
  SHOW(size);
  CALL(cudaGetSymbolAddress(&address, counter));
  SHOW(value_at(address));
  CALL(cudaGetSymbolAddress(&address, table));
  SHOW(value_at(address));
  int (*function)(int) = nullptr;
  CALL(cudaMemcpyFromSymbol(&function, operation, sizeof function));
  keep<<<1, 1>>>(reinterpret_cast<int**>(d + 2));
  fetch<<<1, 1>>>(reinterpret_cast<int**>(d + 2), d);
  apply<<<1, 1>>>(d, function);
  SHOW(value_at(d));
}

void launches(int* d) {
  cudaMemset(d, 0, 4096);
  cudaGetLastError();
  LAUNCH(add<<<0, 1>>>(d, 1));
  LAUNCH(add<<<1, 1025>>>(d, 1));
  LAUNCH(add<<<dim3(1, 65536), 1>>>(d, 1));
  LAUNCH(bounded<<<1, 256>>>(d));
  LAUNCH(add<<<1, 1, 49153>>>(d, 1));
  LAUNCH(bounded<<<1, 1, 48000>>>(d));
  CALL(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 232449));
  CALL(cudaPeekAtLastError());
  CALL(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
  CALL(cudaGetLastError());
  LAUNCH(add<<<1, 1, 100000>>>(d, 1));
  LAUNCH(paired<<<3, 1>>>());
  LAUNCH(paired<<<4, 1>>>());
  int amount = 2;
  void* arguments[] = {&d, &amount};
  CALL(cudaLaunchKernel(add, 2, 32, arguments));
  CALL(cudaLaunchKernel(reinterpret_cast<void*>(value_at), 2, 32, arguments));
  SHOW(value_at(d));
  CALL(cudaLaunchCooperativeKernel(reverse, 8, 1, arguments));
  SHOW(value_at(d + 7));
  CALL(cudaLaunchCooperativeKernel(reverse, 100000, 1, arguments));
  std::fflush(stdout);
  greet<<<1, 2>>>();
  cudaDeviceSynchronize();

  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  const cudaLaunchConfig_t config{48, 32, 0, nullptr, &cluster, 1};
  for (const unsigned size : {4, 5, 16}) {
    cluster.val.clusterDim = {size, 1, 1};
    CALL(cudaLaunchKernelEx(&config, cluster_size, d));
  }
  SHOW(value_at(d));
  CALL(cudaFuncSetAttribute(cluster_size, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  CALL(cudaLaunchKernelEx(&config, cluster_size, d));
  SHOW(value_at(d));

  cudaFuncAttributes a;
  CALL(cudaFuncGetAttributes(&a, bounded));
  for (const int field : {int(a.sharedSizeBytes), a.maxThreadsPerBlock, a.ptxVersion,
                          a.binaryVersion, a.maxDynamicSharedSizeBytes, a.preferredShmemCarveout})
    SHOW(field);
  int blocks = 0;
  for (const int threads : {1, 96, 1024, 2000}) {
    for (const int bytes : {0, 20000, 100000, 200000}) {
      const int status =
          cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, threads, bytes);
      std::printf("occupancy of %d threads and %d bytes -> %d, %d\n", threads, bytes, status,
                  blocks);
    }
  }
  int grid = 0;
  CALL(cudaOccupancyMaxPotentialBlockSize(&grid, &blocks, bounded));
  SHOW(grid * 10000 + blocks);
}

void registers(int* d) {
  cudaMemset(d, 0, 4096);
  for (const void* kernel : {(void*)hungry<30>, (void*)hungry<62>, (void*)hungry<90>,
                             (void*)hungry<150>, (void*)with_stack}) {
    cudaFuncAttributes a;
    cudaFuncGetAttributes(&a, kernel);
    std::printf("%d registers, %d threads, %zu local bytes; blocks", a.numRegs,
                a.maxThreadsPerBlock, a.localSizeBytes);
    int blocks = 0, best = 0;
    for (const int threads : {32, 96, 160, 352, 640}) {
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, 0);
      std::printf(" %d", blocks);
    }
    cudaOccupancyMaxPotentialBlockSize(&blocks, &best, kernel);
    std::printf("; best %d of %d; launches", blocks, best);
    void* arguments[] = {&d};
    for (const int more : {0, 1})
      std::printf(" %d", cudaLaunchKernel(kernel, 1, a.maxThreadsPerBlock + more, arguments));
    std::printf(" %d\n", cudaLaunchCooperativeKernel(kernel, blocks + 1, best, arguments));
  }
  cudaDeviceSynchronize();
}

void streams(int* d) {
  cudaStream_t stream;
  cudaEvent_t start, end, untimed;
  float time = -1;
  CALL(cudaStreamCreateWithFlags(&stream, 77));
  CALL(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
  CALL(cudaEventQuery(start));
  CALL(cudaEventElapsedTime(&time, start, end));
  CALL(cudaEventRecord(start, stream));
  CALL(cudaMemsetAsync(d, 0, 4, stream));
  add<<<1, 1, 0, stream>>>(d, 3);
  CALL(cudaLaunchHostFunc(
      stream, [](void* to) { *static_cast<float*>(to) = 2; }, &time));
  cudaEventRecord(untimed, stream);
  cudaEventRecord(end, stream);
  CALL(cudaStreamWaitEvent(cudaStreamPerThread, end));
  CALL(cudaEventSynchronize(end));
  SHOW(time);
  CALL(cudaEventElapsedTime(&time, start, untimed));
  CALL(cudaEventElapsedTime(&time, start, end));
  SHOW(time > 0);

  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamCaptureStatus status;
  CALL(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
  CALL(cudaStreamEndCapture(stream, &graph));
  CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add<<<1, 1, 0, stream>>>(d, 10);
  cudaMemcpyAsync(d + 1, d, 4, cudaMemcpyDeviceToDevice, stream);
  CALL(cudaStreamIsCapturing(stream, &status));
  SHOW(status);
  CALL(cudaStreamEndCapture(stream, &graph));
  SHOW(value_at(d));
  CALL(cudaGraphInstantiate(&ready, graph));
  CALL(cudaGraphDestroy(graph));
  for (int i = 0; i < 2; ++i) CALL(cudaGraphLaunch(ready, stream));
  CALL(cudaStreamSynchronize(stream));
  SHOW(value_at(d + 1));
  CALL(cudaGraphExecDestroy(ready));
  CALL(cudaStreamDestroy(stream));
  CALL(cudaStreamDestroy(nullptr));
}

void driver(int* d) {
  const std::string ptx = R"(.version 8.0
.target sm_80
.address_size 64
.visible .global .u32 bias = 100;
.visible .entry put(.param .u32 value, .param .u64 to) {
  .reg .b32 %r<2>; .reg .b64 %p;
  ld.param.u32 %r0, [value]; ld.param.u64 %p, [to]; ld.global.u32 %r1, [bias];
  add.u32 %r0, %r0, %r1; st.global.u32 [%p], %r0; })";
  CUmodule module;
  CUfunction put;
  CUdeviceptr bias;
  size_t size = 0;
  CALL(cuModuleLoadData(&module, (ptx + "}").c_str()));
  CALL(cuModuleLoad(&module, "/no/such/file"));
  CALL(cuModuleLoadData(&module, ptx.c_str()));
  CALL(cuModuleGetFunction(&put, module, "get"));
  CALL(cuModuleGetFunction(&put, module, "put"));
  CALL(cuModuleGetGlobal(&bias, &size, module, "bias"));
  struct {
    int value;
    int* to;
  } packed{1, d};
  void* arguments[] = {&packed.value, &packed.to};
  CALL(cuLaunchKernel(put, 0, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  CALL(cuLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  CALL(cuLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  SHOW(value_at(d));
  CALL(cuMemsetD32(bias, 200, 1));
  size = sizeof packed;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  CALL(cuLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  SHOW(value_at(d));
  CALL(cuModuleUnload(module));

  void* found = nullptr;
  cudaDriverEntryPointQueryResult result;
  CALL(cudaGetDriverEntryPointByVersion("cuNothing", &found, 12000, 0, &result));
  SHOW(result);
  CALL(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, 0, &result));
  const auto encode = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(found);
  alignas(128) CUtensorMap map;
  const cuuint64_t dims[] = {64, 16}, strides[] = {128};
  for (const cuuint32_t columns : {16, 48}) {
    const cuuint32_t box[] = {columns, 8}, ones[] = {1, 1};
    const CUresult encoded = encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, d, dims, strides, box,
                                    ones, {}, CU_TENSOR_MAP_SWIZZLE_32B, {}, {});
    SHOW(encoded);
  }
}

/// A fault lasts as long as the process, so each takes a run of its own.
void fault(int* d, const std::string& kind) {
  if (kind == "address") add<<<1, 1>>>(nullptr, 1);
  if (kind == "alignment") add<<<1, 1>>>(reinterpret_cast<int*>(reinterpret_cast<char*>(d) + 2), 1);
  if (kind == "trap") stop<<<1, 1>>>();
  CALL(cudaDeviceSynchronize());
  CALL(cudaGetLastError());
  CALL(cudaGetLastError());
  CALL(cudaMalloc(&d, 4));
  CALL(cudaSetDevice(0));
  CALL(cuCtxSynchronize());
  LAUNCH(add<<<1, 1>>>(d, 1));
}

int main(int argc, char** argv) {
  int* d = nullptr;
  cudaMalloc(&d, 4096);
  if (argc > 1) return fault(d, argv[1]), 0;
  devices();
  for (const auto part : {memory, symbols, launches, registers, streams, driver}) part(d);
}
