// D = A B as Hopper does it. One warpgroup feeds a ring of stages by TMA, and two multiply with
// wgmma. The two CTAs of a cluster share their tile of B: each loads half, and multicasts it.
//
// A is [M, K] and B is [N, K], in f16 or e4m3; D is [M, N] in f32. The maps have the 128-byte
// swizzle, and boxes of 128 bytes by 128 rows of A or 64 of B. Launch with a grid of
// (M / 128, N / 128), 384 threads and 131,136 bytes of shared memory.
#include <cuda.h>

#include "barriers.cuh"

constexpr int kTile = 128;
constexpr int kRowBytes = 128;
constexpr int kStages = 4;

struct Stage {
  char a[kTile][kRowBytes];
  char b[kTile][kRowBytes];
};

struct alignas(1024) Ring {
  Stage stages[kStages];
};

struct Barriers {
  Mbarrier full[kStages];   // Expects one arrival, and the stage's bytes.
  Mbarrier empty[kStages];  // Expects one arrival from each consumer warp of both CTAs.
};

// The descriptor of a K-major tile with the 128-byte swizzle, where eight rows take 1024 bytes.
__device__ uint64_t descriptor(const void* tile) {
  return (shared_address(tile) & 0x3ffff) >> 4 | uint64_t{1024 >> 4} << 32 | uint64_t{1} << 62;
}

#define EIGHT(d, i)                                                                           \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), \
      "+f"(d[i + 6]), "+f"(d[i + 7])
#define WGMMA(shape_and_types, transposes)                                                         \
  asm volatile("wgmma.mma_async.sync.aligned." shape_and_types                                     \
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, "     \
               "%17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, %32, " \
               "%33, 1, 1, 1" transposes ";"                                                       \
               : EIGHT(d, 0), EIGHT(d, 8), EIGHT(d, 16), EIGHT(d, 24)                              \
               : "l"(a), "l"(b)                                                                    \
               : "memory")

// One 64 x 64 wgmma over 32 bytes of K.
template <int kElementBytes>
__device__ void multiply(float (&d)[32], uint64_t a, uint64_t b) {
  if constexpr (kElementBytes == 2) {
    WGMMA("m64n64k16.f32.f16.f16", ", 0, 0");
  } else {
    WGMMA("m64n64k32.f32.e4m3.e4m3", "");
  }
}

__device__ void produce(Ring& ring, Barriers& barriers, const CUtensorMap& a, const CUtensorMap& b,
                        int tiles, int depth) {
  const int half = cluster_rank() * kTile / 2;
  for (int tile = 0; tile < tiles; ++tile) {
    Stage& stage = ring.stages[tile % kStages];
    Mbarrier& full = barriers.full[tile % kStages];
    barriers.empty[tile % kStages].wait(tile / kStages - 1);
    full.arrive_expecting(sizeof(Stage));
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, "
        "{%2, %3}], [%4];" ::"r"(shared_address(stage.a)),
        "l"(&a), "r"(tile * depth), "r"(blockIdx.x * kTile), "r"(full.address())
        : "memory");
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::"
        "cluster [%0], [%1, {%2, %3}], [%4], 3;" ::"r"(shared_address(stage.b[half])),
        "l"(&b), "r"(tile * depth), "r"(blockIdx.y * kTile + half), "r"(full.address())
        : "memory");
  }
}

template <int kElementBytes>
__device__ void consume(Ring& ring, Barriers& barriers, int tiles, float* d, int n) {
  const int warp = threadIdx.x / 32 - 4;
  const int lane = threadIdx.x % 32;
  float sums[2][32] = {};
  for (int tile = 0; tile < tiles; ++tile) {
    const Stage& stage = ring.stages[tile % kStages];
    barriers.full[tile % kStages].wait(tile / kStages);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    for (int byte = 0; byte < kRowBytes; byte += 32) {
      for (int half = 0; half < 2; ++half) {
        multiply<kElementBytes>(sums[half], descriptor(&stage.a[warp / 4 * 64][byte]),
                                descriptor(&stage.b[half * 64][byte]));
      }
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    // This tile's group stays in flight. The previous tile's is done, so its stage can be released.
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
    if (tile > 0 && lane < 2) barriers.empty[(tile - 1) % kStages].arrive_in(lane);
    __syncwarp();
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");

  float* corner =
      d + (blockIdx.x * kTile + warp * 16 + lane / 4) * n + blockIdx.y * kTile + lane % 4 * 2;
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    asm volatile("" : "+f"(sums[i / 32][i % 32])::"memory");  // Keeps the read after the wait.
    corner[i / 2 % 2 * 8 * n + i / 4 * 8 + i % 2] = sums[i / 32][i % 32];
  }
}

template <int kElementBytes>
__device__ void gemm(const CUtensorMap& a, const CUtensorMap& b, float* d, int n, int k) {
  extern __shared__ Ring ring[];
  Barriers& barriers = *reinterpret_cast<Barriers*>(ring + 1);
  if (threadIdx.x < kStages) {
    barriers.full[threadIdx.x].init(1);
    barriers.empty[threadIdx.x].init(16);
  }
  cluster_sync();

  constexpr int kDepth = kRowBytes / kElementBytes;
  const int tiles = (k + kDepth - 1) / kDepth;
  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 0) produce(*ring, barriers, a, b, tiles, kDepth);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    consume<kElementBytes>(*ring, barriers, tiles, d, n);
  }
  cluster_sync();  // The other CTA may still arrive at this one's barriers.
}

#define KERNEL extern "C" __global__ void __cluster_dims__(2) __launch_bounds__(384, 1)

KERNEL specialised_fp16(const __grid_constant__ CUtensorMap a,
                        const __grid_constant__ CUtensorMap b, float* d, int n, int k) {
  gemm<2>(a, b, d, n, k);
}

KERNEL specialised_fp8(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                       float* d, int n, int k) {
  gemm<1>(a, b, d, n, k);
}
