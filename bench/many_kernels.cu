// A module of KERNELS kernels, each launched once with a block that needs its register count.
#include <utility>

template <int kNumber>
__global__ void wave(float* x) {
  x[threadIdx.x] = sinf(x[threadIdx.x] * kNumber) + logf(x[threadIdx.x] + kNumber);
}

template <int... kNumbers>
void launch_all(float* x, std::integer_sequence<int, kNumbers...> /*numbers*/) {
  (wave<kNumbers><<<1, 512>>>(x), ...);
}

#ifndef KERNELS
#define KERNELS 10
#endif

int main() {
  float* x = nullptr;
  cudaMalloc(&x, 2048);
  cudaMemset(x, 0, 2048);
  launch_all(x, std::make_integer_sequence<int, KERNELS>{});
  return cudaDeviceSynchronize();
}
