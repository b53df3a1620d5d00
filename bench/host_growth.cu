// ./host_growth CASE N: work whose cost on the host's side must grow no faster than N.
#include <cstdlib>
#include <string>

__global__ void bump(int* data) { data[threadIdx.x] += 1; }

cudaStream_t new_stream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

/// N launches, each in another stream than the one before, and ordered by an event of its own.
void alternate(int* data, long count) {
  const cudaStream_t streams[] = {new_stream(), new_stream()};
  for (long i = 0; i < count; ++i) {
    cudaEvent_t event;
    cudaEventCreate(&event);
    bump<<<1, 32, 0, streams[i % 2]>>>(data);
    cudaEventRecord(event, streams[i % 2]);
    cudaStreamWaitEvent(streams[1 - i % 2], event);
  }
}

/// One graph of N independent kernels.
void wide_graph(int* data, long count) {
  cudaGraph_t graph;
  cudaGraphCreate(&graph, 0);
  for (long i = 0; i < count; ++i) {
    int* part = data + 32 * i;
    void* arguments[] = {&part};
    const cudaKernelNodeParams kernel{reinterpret_cast<void*>(bump), 1, 32, 0, arguments};
    cudaGraphNode_t node;
    cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel);
  }
  cudaGraphExec_t executable;
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, new_stream());
}

int main(int /*argc*/, char** argv) {
  const std::string name = argv[1];
  const long n = std::atol(argv[2]);
  const bool is_arena = name == "arena";  // N MB, of which 128 bytes are touched.
  int* data;
  cudaMalloc(&data, is_arena ? n << 20 : n * 128);
  cudaMemset(data, 0, is_arena ? 128 : n * 128);
  cudaDeviceSynchronize();
  if (name == "streams") {
    for (long i = 0; i < n; ++i) bump<<<1, 32, 0, new_stream()>>>(data + 32 * i);
  }
  if (name == "events" || is_arena) alternate(data, is_arena ? 200 : n);
  if (name == "graph") wide_graph(data, n);
  return cudaDeviceSynchronize();
}
