// D = A B on Volta's m8n8k4. A is [M, K] and B is [N, K], both f16; D is [M, N] in f32.
//
// The instruction is four independent 8 x 8 x 4 products, one for each quadpair: lanes 4q..4q+3 and
// 4q+16..4q+19. Quadpairs exchange no data, so those that share rows of A or columns of B each load
// their own copy. One warp computes a tile of kDown x kAcross products.
#include <cuda_fp16.h>

template <int kDown, int kAcross>
__device__ void gemm(const half* a, const half* b, float* d, int n, int k) {
  static_assert(kDown * kAcross == 4);
  const int lane = threadIdx.x;
  const int quadpair = lane / 4 % 4;
  const int upper = lane / 16 * 4;
  const int first_row = (blockIdx.y * kDown + quadpair / kAcross) * 8;
  const int first_col = (blockIdx.x * kAcross + quadpair % kAcross) * 8;

  // A lane holds four steps of K from one row of A, and from one column of B.
  const auto* a_row = reinterpret_cast<const uint2*>(a + (first_row + upper + lane % 4) * k);
  const auto* b_col = reinterpret_cast<const uint2*>(b + (first_col + upper + lane % 4) * k);
  float sum[8] = {};
  for (int step = 0; step < k / 4; ++step) {
    const uint2 x = a_row[step];
    const uint2 y = b_col[step];
    asm("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, "
        "{%8, %9}, {%10, %11}, {%0, %1, %2, %3, %4, %5, %6, %7};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]), "+f"(sum[4]), "+f"(sum[5]),
          "+f"(sum[6]), "+f"(sum[7])
        : "r"(x.x), "r"(x.y), "r"(y.x), "r"(y.y));
  }

  for (int i = 0; i < 8; ++i) {
    const int row = upper + (i & 2) + (lane & 1);
    const int col = (i & 4) + (lane & 2) + (i & 1);
    d[(first_row + row) * n + first_col + col] = sum[i];
  }
}

// Launch each with blocks of 32 threads, and a grid of (N / (8 kAcross), M / (8 kDown)).
extern "C" __global__ void quadpairs_2x2(const half* a, const half* b, float* d, int n, int k) {
  gemm<2, 2>(a, b, d, n, k);
}

extern "C" __global__ void quadpairs_4x1(const half* a, const half* b, float* d, int n, int k) {
  gemm<4, 1>(a, b, d, n, k);
}

extern "C" __global__ void quadpairs_1x4(const half* a, const half* b, float* d, int n, int k) {
  gemm<1, 4>(a, b, d, n, k);
}
