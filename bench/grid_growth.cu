// ./grid_growth CASE N: one launch of N CTAs that communicate, whose checks must cost no more than
// N.
#include <cstdlib>
#include <cuda/atomic>
#include <string>

using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

__device__ void await(int& flag) {
  while (Flag(flag).load(cuda::memory_order_acquire) == 0) {
  }
}

/// Every thread stores the same value in a scattered word, as in a breadth-first search.
__global__ void frontier(int* seen) {
  seen[((blockIdx.x * blockDim.x + threadIdx.x) * 2654435761U >> 8) % 4096] = 1;
}

/// A chained scan: each CTA takes a ticket, and adds to its predecessor's prefix.
__global__ void look_back(int* ticket, int* flags, int* prefixes) {
  const int tile = atomicAdd(ticket, 1);
  if (tile != 0) await(flags[tile - 1]);
  prefixes[tile] = (tile != 0 ? prefixes[tile - 1] : 0) + 1;
  Flag(flags[tile]).store(1, cuda::memory_order_release);
}

/// The last CTA acquires a flag from each of the others.
__global__ void gather(int* total, int* flags, int* parts) {
  parts[blockIdx.x] = 1;
  Flag(flags[blockIdx.x]).store(1, cuda::memory_order_release);
  if (blockIdx.x + 1 != gridDim.x) return;
  for (int i = 0; i < gridDim.x; ++i) await(flags[i]);
  for (int i = 0; i < gridDim.x; ++i) *total += parts[i];
}

/// Each thread adds to a few scattered counts, under a lock for each, as in a hash table.
__global__ void locks(int* locks, int* counts) {
  unsigned key = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < 8; ++i) {
    key = key * 2654435761U + 1;
    const unsigned bucket = (key >> 8) % (gridDim.x * 64);
    while (Flag(locks[bucket]).exchange(1, cuda::memory_order_acquire) != 0) {
    }
    ++counts[bucket];
    Flag(locks[bucket]).store(0, cuda::memory_order_release);
  }
}

int* zeros(long count) {
  int* data;
  cudaMalloc(&data, count * sizeof(int));
  cudaMemset(data, 0, count * sizeof(int));
  return data;
}

int main(int /*argc*/, char** argv) {
  const std::string name = argv[1];
  const long n = std::atol(argv[2]);
  if (name == "frontier") frontier<<<n, 256>>>(zeros(4096));
  if (name == "look_back") look_back<<<n, 1>>>(zeros(1), zeros(n), zeros(n));
  if (name == "gather") gather<<<n, 1>>>(zeros(1), zeros(n), zeros(n));
  if (name == "locks") locks<<<n, 128>>>(zeros(64 * n), zeros(64 * n));
  return cudaDeviceSynchronize();
}
