// A launch that faults before it uses its last pointer, which nvcc loads through a register.
struct Arguments {
  const int* table;
  int indices[8];
  int* out;
};

__global__ void look_up(const __grid_constant__ Arguments arguments) {
  *arguments.out = arguments.table[arguments.indices[threadIdx.x]];
}

int main() {
  Arguments arguments{nullptr, {4}};
  cudaMalloc(&arguments.table, 4 * sizeof(int));
  cudaMalloc(&arguments.out, sizeof(int));
  look_up<<<1, 1>>>(arguments);
  return cudaDeviceSynchronize();
}
