// The naive reference kernels that test suites have. The argument names one.
#include <cuda_fp8.h>

#include <string>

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

__global__ void softmax(const float* x, float* d) {
  const float* row = x + blockIdx.x * kSize;
  float sum = 0;
  for (int k = 0; k < kSize; ++k) sum += expf(row[k]);
  d[blockIdx.x * kSize + threadIdx.x] = expf(row[threadIdx.x]) / sum;
}

int main(int /*count*/, char** arguments) {
  float* x = nullptr;
  float* d = nullptr;
  __nv_fp8_e4m3* narrow = nullptr;
  cudaMalloc(&x, sizeof(float) * kSize * kSize);
  cudaMalloc(&d, sizeof(float) * kSize * kSize);
  cudaMalloc(&narrow, kSize * kSize);
  fill<<<kSize, kSize>>>(x, narrow);
  if (std::string(arguments[1]) == "fp8_gemm") {
    fp8_gemm<<<kSize, kSize>>>(narrow, d);
  } else {
    softmax<<<kSize, kSize>>>(x, d);
  }
  return cudaDeviceSynchronize();
}
