// Built with -G, for the debugger's source variables, and for coverage.
#include <cuda_fp16.h>

struct Pair {
  int x;
  float y;
};

__device__ float twice(float value) {
  return 2 * value;  // In the callee.
}

__global__ void accumulate(float* out, int rounds) {
  const int lane = threadIdx.x;
  __shared__ float staged[32];
  float sums[2] = {1, 2};
  Pair pair{lane, 3};
  half narrow = __float2half(lane * 0.5f);
  for (int round = 0; round < rounds; ++round) {
    const float term = twice(round + lane);  // The call.
    sums[round % 2] += term;                 // After the call.
  }
  staged[lane] = sums[0];
  if (rounds > 100) {
    out[32] = 1;  // Never runs.
  }
  out[lane] = staged[lane] + pair.y + __half2float(narrow);  // The end.
}

int main() {
  float* out = nullptr;
  cudaMalloc(&out, 256);
  accumulate<<<1, 32>>>(out, 3);
  accumulate<<<1, 32>>>(out, 2);
  return cudaDeviceSynchronize();
}
