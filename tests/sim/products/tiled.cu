// Tiled GEMMs by one warp in each CTA. A is [M, K] in f16, B is [N, K], and D is [M, 16] in f32.
#include <cuda_fp16.h>

#include <cstdint>

constexpr int kRows = 32;
constexpr int kDepth = 64;

__device__ int swizzled(int row, int k) { return row * kDepth + (k ^ row % 8 * 8); }

__device__ void load_x4(unsigned (&to)[4], const __half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
}

enum Fault {
  kNone,
  kHalfOfTheRows,
  kHalfOfEachTile,
  kLastTileLeftOut,
  kStaleEndOfK,
  kEdgeTileUnswizzled,
  kRegisterOfATwice,
  kRegisterOfBTwice,
  kRegisterOfCTwice,
  kUnpackedTileUnswizzled,
  kLowNibblesTwice,
  kOneNibbleTwice,
  kClearedInEachTile,
  kAccumulatorTwice,
  kNotClearedBetweenTiles,
  kOuterCtasIdle,  // This is no fault.
};

/// Adds the product of two tiles to the sums.
__device__ void multiply(float (&sums)[2][2][4], const __half* a, const __half* b, int fault) {
  const int lane = threadIdx.x;
  for (int k = 0; k < (fault == kHalfOfEachTile ? kDepth / 2 : kDepth); k += 16) {
    unsigned x[4];
    unsigned y[4];
    load_x4(y, b + swizzled(lane / 16 * 8 + lane % 8, k + lane / 8 % 2 * 8));
    for (int m = 0; m < 2; ++m) {
      if (m == 1 && fault == kHalfOfTheRows) break;
      load_x4(x, a + swizzled(16 * m + lane % 16, k + lane / 16 * 8));
      for (int n = 0; n < 2; ++n) {
        float(&d)[4] = sums[m][fault == kAccumulatorTwice ? 0 : n];
        asm volatile(
            "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
            "{%8,%9}, {%10,%11,%12,%13};"
            : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
            : "r"(x[0]), "r"(fault == kRegisterOfATwice ? x[2] : x[1]), "r"(x[2]), "r"(x[3]),
              "r"(y[2 * n]), "r"(fault == kRegisterOfBTwice ? y[2 * n] : y[2 * n + 1]), "f"(d[0]),
              "f"(fault == kRegisterOfCTwice ? d[0] : d[1]), "f"(d[2]), "f"(d[3]));
      }
    }
  }
}

/// `weight(n, k)` reads an element of B.
template <class Weight>
__device__ void gemm_tile(float (&sums)[2][2][4], int first_row, const __half* a, Weight weight,
                          float* d, int rows, int depth, int fault) {
  __shared__ alignas(128) __half a_tile[kRows * kDepth];
  __shared__ alignas(128) __half b_tile[16 * kDepth];
  const bool is_edge = first_row + kRows > rows;
  for (int first_k = 0; first_k < depth; first_k += kDepth) {
    if (fault == kClearedInEachTile || (first_k == 0 && fault != kNotClearedBetweenTiles))
      memset(sums, 0, sizeof sums);
    for (int i = threadIdx.x; i < kRows * kDepth; i += 32) {
      const int row = i / kDepth;
      const int k = first_k + i % kDepth;
      if (k >= depth && fault == kStaleEndOfK) continue;
      const int place = swizzled(row, i % kDepth);
      a_tile[is_edge && fault == kEdgeTileUnswizzled ? i : place] =
          k < depth && first_row + row < rows ? a[(first_row + row) * depth + k] : __half();
      if (row < 16)
        b_tile[fault == kUnpackedTileUnswizzled ? i : place] =
            k < depth ? weight(row, k) : __half();
    }
    __syncwarp();
    if (fault != kLastTileLeftOut || first_k + kDepth < depth)
      multiply(sums, a_tile, b_tile, fault);
    __syncwarp();
  }
  for (int i = 0; i < 16; ++i) {
    const int row = first_row + i / 8 * 16 + threadIdx.x / 4 + i / 2 % 2 * 8;
    if (row < rows)
      d[row * 16 + i / 4 % 2 * 8 + threadIdx.x % 4 * 2 + i % 2] = sums[i / 8][i / 4 % 2][i % 4];
  }
}

template <class Weight>
__device__ void gemm(const __half* a, Weight weight, float* d, int rows, int depth, int fault) {
  float sums[2][2][4] = {};
  const int first = fault == kOuterCtasIdle ? blockIdx.x - 1 : blockIdx.x;
  for (int tile = first; tile >= 0 && tile * kRows < rows; tile += gridDim.x)
    gemm_tile(sums, tile * kRows, a, weight, d, rows, depth, fault);
}

extern "C" __global__ void plain(const __half* a, const __half* b, float* d, int rows, int depth,
                                 int fault) {
  gemm(
      a, [=](int n, int k) { return b[n * depth + k]; }, d, rows, depth, fault);
}

/// B is [N/8, K/16, 8, 16].
extern "C" __global__ void shuffled(const __half* a, const __half* b, float* d, int rows, int depth,
                                    int fault) {
  gemm(
      a, [=](int n, int k) { return b[n / 8 * 8 * depth + k / 16 * 128 + n % 8 * 16 + k % 16]; }, d,
      rows, depth, fault);
}

/// B has eight 4-bit values of k in each word, and a scale for each 16. Format 0 has the words of a
/// row side by side, and format 1 those of a column. Format 2 is 0 with the even k first in a word.
extern "C" __global__ void quantised(const __half* a, const unsigned* b, float* d, int rows,
                                     int depth, int fault, const float* scales, int format) {
  const auto weight = [=](int n, int k) {
    const unsigned word = b[format == 1 ? k / 8 * 16 + n : n * depth / 8 + k / 8];
    int field = format == 2 ? k % 8 / 2 + k % 2 * 4 : k % 8;
    if (fault == kLowNibblesTwice || (fault == kOneNibbleTwice && field == 5)) field &= 6;
    return __half(
        __fmul_rn(scales[(n * depth + k) / 16], static_cast<int>(word >> 4 * field & 15) - 8));
  };
  gemm(a, weight, d, rows, depth, fault);
}
