// The source of the seeds in this folder, which nvcc 13 built with -arch=sm_90a -lineinfo:
//   kernel.cubin   -cubin
//   plain.fatbin   -fatbin --compress-mode=none
//   lz4.fatbin     -fatbin --compress-mode=speed -Xfatbin=-compress-all
//   zstd.fatbin    -fatbin --compress-mode=size -Xfatbin=-compress-all
__device__ int step = 3;
extern "C" __global__ void add_step(int* data) { data[threadIdx.x] += step; }
