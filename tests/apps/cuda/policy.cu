// Launches the racy kernels that the arguments name.
#include <string>

namespace ns {
template <class T>
__global__ void swap_halves(T* out, int which) {
  __shared__ T tile[64];
  const int t = threadIdx.x;
  if (which == 0) {
    tile[t] = t;
    asm volatile("// first" ::: "memory");
    out[t] = tile[t ^ 32];
    asm volatile("// first" ::: "memory");
  } else {
    asm volatile("// second" ::: "memory");
    tile[t] = t;
    asm volatile("// second" ::: "memory");
    out[t] = tile[t ^ 32];
  }
}
}  // namespace ns

__global__ void clean(int* out) { out[threadIdx.x] = 1; }

int main(int argc, char** argv) {
  int* out;
  cudaMalloc(&out, 256);
  clean<<<1, 64>>>(out);
  for (int i = 1; i < argc; ++i) {
    const std::string name = argv[i];
    if (name == "float") {
      ns::swap_halves<<<1, 64>>>(reinterpret_cast<float*>(out), 0);
    } else {
      ns::swap_halves<<<1, 64>>>(out, name == "second");
    }
  }
  return cudaDeviceSynchronize();
}
