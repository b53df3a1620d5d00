// Memory that was never written. `unwritten CASE` has the fault that the case is named for, and
// `unwritten CASE fixed` lacks it. Each returns 0 if its results are right.
#include <cublas_v2.h>
#include <sys/resource.h>

#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <vector>

constexpr int kCount = 64;
constexpr size_t kBytes = kCount * sizeof(float);

__global__ void put(float* to) { to[threadIdx.x] = 1; }
__global__ void increment(const float* from, float* to) { to[threadIdx.x] = from[threadIdx.x] + 1; }

/// Stores a whole tile, of which only the first `count` elements were written.
__global__ void spill(float* to, int count) {
  __shared__ float tile[kCount];
  if (threadIdx.x < count) tile[threadIdx.x] = 1;
  __syncthreads();
  to[threadIdx.x] = tile[threadIdx.x ^ 1];
}

bool fixed;

float* on_device(size_t bytes = kBytes) {
  float* made;
  cudaMalloc(&made, bytes);
  return made;
}
float* managed(size_t bytes = kBytes) {
  float* made;
  cudaMallocManaged(&made, bytes);
  return made;
}
/// All but the last element is 1, unless the program is fixed.
float* nearly_ones(float* to) {
  put<<<1, kCount - !fixed>>>(to);
  return to;
}
/// As nearly_ones, but in pinned memory that the host fills.
float* pinned_ones() {
  float* made;
  cudaMallocHost(&made, kBytes);
  for (int i = 0; i < kCount - !fixed; ++i) made[i] = 1;
  return made;
}
/// The last half is computed from shared memory that was never written.
float* spilled() {
  float* to = on_device();
  spill<<<1, kCount>>>(to, kCount / 2);
  return to;
}
float last_of(const float* array, int count = kCount) {
  std::vector<float> on_host(count);
  cudaMemcpy(on_host.data(), array, count * sizeof(float), cudaMemcpyDefault);
  return on_host.back();
}
bool increments_to_two(const float* from) {
  float* to = on_device();
  increment<<<1, kCount>>>(from, to);
  return last_of(to) == 2;
}

// clang-format off
const std::map<std::string, std::function<bool()>> kCases{
    {"copied_back", [] { return last_of(nearly_ones(on_device())) == 1; }},
    {"managed_read_by_host", [] {
       const float* array = nearly_ones(managed());
       cudaDeviceSynchronize();
       return fixed ? array[kCount - 1] == 1 : !std::isnan(array[kCount - 1]);
     }},
    {"managed_read_by_kernel", [] {
       float* array = managed();
       std::fill_n(array, kCount - !fixed, 1.0f);
       return increments_to_two(array);
     }},
    {"managed_copied", [] {
       float *array = managed(), *copy = on_device();
       std::fill_n(array, kCount - !fixed, 1.0f);
       cudaMemcpy(copy, array, kBytes, cudaMemcpyDefault);
       return increments_to_two(copy);
     }},
    {"copied_to_managed", [] {
       float* copy = managed();
       cudaMemcpy(copy, nearly_ones(on_device()), kBytes, cudaMemcpyDefault);
       return increments_to_two(copy);
     }},
    {"short_memset", [] {
       float* array = on_device();
       cudaMemset(array, 0, fixed ? kBytes : kCount);
       increment<<<1, kCount>>>(array, array);
       return increments_to_two(array);
     }},
    {"padding_used_by_kernel", [] {
       float* to = on_device();
       increment<<<1, fixed ? kCount / 2 : kCount>>>(spilled(), to);
       return last_of(to, kCount / 2) == 2;
     }},
    {"padding_copied_after_masked_use", [] {
       const float* scratch = spilled();
       increment<<<1, kCount / 2>>>(scratch, on_device());
       return last_of(scratch, fixed ? kCount / 2 : kCount) != 2;
     }},
    {"padding_never_read", [] {
       const float* scratch = spilled();
       if (fixed) increment<<<1, 1>>>(scratch, on_device());
       return true;
     }},
    {"pinned_read_by_kernel", [] { return increments_to_two(pinned_ones()); }},
    {"pinned_uploaded", [] {
       float* array = on_device();
       cudaMemcpy(array, pinned_ones(), kBytes, cudaMemcpyDefault);
       return increments_to_two(array);
     }},
    {"cublas", [] {
       cublasHandle_t handle;
       cublasCreate(&handle);
       float sum = 0, *array = nearly_ones(on_device());
       cublasSdot(handle, kCount, array, 1, array, 1, &sum);
       return sum == kCount;
     }},
    {"huge", [] {
       constexpr size_t kHuge = (size_t{16} << 30) + 4;
       float *array = on_device(kHuge), *shared = managed(kHuge);
       const size_t last = kHuge / sizeof(float) - 1;
       const bool is_poison = std::isnan(last_of(array + last, 1)) && std::isnan(shared[last / 2]);
       const bool works = increments_to_two(nearly_ones(array + last - kCount));
       rusage use;
       getrusage(RUSAGE_SELF, &use);
       return is_poison && works && use.ru_maxrss < 256 << 10;
     }},
};
// clang-format on

int main(int argc, char** argv) {
  fixed = argc > 2;
  return kCases.at(argv[1])() ? 0 : 5;
}
