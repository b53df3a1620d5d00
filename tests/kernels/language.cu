// Tests the PTX that compilers emit for ordinary C++: calls, recursion, function pointers, local
// arrays, module variables, structs and divergent loops. It includes no CUDA header, so that clang
// can compile it too.
#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#define __noinline__ __attribute__((noinline))
#endif

struct Mixed {
  signed char small;
  short medium;
  double wide;
  unsigned words[3];
};

__constant__ unsigned primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ unsigned long long table[4] = {0x0123456789abcdefULL, 1, ~0ULL, 42};
#ifdef __NVCC__
__device__ const unsigned long long* second_entry = &table[1];
#else  // clang 14 cannot compile that initialiser.
#define second_entry (&table[1])
#endif
__device__ const char text[] = "tensor cores";

__device__ __noinline__ unsigned fibonacci(unsigned n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ unsigned twice(unsigned x) { return 2 * x; }
__device__ __noinline__ unsigned square(unsigned x) { return x * x; }
__device__ __noinline__ unsigned mirror(unsigned x) { return x << 16 | x >> 16; }
__device__ unsigned (*functions[3])(unsigned) = {twice, square, mirror};

__device__ __noinline__ Mixed stir(Mixed in, unsigned x) {
  in.small = static_cast<signed char>(x);
  in.medium = static_cast<short>(x >> 8);
  in.wide /= x % 97 + 1;
  in.words[x % 3] ^= x;
  return in;
}

// `words` is a generic pointer: callers pass local, shared and global memory.
__device__ __noinline__ unsigned sum(const unsigned* words, unsigned count) {
  unsigned total = 0;
  for (unsigned i = 0; i < count; ++i) total = total * 31 + words[i];
  return total;
}

__device__ unsigned collatz_steps(unsigned long long x) {
  unsigned steps = 0;
  for (; x > 1; ++steps) x = x % 2 == 0 ? x / 2 : 3 * x + 1;
  return steps;
}

__device__ unsigned choose(unsigned x) {
  switch (x % 9) {
    case 0:
      return x / 7;
    case 1:
      return static_cast<int>(x) % -13;
    case 2:
      return primes[x / 9 % 8];
    case 3:
      return text[x / 9 % 12];
    case 4:
      return table[x / 9 % 4] >> x % 61;
    case 5:
      return second_entry[x / 9 % 3] / (x | 1);
    case 6:
      return static_cast<unsigned>(static_cast<float>(x) / 3.0F);
    default:
      return static_cast<unsigned __int128>(table[0]) * table[2] * x >> 70;
  }
}

extern "C" __global__ void language(const unsigned* in, unsigned* out) {
  __shared__ unsigned neighbours[80];
  const unsigned local_id = threadIdx.y * blockDim.x + threadIdx.x;
  const unsigned id = blockIdx.x * 80 + local_id;
  const unsigned x = in[id];
  unsigned* result = out + 8 * id;
  neighbours[local_id] = x;
  __syncthreads();

  unsigned sorted[12];
  for (unsigned i = 0; i < 12; ++i) {
    const unsigned next = neighbours[(local_id + 7 * i) % 80];
    unsigned at = i;
    for (; at > 0 && sorted[at - 1] > next; --at) sorted[at] = sorted[at - 1];
    sorted[at] = next;
  }
  const Mixed mixed = stir({1, 2, 1e9, {3, 4, 5}}, x);
  result[0] = fibonacci(x % 11);
  result[1] = functions[x % 3](x);
  result[2] = sum(sorted, 1 + x % 12);
  result[3] = sum(x % 2 == 0 ? neighbours : in, x % 50);
  result[4] = collatz_steps(x % 1000);
  result[5] = choose(x);
  result[6] = mixed.small * mixed.medium + sum(mixed.words, 3);
  result[7] = static_cast<unsigned>(mixed.wide);
}
