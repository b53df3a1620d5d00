// Faults that show only over a program's life: in its twentieth launch, or in memory that it left.
#include <cstring>

#include "tests/sim/products/faults.cu"

__global__ void add_halves(const float* values, float* sums) {
  sums[threadIdx.x] = values[threadIdx.x] + values[threadIdx.x + 32];
}

int main(int, char** argv) {
  uint16_t* operand = nullptr;
  float* d = nullptr;
  float* sums = nullptr;
  cudaMalloc(&operand, 16 * 16 * sizeof(uint16_t));
  cudaMalloc(&d, 16 * 8 * sizeof(float));
  cudaMalloc(&sums, 32 * sizeof(float));
  if (strcmp(argv[1], "late_layout") == 0) {
    uint16_t* b = nullptr;
    cudaMalloc(&b, 8 * 16 * sizeof(uint16_t));
    cudaMemset(operand, 0, 16 * 16 * sizeof(uint16_t));
    cudaMemset(b, 0, 8 * 16 * sizeof(uint16_t));
    for (int no_fault = 100; no_fault < 119; ++no_fault)
      fragments<<<1, 32>>>(operand, b, d, no_fault);
    fragments<<<1, 32>>>(operand, b, d, 1);
  } else {
    cudaMemset(d, 0, 48 * sizeof(float));
    add_halves<<<1, 32>>>(d, sums);
  }
  return cudaDeviceSynchronize();
}
