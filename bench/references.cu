// The naive reference kernels that test suites have. The argument names one.
#include <cuda_fp8.h>

#include <string>

#define __kernel __global__
#define __global
#define get_group_id(axis) blockIdx.x
#define get_local_id(axis) threadIdx.x
#include "plain_kernels.cl"

constexpr int kSize = 512;

__global__ void fill(float* x, __nv_fp8_e4m3* narrow) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = static_cast<float>(i * 2654435761U >> 20) / 1024 - 2;
  narrow[i] = __nv_fp8_e4m3(x[i]);
}

__global__ void fp8_gemm(const __nv_fp8_e4m3* a, float* d) {
  float sum = 0;
  for (int k = 0; k < kSize; ++k) {
    sum += static_cast<float>(a[blockIdx.x * kSize + k]) *
           static_cast<float>(a[k * kSize + threadIdx.x]);
  }
  d[blockIdx.x * kSize + threadIdx.x] = sum;
}

int main(int /*count*/, char** arguments) {
  float* x = nullptr;
  float* d = nullptr;
  __nv_fp8_e4m3* narrow = nullptr;
  cudaMalloc(&x, sizeof(float) * kSize * kSize);
  cudaMalloc(&d, sizeof(float) * kSize * kSize);
  cudaMalloc(&narrow, kSize * kSize);
  fill<<<kSize, kSize>>>(x, narrow);
  const std::string name = arguments[1];
  if (name == "fp8_gemm") fp8_gemm<<<kSize, kSize>>>(narrow, d);
  if (name == "gemm") gemm<<<kSize, kSize>>>(x, d);
  if (name == "hash") hash<<<kSize, kSize>>>(x, d);
  if (name == "softmax") softmax<<<kSize, kSize>>>(x, d);
  if (name == "repeated") {
    for (int i = 0; i < 100; ++i) gemm<<<kSize, kSize>>>(x, d);
  }
  return cudaDeviceSynchronize();
}
