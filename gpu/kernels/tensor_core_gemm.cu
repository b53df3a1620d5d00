// D = A B as Blackwell does it: one thread loads by TMA, one multiplies with tcgen05, and D grows
// in TMEM. Each CTA loads 128 rows of A and 128 of B. Alone it computes 128 x 128 of D; a pair
// computes 256 x 256, where each CTA has its own 128 rows and reads the other's half of B too.
//
// A is [M, K] and B is [N, K]; D is [M, N] in f32. Their maps have the 128-byte swizzle and boxes
// of 128 bytes by 128 rows. Launch with a grid of (M / 128, N / (128 kCtas)), 128 threads and
// 156,672 bytes of shared memory.
//
// NVFP4's scales come in blocks of 128 rows by 4 scales, with that of row m and scale s at byte
// 16 (m mod 32) + 4 (m / 32) + s. Their maps are of uint32 [row blocks x K / 64, 128], with a box
// of [4, 128]. Each CTA needs all of B's scales, though it holds only half of B.
#include <cuda.h>

#include "barriers.cuh"

constexpr int kStages = 4;
constexpr int kSteps = 4;  // A stage is 128 bytes of K, and an MMA takes 32.

struct alignas(1024) Stage {
  char a[128][128];
  char b[128][128];
  char scales[3][kSteps][512];  // A's, and those of B's two halves.
};

struct Shared {
  Stage stages[kStages];
  Mbarrier full[kStages];  // Only the leader CTA's barriers are used.
  Mbarrier empty[kStages];
  Mbarrier done;
  unsigned tmem;
};

struct Maps {
  CUtensorMap a, b, scale_a, scale_b;
};

__device__ uint64_t descriptor(const void* tile, unsigned stride, uint64_t swizzle_mode) {
  return (shared_address(tile) & 0x3ffff) >> 4 | uint64_t{stride >> 4} << 32 | uint64_t{1} << 46 |
         swizzle_mode << 61;
}

template <int kCtas, bool kScaled>
struct Gemm {
  static constexpr int kN = 128 * kCtas;
  static constexpr int kColumns = kScaled ? 512 : kN;

  // Starts a TMA load whose bytes are counted at the leader CTA's barrier.
  static __device__ void load(void* to, const CUtensorMap& map, int x, int y,
                              const Mbarrier& full) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.cta_group::%5 "
        "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(to)),
        "l"(&map), "r"(x), "r"(y), "r"(full.address_in(0)), "n"(kCtas)
        : "memory");
  }

  // Arrives at `barrier` in every CTA once all earlier MMAs are done.
  static __device__ void commit(const Mbarrier& barrier) {
    asm volatile(
        "tcgen05.commit.cta_group::%1.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 "
        "[%0], %2;" ::"r"(barrier.address()),
        "n"(kCtas), "h"(uint16_t{(1 << kCtas) - 1})
        : "memory");
  }

  static __device__ void produce(Shared& shared, const Maps& maps, int tiles) {
    for (int tile = 0; tile < tiles; ++tile) {
      Stage& stage = shared.stages[tile % kStages];
      Mbarrier& full = shared.full[tile % kStages];
      shared.empty[tile % kStages].wait(tile / kStages - 1);
      if (cluster_rank() == 0)
        full.arrive_expecting(kCtas * (kScaled ? sizeof(Stage) : 2 * sizeof stage.a));
      const int k = tile * (kScaled ? 256 : 64);
      load(stage.a, maps.a, k, blockIdx.x * 128, full);
      load(stage.b, maps.b, k, blockIdx.y * kN + cluster_rank() * 128, full);
      if constexpr (kScaled) {
        load(stage.scales[0], maps.scale_a, 0, (blockIdx.x * tiles + tile) * kSteps, full);
        for (int half = 0; half < 2; ++half)
          load(stage.scales[1 + half], maps.scale_b, 0,
               ((2 * blockIdx.y + half) * tiles + tile) * kSteps, full);
      }
    }
  }

  static __device__ void multiply(const Stage& stage, int step, unsigned d, unsigned accumulate) {
    const uint64_t a = descriptor(&stage.a[0][32 * step], 1024, 2);
    const uint64_t b = descriptor(&stage.b[0][32 * step], 1024, 2);
    constexpr unsigned kShape = kN >> 3 << 17 | kN >> 4 << 24;
    if constexpr (kScaled) {
      // One instruction copies each CTA's own scales to its own TMEM, after D's columns.
      const unsigned scales = d + kN;
      for (int block = 0; block < 3; ++block) {
        asm volatile("tcgen05.cp.cta_group::2.32x128b.warpx4 [%0], %1;" ::"r"(scales + 4 * block),
                     "l"(descriptor(stage.scales[block][step], 128, 0))
                     : "memory");
      }
      constexpr unsigned kE2m1 = 1 << 7 | 1 << 10;
      asm volatile(
          "{ .reg .pred p;\n\tsetp.ne.b32 p, %6, "
          "0;\n\ttcgen05.mma.cta_group::2.kind::mxf4nvf4.block_scale.block16 [%0], %1, %2, %3, "
          "[%4], [%5], p; }" ::"r"(d),
          "l"(a), "l"(b), "r"(kShape | kE2m1), "r"(scales), "r"(scales + 4), "r"(accumulate)
          : "memory");
    } else {
      constexpr unsigned kF32Sums = 1 << 4;
      asm volatile(
          "{ .reg .pred p;\n\tsetp.ne.b32 p, %4, 0;\n\ttcgen05.mma.cta_group::%5.kind::f16 [%0], "
          "%1, %2, %3, p; }" ::"r"(d),
          "l"(a), "l"(b), "r"(kShape | kF32Sums), "r"(accumulate), "n"(kCtas)
          : "memory");
    }
  }

  static __device__ void consume(Shared& shared, unsigned tmem, int tiles) {
    for (int tile = 0; tile < tiles; ++tile) {
      shared.full[tile % kStages].wait(tile / kStages);
      asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
      for (int step = 0; step < kSteps; ++step)
        multiply(shared.stages[tile % kStages], step, tmem, tile + step);
      commit(shared.empty[tile % kStages]);
    }
    commit(shared.done);
  }

  // Thread t stores row t of D, which is in TMEM lane t.
  static __device__ void store(unsigned tmem, float* d, int n) {
    auto* row =
        reinterpret_cast<float4*>(d + (blockIdx.x * 128 + threadIdx.x) * n + blockIdx.y * kN);
#pragma unroll 1
    for (int col = 0; col < kN; col += 4) {
      float4 sums;
      asm volatile(
          "tcgen05.ld.sync.aligned.32x32b.x4.b32 {%0, %1, %2, %3}, "
          "[%4];\n\ttcgen05.wait::ld.sync.aligned;"
          : "=f"(sums.x), "=f"(sums.y), "=f"(sums.z), "=f"(sums.w)
          : "r"(tmem + (threadIdx.x / 32 * 32 << 16) + col)
          : "memory");
      row[col / 4] = sums;
    }
  }

  static __device__ void synchronise() {
    asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
    cluster_sync();
    asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
  }

  static __device__ void run(const Maps& maps, float* d, int n, int k) {
    extern __shared__ Shared memory[];
    Shared& shared = *memory;
    const bool first_warp = threadIdx.x < 32;
    if (first_warp) {
      asm volatile("tcgen05.alloc.cta_group::%2.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(
                       shared_address(&shared.tmem)),
                   "n"(kColumns), "n"(kCtas)
                   : "memory");
    }
    if (threadIdx.x == 32) {
      for (Mbarrier* barrier = shared.full; barrier <= &shared.done; ++barrier) barrier->init(1);
    }
    synchronise();

    const unsigned tmem = shared.tmem;
    const int tiles = k / (kScaled ? 256 : 64);
    if (threadIdx.x == 0) produce(shared, maps, tiles);
    if (threadIdx.x == 32 && cluster_rank() == 0) consume(shared, tmem, tiles);
    __syncwarp();
    shared.done.wait(0);
    asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
    store(tmem, d, n);

    synchronise();
    if (first_warp)
      asm volatile("tcgen05.dealloc.cta_group::%2.sync.aligned.b32 %0, %1;" ::"r"(tmem),
                   "n"(kColumns), "n"(kCtas)
                   : "memory");
  }
};

extern "C" __global__ void single(const __grid_constant__ Maps maps, float* d, int n, int k) {
  Gemm<1, false>::run(maps, d, n, k);
}

extern "C" __global__ void __cluster_dims__(2)
    pair(const __grid_constant__ Maps maps, float* d, int n, int k) {
  Gemm<2, false>::run(maps, d, n, k);
}

extern "C" __global__ void __cluster_dims__(2)
    pair_nvfp4(const __grid_constant__ Maps maps, float* d, int n, int k) {
  Gemm<2, true>::run(maps, d, n, k);
}
