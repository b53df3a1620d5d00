// One launch for each way in which a pointer can be hidden, or a number can look like one.
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

constexpr int kCount = 256;

struct Padded {
  const int8_t* in;
  float* out;
  int bias;  // Four bytes of padding follow.
};

__global__ void look_alike(const __grid_constant__ Padded p) {
  p.out[threadIdx.x] = p.in[threadIdx.x] + (p.bias & 0xffff);
}

__global__ void sum_range(const float* begin, const float* end, float* total) {
  float sum = 0;
  for (const float* at = begin; at != end; ++at) sum += *at;
  *total = sum;
}

struct Entry {
  const float* place;
  long long index;
};

__global__ void fill_table(const float* values, Entry* table) {
  const float* place = values + 3 * threadIdx.x;
  table[threadIdx.x] = {place, static_cast<long long>(*place)};
}

__global__ void read_table(const Entry* table, float* found) {
  found[threadIdx.x] = 2 * *table[threadIdx.x].place;
}

using Function = int (*)(int);
__device__ __noinline__ int square(int x) { return x * x; }
__device__ __noinline__ int negate(int x) { return -x; }

__global__ void choose(Function* functions) {
  functions[threadIdx.x] = threadIdx.x % 2 == 0 ? square : negate;
}

__global__ void apply(const Function* functions, int* results) {
  results[threadIdx.x] = functions[threadIdx.x](threadIdx.x + 2);
}

struct Node {
  Node* next;
  int value;
};

__global__ void build_list(Node** head) {
  *head = nullptr;
  for (int value = 1; value <= 4; ++value) {
    auto* node = static_cast<Node*>(malloc(sizeof(Node)));
    node->next = *head;
    node->value = value;
    *head = node;
  }
}

__global__ void drain_list(Node** head, int* digits) {
  *digits = 0;
  while (Node* node = *head) {
    *digits = 10 * *digits + node->value;
    *head = node->next;
    free(node);
  }
}

__global__ void retarget(CUtensorMap* map, const float* tensor) {
  asm volatile("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;" ::"l"(map),
               "l"(tensor));
  asm volatile("tensormap.replace.tile.global_dim.global.b1024.b32 [%0], 1, 3;" ::"l"(map));
  asm volatile("fence.proxy.tensormap::generic.release.gpu;");
}

__global__ void load_tile(const CUtensorMap* map, float* copy) {
  __shared__ alignas(128) float tile[64];
  __shared__ uint64_t full;
  const auto barrier = static_cast<unsigned>(__cvta_generic_to_shared(&full));
  asm volatile(
      "{ .reg .pred done; mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;\n"
      "fence.proxy.tensormap::generic.acquire.gpu [%2], 128;\n"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;\n"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%1], [%2, {0, 0}], [%0];\n"
      "again: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra again; }" ::"r"(
          barrier),
      "r"(static_cast<unsigned>(__cvta_generic_to_shared(tile))), "l"(map)
      : "memory");
  for (int i = 0; i < 64; ++i) copy[i] = tile[i];
}

__global__ void convert(const __half* source, __nv_bfloat16* negated, int columns) {
  const int at = threadIdx.y * columns + blockIdx.x * blockDim.x + threadIdx.x;
  negated[at] = __float2bfloat16(-__half2float(source[at]));
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* device = nullptr;
  cudaMalloc(&device, values.size() * sizeof(T));
  cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T>
T* zeros(int count) {
  return upload(std::vector<T>(count));
}

float* count_from(float first) {
  std::vector<float> values(kCount);
  std::iota(values.begin(), values.end(), first);
  return upload(values);
}

CUtensorMap map_of(float* tensor) {
  decltype(cuTensorMapEncodeTiled)* encode = nullptr;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", reinterpret_cast<void**>(&encode),
                                   12000, cudaEnableDefault);
  const cuuint64_t dims[] = {32, 8}, strides[] = {128};
  const cuuint32_t box[] = {16, 4}, steps[] = {1, 1};
  CUtensorMap map;
  encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, tensor, dims, strides, box, steps, {}, {}, {},
         {});
  return map;
}

int main() {
  float* out = zeros<float>(kCount);
  std::vector<int8_t> bytes(kCount, 1);
  std::memcpy(&bytes[64], &out, sizeof out);
  Padded padded{upload(bytes), out};
  std::memcpy(reinterpret_cast<char*>(&padded) + offsetof(Padded, bias), &out, sizeof out);
  padded.bias = 3;
  look_alike<<<1, kCount>>>(padded);

  const float* values = count_from(0);
  sum_range<<<1, 1>>>(values + 10, values + kCount, zeros<float>(1));

  Entry* table = zeros<Entry>(4);
  fill_table<<<1, 4>>>(values, table);
  read_table<<<1, 4>>>(table, zeros<float>(4));

  Function* functions = zeros<Function>(4);
  choose<<<1, 4>>>(functions);
  apply<<<1, 4>>>(functions, zeros<int>(4));

  Node** head = zeros<Node*>(1);
  build_list<<<1, 1>>>(head);
  drain_list<<<1, 1>>>(head, zeros<int>(1));

  CUtensorMap* map = upload(std::vector{map_of(count_from(0))});
  retarget<<<1, 1>>>(map, count_from(1000));
  load_tile<<<1, 1>>>(map, zeros<float>(64));

  std::vector<__half> halves(24 * 64);
  for (int i = 0; i < 24 * 64; ++i) halves[i] = __float2half(i % 100);
  convert<<<8, dim3(8, 24)>>>(upload(halves), zeros<__nv_bfloat16>(24 * 64), 64);
  return cudaDeviceSynchronize();
}
