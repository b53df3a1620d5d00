// Repeats a launch, and then does what the argument names. Exits with 5 for a wrong result.
#include <cstdio>
#include <string>
#include <vector>

constexpr int kCount = 256;
__constant__ int bias;

/// Each thread reads every even word, in the three shapes that a warp's load can have.
__global__ void sum_even(const int* x, int* y) {
  int sum = bias + x[2 * threadIdx.x % kCount] + x[kCount + threadIdx.x];
  for (int i = 0; i < kCount; i += 2) sum += x[i];
  y[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
__global__ void put(int* at, int value) { *at = value; }
__global__ void increment(int* y) { ++y[threadIdx.x]; }
__global__ void count_in_block(int* y) { atomicAdd_block(y, 1); }
__global__ void speak() { printf("hello\n"); }
__global__ void racy_fill(int* y) {
  y[threadIdx.x] = 7;
  y[kCount - 1] = threadIdx.x / 32;
}
__global__ void signal(int* y) {
  y[1] = 1;
  __threadfence();
  atomicExch(y, 1);
}

int first_of(const int* y) {
  int value = 0;
  cudaMemcpy(&value, y, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}

int main(int /*count*/, char** arguments) {
  const std::string name = arguments[1];
  int *x = nullptr, *y = nullptr;
  cudaMalloc(&x, 2 * kCount * sizeof(int));
  cudaMalloc(&y, kCount * sizeof(int));
  cudaStream_t other;
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaMemcpy(x, std::vector<int>(2 * kCount, 1).data(), 2 * kCount * sizeof(int),
             cudaMemcpyHostToDevice);
  const auto expect = [&](int value) { return first_of(y) == value ? 0 : 5; };
  const auto repeat = [&](auto launch) {
    for (int i = 0; i < 10; ++i) launch();
    cudaDeviceSynchronize();
  };

  if (name.rfind("racy", 0) == 0) {
    racy_fill<<<1, 64>>>(y);
    if (name == "racy_and_stream") put<<<1, 1, 0, other>>>(y, 8);
    increment<<<1, name == "racy_and_unwritten" ? 65 : 64>>>(y);
    return expect(8);
  }
  cudaMemset(y, 0, kCount * sizeof(int));
  if (name == "flag") {
    signal<<<1, 1>>>(y);
    return expect(1);
  }
  if (name == "large_block") {  // Whether it fits depends on the kernel's count of registers.
    increment<<<1, 2 * kCount>>>(x);
    return cudaDeviceSynchronize();
  }
  if (name == "in_place") repeat([&] { increment<<<1, 32>>>(y); });
  if (name == "atomic") repeat([&] { count_in_block<<<1, 1>>>(y); });
  if (name == "in_place" || name == "atomic") return expect(10);
  if (name == "printf") repeat([&] { speak<<<1, 1>>>(); });

  const auto launch = [&] { sum_even<<<4, 64>>>(x, y); };
  repeat(launch);
  int sum = 2 + kCount / 2;
  if (name == "cleared") cudaMemset(y, 0, kCount * sizeof(int));
  if (name == "other_input") put<<<1, 1>>>(x + 200, 2), ++sum;
  if (name == "unread_input") put<<<1, 1>>>(x + 201, 2);
  if (name == "other_constant") cudaMemcpyToSymbol(bias, &sum, sizeof sum), sum *= 2;
  if (name == "freed") cudaFree(x);
  if (name == "earlier_write") put<<<1, 1, 0, other>>>(x + 200, 1);
  launch();
  if (name == "later_write") put<<<1, 1, 0, other>>>(x + 200, 1);
  if (name == "later_write_beside") put<<<1, 1, 0, other>>>(x + 201, 1);
  if (name == "later_read") increment<<<1, 1, 0, other>>>(y + 1);
  return expect(sum);
}
