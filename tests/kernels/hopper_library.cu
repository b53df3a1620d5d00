// Tests the PTX of libcu++ and cooperative groups on Hopper: barriers, async copies and clusters.
#include <cooperative_groups.h>

#include <cuda/barrier>

namespace cg = cooperative_groups;

extern "C" __global__ void __cluster_dims__(3) exchange(const unsigned* in, unsigned* out) {
  __shared__ alignas(16) unsigned whole[64];
  __shared__ unsigned single[64];
  __shared__ unsigned total;
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  const cg::cluster_group cluster = cg::this_cluster();
  const unsigned t = threadIdx.x;
  unsigned* result = out + 8 * (blockIdx.x * 64 + t);
  if (t == 0) {
    init(&barrier, 64);
    total = 0;
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  cluster.sync();

  // One bulk copy and one cp.async for each thread, all of which complete on the same barrier.
  cuda::memcpy_async(cg::this_thread_block(), whole, in + blockIdx.x * 64,
                     cuda::aligned_size_t<16>(256), barrier);
  cuda::memcpy_async(&single[t], in + 191 - t, cuda::aligned_size_t<4>(4), barrier);
  barrier.arrive_and_wait();
  result[0] = whole[63 - t];
  result[1] = single[t ^ 33];
  atomicAdd(cluster.map_shared_rank(&total, t % 3), whole[t]);
  cluster.sync();
  result[2] = total;
  result[3] = *cluster.map_shared_rank(&whole[t / 2], (cluster.block_rank() + 1) % 3);
  cluster.sync();

  // One warp hands a value to the other, through a named barrier.
  if (t < 32) {
    single[t] = result[3] * 3;
    asm volatile("bar.arrive 5, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 5, 64;" ::: "memory");
    result[4] = single[t - 32];
  }
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
}
