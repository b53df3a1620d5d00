// For programs that print what CUDA answers. traces/ has what the real libraries printed.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>

#define CALL(call) std::printf("%s -> %d\n", #call, static_cast<int>(call))
#define SHOW(value) std::printf("%s = %lld\n", #value, static_cast<long long>(value))

inline int value_at(const void* from) {
  int value = -1;
  cudaMemcpy(&value, from, sizeof value, cudaMemcpyDefault);
  return value;
}
