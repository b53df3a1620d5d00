// Launches that `tcsim diff` must follow in a real program. The argument names a group.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int kCount = 1 << 16;

__device__ float table[256];

__global__ void scale(float* x, float by) { x[blockIdx.x * blockDim.x + threadIdx.x] *= by; }

__global__ void add(float* x, const float* y) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] += y[i];
}

__global__ void sum(const float* x, float* sums) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&sums[i % 64], x[i]);
}

__global__ void append(const float* x, unsigned* count, float* list) {
  const float value = x[blockIdx.x * blockDim.x + threadIdx.x];
  if (value > 0.5F) list[atomicAdd(count, 1)] = value;
}

__global__ void weigh_by_ticket(const float* x, unsigned* count, float* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = x[i] * static_cast<float>(atomicAdd(count, 1));
}

float* filled(bool is_random) {
  std::vector<float> values(kCount);
  for (float& value : values) value = is_random ? static_cast<float>(drand48()) : 0;
  float* array = nullptr;
  cudaMalloc(&array, sizeof(float) * kCount);
  cudaMemcpy(array, values.data(), sizeof(float) * kCount, cudaMemcpyDefault);
  return array;
}

template <class Work>
cudaGraph_t captured(cudaStream_t stream, Work work) {
  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  work();
  cudaStreamEndCapture(stream, &graph);
  return graph;
}

/// Returns whether every node ran exactly once for each launch.
bool run_graphs() {
  float* x = filled(true);
  float* y = filled(false);
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  const auto triple_and_scale = [&](float by) {
    return captured(stream, [&] {
      cudaMemcpyAsync(y, x, sizeof(float) * kCount, cudaMemcpyDefault, stream);
      scale<<<256, 256, 0, stream>>>(x, by);
      add<<<256, 256, 0, stream>>>(x, y);
    });
  };
  const float one = 1;
  cudaMemcpy(x, &one, sizeof one, cudaMemcpyDefault);
  cudaGraph_t graph = triple_and_scale(2);
  cudaGraphExec_t executable = nullptr;
  cudaGraphInstantiate(&executable, graph);
  cudaGraphDestroy(graph);
  cudaGraphLaunch(executable, stream);
  cudaGraphLaunch(executable, stream);
  cudaGraphExecUpdateResultInfo update;
  cudaGraphExecUpdate(executable, triple_and_scale(4), &update);
  cudaGraphLaunch(executable, stream);
  float result = 0;
  cudaMemcpy(&result, x, sizeof result, cudaMemcpyDefault);
  return result == 3 * 3 * 5;
}

void use_foreign_memory() {
  void* variable = nullptr;
  cudaGetSymbolAddress(&variable, table);
  scale<<<1, 256>>>(static_cast<float*>(variable), 2);

  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  cudaGraph_t graph = nullptr;
  cudaGraphCreate(&graph, 0);
  cudaMemAllocNodeParams memory{};
  memory.poolProps.allocType = cudaMemAllocationTypePinned;
  memory.poolProps.location.type = cudaMemLocationTypeDevice;
  memory.bytesize = 1024;
  cudaGraphNode_t node = nullptr;
  cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &memory);
  cudaGraphExec_t executable = nullptr;
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
  cudaMemsetAsync(memory.dptr, 0x3f, 1024, stream);
  scale<<<1, 256, 0, stream>>>(static_cast<float*>(memory.dptr), 2);
}

void launch_enumerated() {
  const char* text =
      ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry mark(.param .u64 p) {"
      ".reg .b64 a; ld.param.u64 a, [p]; st.global.b32 [a], 7; }";
  float* x = filled(false);
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  CUfunction function = nullptr;
  cuLibraryLoadData(&library, text, nullptr, nullptr, 0, nullptr, nullptr, 0);
  cuLibraryEnumerateKernels(&kernel, 1, library);
  cuKernelGetFunction(&function, kernel);
  void* argument = &x;
  cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr);
}

int main(int /*count*/, char** arguments) {
  const std::string group = arguments[1];
  const auto counter = [] { return reinterpret_cast<unsigned*>(filled(false)); };
  if (group == "graphs" && !run_graphs()) return 1;
  if (group == "memory") use_foreign_memory();
  if (group == "enumerated") launch_enumerated();
  if (group == "atomics") {
    sum<<<256, 256>>>(filled(true), filled(false));
    append<<<256, 256>>>(filled(true), counter(), filled(false));
    weigh_by_ticket<<<256, 256>>>(filled(true), counter(), filled(false));
  }
  return cudaDeviceSynchronize();
}
