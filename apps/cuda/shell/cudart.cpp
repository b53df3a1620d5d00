// The functions that libcudart.so.12 and libcudart.so.13 define differently. The library that they
// load has the rest. CUDA 13 gave the plain names to the forms that take the kinds of edges.
#include <cstdint>

using Word = std::uint64_t;

#if TCSIM_CUDA_MAJOR == 12
#define KINDS_PARAMETER
#define KINDS nullptr
#else
#define KINDS_PARAMETER void *kinds,
#define KINDS kinds
#endif

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cudaGraphAddNode_v2(void*, void*, void*, void*, Word, void*);
int cudaGraphAddDependencies_v2(void*, void*, void*, void*, Word);
int cudaGraphRemoveDependencies_v2(void*, void*, void*, void*, Word);
int cudaGraphGetEdges_v2(void*, void*, void*, void*, Word*);
int cudaGraphNodeGetDependencies_v2(void*, void*, void*, Word*);
int cudaGraphNodeGetDependentNodes_v2(void*, void*, void*, Word*);
int cudaStreamUpdateCaptureDependencies_v2(void*, void*, void*, Word, unsigned);
int cudaStreamUpdateCaptureDependencies_v2_ptsz(void*, void*, void*, Word, unsigned);

int cudaMemPrefetchAsync_v2(void*, Word, Word, unsigned, void*);

/// CUDA 12 takes a device's number, or -1 for the host. CUDA 13 takes a cudaMemLocation.
int cudaMemPrefetchAsync(void* address, Word bytes, Word to) {
  constexpr Word kDevice = 1;
  return cudaMemPrefetchAsync_v2(address, bytes, TCSIM_CUDA_MAJOR == 12 ? to << 32 | kDevice : to,
                                 0, nullptr);
}
int cudaMemPrefetchAsync_ptsz(void* address, Word bytes, Word to) {
  return cudaMemPrefetchAsync(address, bytes, to);
}

int cudaRuntimeGetVersion(int* version) {
  if (version == nullptr) return 1;
  *version = TCSIM_CUDA_MAJOR == 12 ? 12090 : 13000;
  return 0;
}

int cudaGraphAddNode(void* node, void* graph, void* after, KINDS_PARAMETER Word count,
                     void* parameters) {
  return cudaGraphAddNode_v2(node, graph, after, KINDS, count, parameters);
}
int cudaGraphAddDependencies(void* graph, void* from, void* to, KINDS_PARAMETER Word count) {
  return cudaGraphAddDependencies_v2(graph, from, to, KINDS, count);
}
int cudaGraphRemoveDependencies(void* graph, void* from, void* to, KINDS_PARAMETER Word count) {
  return cudaGraphRemoveDependencies_v2(graph, from, to, KINDS, count);
}
int cudaGraphGetEdges(void* graph, void* from, void* to, KINDS_PARAMETER Word* count) {
  return cudaGraphGetEdges_v2(graph, from, to, KINDS, count);
}
int cudaGraphNodeGetDependencies(void* node, void* nodes, KINDS_PARAMETER Word* count) {
  return cudaGraphNodeGetDependencies_v2(node, nodes, KINDS, count);
}
int cudaGraphNodeGetDependentNodes(void* node, void* nodes, KINDS_PARAMETER Word* count) {
  return cudaGraphNodeGetDependentNodes_v2(node, nodes, KINDS, count);
}
int cudaStreamUpdateCaptureDependencies(void* stream, void* nodes, KINDS_PARAMETER Word count,
                                        unsigned flags) {
  return cudaStreamUpdateCaptureDependencies_v2(stream, nodes, KINDS, count, flags);
}
int cudaStreamUpdateCaptureDependencies_ptsz(void* stream, void* nodes, KINDS_PARAMETER Word count,
                                             unsigned flags) {
  return cudaStreamUpdateCaptureDependencies_v2_ptsz(stream, nodes, KINDS, count, flags);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
