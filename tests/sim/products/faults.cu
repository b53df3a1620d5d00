// Small GEMMs with the layout faults that their authors make. Each is right if `fault` is 0.
// A is [M, K] and B is [N, K] unless a kernel says otherwise, both f16; D is [M, N] in f32.
#include <cstdint>

__device__ unsigned shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

#define MMA(d, a, b)                                                                     \
  asm volatile(                                                                          \
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, " \
      "{%8,%9}, {%0,%1,%2,%3};"                                                          \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                   \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// 16 x 8 x 16, by one warp. The tiles are copied as they are.
extern "C" __global__ void fragments(const uint16_t* a, const uint16_t* b, float* d, int fault) {
  __shared__ alignas(16) uint16_t a_tile[16][16];
  __shared__ alignas(16) uint16_t b_tile[8][16];
  const int lane = threadIdx.x;
  for (int i = lane; i < 256; i += 32) a_tile[i / 16][i % 16] = a[i];
  for (int i = lane; i < 128; i += 32) b_tile[i / 16][i % 16] = b[i];
  __syncwarp();

  const int row = fault == 1   ? lane / 2
                  : fault == 2 ? lane % 8 + lane / 16 * 8
                  : fault == 3 ? lane % 8
                               : lane % 16;
  const int chunk = fault == 1 ? lane % 2 : fault == 2 ? lane / 8 % 2 : lane / 16;
  unsigned x[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
               : "r"(shared(&a_tile[row][8 * chunk]))
               : "memory");
  unsigned y[2];
  for (int i = 0; i < 2; ++i) {
    const int k = fault == 4 ? lane % 4 * 4 + 2 * i : lane % 4 * 2 + 8 * i;
    y[i] = *reinterpret_cast<const unsigned*>(&b_tile[lane / 4][k]);
  }
  float sums[4] = {};
  MMA(sums, x, y);
  for (int i = 0; i < 4; ++i) {
    const int m = fault == 5   ? lane / 4 * 2 + i / 2
                  : fault == 6 ? lane / 4 + i / 2 * 4
                               : lane / 4 + i / 2 * 8;
    d[m * 8 + lane % 4 * 2 + i % 2] = sums[i];
  }
}

__device__ uint64_t descriptor(unsigned start, unsigned lbo, unsigned sbo) {
  return start >> 4 | uint64_t{lbo >> 4} << 16 | uint64_t{sbo >> 4} << 32 | uint64_t{1} << 62;
}

// Copies `rows` x 128 elements as two panels of `rows` x 64, with the 128-byte swizzle.
__device__ void copy_panels(unsigned tile, const uint16_t* from, int rows, bool swizzles) {
  for (int i = threadIdx.x; i < rows * 16; i += 128) {
    const int row = i / 16;
    const int chunk = i % 8 ^ (swizzles ? row % 8 : 0);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(tile + i % 16 / 8 * rows * 128 +
                                                                   row * 128 + chunk * 16),
                 "l"(from + 8 * i)
                 : "memory");
  }
}

// 64 x 128 x 128, by one warpgroup, 16 columns at a time. B is [K, N].
extern "C" __global__ void panels(const uint16_t* a, const uint16_t* b, float* d, int fault) {
  extern __shared__ __align__(1024) char memory[];
  const unsigned a_tile = shared(memory) + (fault == 4 ? 256 : 0);
  const unsigned b_tile = shared(memory) + 17408;
  copy_panels(a_tile, a, 64, fault != 3);
  copy_panels(b_tile, b, 128, true);
  asm volatile("cp.async.wait_all; fence.proxy.async;" ::: "memory");
  __syncthreads();
#pragma unroll 1
  for (int n = 0; n < 128; n += 16) {
    float s[8] = {};
#pragma unroll 1
    for (int k = 0; k < 128; k += 16) {
      const unsigned a_start = a_tile + (fault == 1 ? 2 * k : k / 64 * 8192 + k % 64 * 2);
      const unsigned b_start =
          b_tile + k * 128 + (fault == 2 ? 2 * n : n / 64 * 16384 + n % 64 * 2);
      asm volatile(
          "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 "
          "{%0,%1,%2,%3,%4,%5,%6,%7}, %8, %9, 1, 1, 1, 0, 1; wgmma.commit_group.sync.aligned; "
          "wgmma.wait_group.sync.aligned 0;"
          : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3]), "+f"(s[4]), "+f"(s[5]), "+f"(s[6]),
            "+f"(s[7])
          : "l"(descriptor(a_start, 16, 1024)), "l"(descriptor(b_start, 16384, 1024))
          : "memory");
    }
    const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
    for (int i = 0; i < 8; ++i)
      d[(row + i / 2 % 2 * 8) * 128 + n + i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2] = s[i];
  }
}
