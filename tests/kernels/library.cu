// Tests the PTX of CUDA's headers: wmma, half arithmetic, cooperative groups, atomics and locks.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include <cassert>
#include <cstdio>

namespace cg = cooperative_groups;
namespace wmma = nvcuda::wmma;

extern "C" __global__ void wmma_gemm(const half* a, const half* b, float* d, int n, int k) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> x;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> y;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0);
  for (int step = 0; step < k; step += 16) {
    wmma::load_matrix_sync(x, a + blockIdx.y * 16 * k + step, k);
    wmma::load_matrix_sync(y, b + blockIdx.x * 16 * k + step, k);
    wmma::mma_sync(sum, x, y, sum);
  }
  wmma::store_matrix_sync(d + blockIdx.y * 16 * n + blockIdx.x * 16, sum, n, wmma::mem_row_major);
}

extern "C" __global__ void intrinsics(const unsigned* in, unsigned* out) {
  const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned x = in[id];
  const unsigned y = __shfl_xor_sync(~0U, x, 5);
  const auto halves = [](unsigned bits) {
    return __halves2half2(__ushort_as_half(bits), __ushort_as_half(bits >> 16));
  };
  const auto bits_of = [](auto value) { return reinterpret_cast<const unsigned&>(value); };
  unsigned* result = out + 8 * id;
  result[0] = bits_of(__hfma2(halves(x), halves(y), __hmax2(halves(x), halves(y))));
  result[1] = bits_of(__floats2bfloat162_rn(__uint_as_float(x), sqrtf(__uint_as_float(y))));
  result[2] =
      __byte_perm(x, y, x) + __dp4a(x, y, 7U) + __popc(x) + __funnelshift_l(x, y, y) + __ffs(y);
  result[3] = __double2loint(fma(__hiloint2double(x, y), 3.0, 1.0 / y));
  result[4] = cg::reduce(cg::tiled_partition<8>(cg::this_thread_block()), x, cg::plus<unsigned>());
  const unsigned odd = __ballot_sync(~0U, x % 2);
  if (x % 2 != 0) result[5] = __match_any_sync(odd, x % 5);
  result[6] = __syncthreads_count(x < y);
  result[7] = bits_of(fmaf(__uint_as_float(x), 0.3F, rintf(__uint_as_float(y))));
}

// Every thread takes one lock, and then the blocks take turns.
extern "C" __global__ void locks(const unsigned* in, unsigned* out) {
  volatile unsigned* shared_state = out;
  const unsigned x = in[blockIdx.x * blockDim.x + threadIdx.x];
  while (atomicCAS(&out[0], 0, 1) != 0) {
  }
  __threadfence();
  shared_state[1] = shared_state[1] + x;
  __threadfence();
  atomicExch(&out[0], 0);
  atomicMax(&out[2], x);
  atomicAdd(&out[8 + x % 16], 1);
  if (threadIdx.x != 0) return;
  while (shared_state[3] != gridDim.x - 1 - blockIdx.x) {
  }
  shared_state[4] = shared_state[4] * 31 + x;
  __threadfence();
  atomicAdd(&out[3], 1);
}

extern "C" __global__ void talk(int limit) {
  printf("%d %5.2f %s %#llx %c %e%%\n", -static_cast<int>(threadIdx.x), threadIdx.x / 4.0F, "text",
         1ULL << 40, 'a' + threadIdx.x, 1e-3);
  assert(threadIdx.x < limit);
}
