// What a typical test does around its kernel: seeds a generator in each thread, fills the operands,
// computes a naive reference, and compares.
#include <cuda_fp16.h>
#include <curand_kernel.h>
#include <mma.h>

#include <cstdio>

constexpr int n = 256;

__global__ void fill(half* x, unsigned seed) {
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  curandState state;
  curand_init(seed, id, 0, &state);
  for (int i = id; i < n * n; i += gridDim.x * blockDim.x)
    x[i] = rintf(8 * curand_uniform(&state) - 4);
}

__global__ void gemm(const half* a, const half* b, float* d) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> x;
  fragment<matrix_b, 16, 16, 16, half, col_major> y;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < n; k += 16) {
    load_matrix_sync(x, a + 16 * blockIdx.y * n + k, n);
    load_matrix_sync(y, b + 16 * blockIdx.x * n + k, n);
    mma_sync(sum, x, y, sum);
  }
  store_matrix_sync(d + 16 * (blockIdx.y * n + blockIdx.x), sum, n, mem_row_major);
}

__global__ void check(const half* a, const half* b, const float* d, int* wrong) {
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += float(a[blockIdx.x * n + k]) * float(b[threadIdx.x * n + k]);
  if (sum != d[blockIdx.x * n + threadIdx.x]) atomicAdd(wrong, 1);
}

int main() {
  half *a, *b;
  float* d;
  int* wrong;
  cudaMalloc(&a, n * n * sizeof(half));
  cudaMalloc(&b, n * n * sizeof(half));
  cudaMalloc(&d, n * n * sizeof(float));
  cudaMallocManaged(&wrong, sizeof(int));
  *wrong = 0;
  fill<<<128, 128>>>(a, 1);
  fill<<<128, 128>>>(b, 2);
  gemm<<<dim3(n / 16, n / 16), 32>>>(a, b, d);
  check<<<n, n>>>(a, b, d, wrong);
  if (cudaDeviceSynchronize() != cudaSuccess) return 2;
  std::printf("%d wrong\n", *wrong);
  return *wrong != 0;
}
