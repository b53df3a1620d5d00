// Kernels in the C that OpenCL and CUDA have in common. references.cu defines OpenCL's names for
// CUDA. Each runs as 512 groups of 512 threads, reads 512 x 512 floats, and writes as many.

__kernel void gemm(__global const float* x, __global float* d) {
  const int row = get_group_id(0), column = get_local_id(0);
  float sum = 0;
#pragma unroll  // PoCL's code is then four times as fast.
  for (int k = 0; k < 512; ++k) sum += x[row * 512 + k] * x[k * 512 + column];
  d[row * 512 + column] = sum;
}

/// Rounds of MurmurHash3's finaliser.
__kernel void hash(__global const float* x, __global float* d) {
  const int i = get_group_id(0) * 512 + get_local_id(0);
  unsigned h = i + (int)x[i];
  for (int round = 0; round < 512; ++round) {
    h = (h ^ h >> 16) * 0x85ebca6b;
    h = (h ^ h >> 13) * 0xc2b2ae35 + round;
  }
  d[i] = h;
}

__kernel void softmax(__global const float* x, __global float* d) {
  const int first = get_group_id(0) * 512, i = first + get_local_id(0);
  float sum = 0;
  for (int k = 0; k < 512; ++k) sum += exp(x[first + k]);
  d[i] = exp(x[i]) / sum;
}
