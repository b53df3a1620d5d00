// D = A B as Ampere does it: cp.async fills a ring of swizzled tiles, while ldmatrix and mma.sync
// empty it. A is [M, K] and B is [N, K], both f16; D is [M, N] in f32.
//
// Launch with a grid of (N / 128, M / 128), 256 threads and 98,304 bytes of shared memory. K is a
// multiple of 64.
#include <cuda_fp16.h>

constexpr int kTile = 128;
constexpr int kDepth = 64;  // A row of a tile is 128 bytes: eight chunks of 16.
constexpr int kStages = 3;
constexpr int kThreads = 256;
constexpr int kTileBytes = kTile * kDepth * sizeof(half);

// The same chunk of eight consecutive rows lands in eight different groups of banks.
__device__ unsigned swizzled(unsigned tile, int row, int chunk) {
  return tile + row * 128 + (chunk ^ row % 8) * 16;
}

__device__ void start_copy(unsigned tile, const half* from, int k) {
  for (int pass = 0; pass < kTile * 8 / kThreads; ++pass) {
    const int row = (pass * kThreads + threadIdx.x) / 8;
    const int chunk = threadIdx.x % 8;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(swizzled(tile, row, chunk)),
                 "l"(from + row * k + chunk * 8)
                 : "memory");
  }
}

// Loads 16 rows by 16 elements of K, as four 8 x 8 matrices: down first, then along K.
__device__ void load_fragment(unsigned (&to)[4], unsigned tile, int first_row, int step) {
  const int lane = threadIdx.x % 32;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(swizzled(tile, first_row + lane % 16, 2 * step + lane / 16))
               : "memory");
}

__device__ void multiply(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

extern "C" __global__ void __launch_bounds__(kThreads)
    pipelined(const half* a, const half* b, float* d, int n, int k) {
  extern __shared__ __align__(128) char ring[];
  const auto a_tile = [](int tile) -> unsigned {
    return __cvta_generic_to_shared(ring) + tile % kStages * 2 * kTileBytes;
  };
  const auto b_tile = [&](int tile) { return a_tile(tile) + kTileBytes; };
  // Past the last tile this commits an empty group, so that wait_group's count stays the same.
  const auto fetch = [&](int tile) {
    if (tile < k / kDepth) {
      start_copy(a_tile(tile), a + blockIdx.y * kTile * k + tile * kDepth, k);
      start_copy(b_tile(tile), b + blockIdx.x * kTile * k + tile * kDepth, k);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };

  // Eight warps, two by four, each with 64 x 32 of the tile.
  const int warp_row = threadIdx.x / 128 * 64;
  const int warp_col = threadIdx.x / 32 % 4 * 32;
  float sums[4][4][4] = {};
  for (int tile = 0; tile < kStages - 1; ++tile) fetch(tile);
  for (int tile = 0; tile < k / kDepth; ++tile) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();  // This tile has fully arrived, and every warp is done with the previous one.
    fetch(tile + kStages - 1);
#pragma unroll
    for (int step = 0; step < kDepth / 16; ++step) {
      unsigned x[4][4];
      unsigned y[2][4];
      for (int i = 0; i < 4; ++i) load_fragment(x[i], a_tile(tile), warp_row + 16 * i, step);
      for (int j = 0; j < 2; ++j) load_fragment(y[j], b_tile(tile), warp_col + 16 * j, step);
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j)
          multiply(sums[i][j], x[i], y[j / 2][j % 2], y[j / 2][j % 2 + 2]);
      }
    }
  }

  const int lane = threadIdx.x % 32;
  float* corner = d + (blockIdx.y * kTile + warp_row + lane / 4) * n + blockIdx.x * kTile +
                  warp_col + lane % 4 * 2;
  for (int i = 0; i < 8; ++i) {
    for (int j = 0; j < 4; ++j) {
      const float* pair = &sums[i / 2][j][i % 2 * 2];
      *reinterpret_cast<float2*>(corner + 8 * i * n + 8 * j) = {pair[0], pair[1]};
    }
  }
}
