// A launch that needs all of a capture: pointers in a struct and in memory, variables that the host
// has set, and a grid that synchronises.
#include <cooperative_groups.h>

struct Table {
  char padding;
  int** rows;
};

__constant__ int factor;
__device__ int bias = 1;

__global__ void other() {}

__global__ void gather(Table table, int* out) {
  *table.rows[blockIdx.x] *= factor;
  cooperative_groups::this_grid().sync();
  out[blockIdx.x] = *table.rows[gridDim.x - 1 - blockIdx.x] + bias;
}

int main() {
  const int three = 3, hundred = 100;
  cudaMemcpyToSymbol(factor, &three, sizeof three);
  cudaMemcpyToSymbol(bias, &hundred, sizeof hundred);
  Table table{};
  cudaMallocManaged(&table.rows, 4 * sizeof(int*));
  for (int value = 1; value <= 4; ++value) {
    int*& row = table.rows[value - 1];
    cudaMalloc(&row, 64);
    cudaMemcpy(row += value, &value, sizeof value, cudaMemcpyHostToDevice);
  }
  int* out = nullptr;
  cudaMalloc(&out, 4 * sizeof(int));
  other<<<1, 1>>>();
  void* arguments[] = {&table, &out};
  cudaLaunchCooperativeKernel(gather, 4, 1, arguments);
  return cudaDeviceSynchronize();
}
