// ./sizes CASE [fixed]: kernels whose verdict depends on the size of a buffer, a heap or a grid.
#include <cstdint>
#include <string>

constexpr int kRowBytes = 1 << 20;

template <class Offset>
__global__ void mark_row(char* rows, Offset row, Offset stride) {
  rows[row * stride + int(threadIdx.x)] = 1;
}

// The two products overflow, but their difference is right.
__global__ void mark_difference(char* rows, int a, int b, int stride, int other_stride) {
  rows[a * stride - b * other_stride] = 1;
}

__global__ void allocate(int* count) {
  while (malloc(1 << 20) != nullptr) ++*count;
}

__global__ void persistent(double* out, int tiles) {
#pragma unroll 1
  for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    double d0 = 0, d1 = 0;
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%2}, {%0, %1};"
                 : "+d"(d0), "+d"(d1)
                 : "d"(1.0));
    out[tile * 32 + threadIdx.x] = d0 + d1;
  }
}

int main(int argc, char** argv) {
  const std::string name = argv[1];
  const bool fixed = argc > 2;
  char* rows = nullptr;
  if (cudaMalloc(&rows, size_t{name.find("wrap") == 0 ? 4100u : 1u} * kRowBytes)) return 2;
  if (name == "wrap_below" && !fixed) mark_row<int><<<1, 32>>>(rows, 2050, kRowBytes);
  if (name == "wrap_inside" && !fixed) mark_row<unsigned><<<1, 32>>>(rows, 4097, kRowBytes);
  if (name.find("wrap") == 0 && fixed) {
    mark_row<int64_t><<<1, 32>>>(rows, 4097, kRowBytes);
    mark_row<unsigned><<<1, 32>>>(rows, 4000, kRowBytes);
    mark_difference<<<1, 1>>>(rows, 5001, 5000, kRowBytes, kRowBytes);
  }
  if (name == "tiles") {
    int multiprocessors = 0;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    persistent<<<multiprocessors, 32>>>(reinterpret_cast<double*>(rows), 8);
  }
  if (name == "heap") {
    int count = 0;
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20);
    cudaMemset(rows, 0, sizeof count);
    allocate<<<1, 1>>>(reinterpret_cast<int*>(rows));
    cudaMemcpy(&count, rows, sizeof count, cudaMemcpyDeviceToHost);
    return count > 16 && count <= 32 ? 0 : 2;
  }
  return cudaDeviceSynchronize() != cudaSuccess;
}
