// The part of the CUDA driver's interface that tcsim calls, so that it builds with no toolkit.
#pragma once

#include <array>
#include <cstddef>

#include "base/base.h"

namespace tcsim::gpu::cuda {

using Result = int;
using Handle = void*;

constexpr Result kSuccess = 0;
constexpr Result kOutOfMemory = 2;
constexpr Result kUnsupportedPtxVersion = 222;
/// The errors of a faulting kernel. They are sticky: every later call returns them too.
constexpr std::array<Result, 9> kKernelFaults{700, 702, 710, 714, 715, 716, 717, 718, 719};
constexpr int kMultiprocessors = 16;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kJitErrorLog = 5;
constexpr int kJitErrorLogSize = 6;
constexpr int kJitOptimizationLevel = 7;
constexpr int kMaxDynamicShared = 8;
constexpr int kRequiredClusterWidth = 11;  ///< The ids of the cluster's height and depth come next.
constexpr int kNonPortableCluster = 14;
constexpr int kCooperative = 2;
constexpr int kClusterDimensions = 4;

struct LaunchAttribute {
  int id = 0;
  alignas(8) std::array<unsigned, 16> value{};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  Handle stream = nullptr;
  LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct KernelNode {
  Handle function = nullptr;
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
  Handle kernel = nullptr;
  Handle context = nullptr;
};

// NOLINTBEGIN(readability-identifier-naming): these are the driver's names.
using cuInit = Result(unsigned flags);
using cuGetErrorName = Result(Result error, const char** name);
using cuDriverGetVersion = Result(int* version);
using cuDeviceGet = Result(int* device, int ordinal);
using cuDeviceGetName = Result(char* name, int length, int device);
using cuDeviceGetAttribute = Result(int* value, int attribute, int device);
using cuDevicePrimaryCtxRetain = Result(Handle* context, int device);
using cuCtxSetCurrent = Result(Handle context);
using cuCtxSynchronize = Result();
using cuModuleLoadDataEx = Result(Handle* module, const void* image, unsigned count, int* options,
                                  void** values);
using cuModuleUnload = Result(Handle module);
using cuModuleGetFunction = Result(Handle* function, Handle module, const char* name);
using cuModuleGetGlobal_v2 = Result(u64* address, std::size_t* bytes, Handle module,
                                    const char* name);
using cuFuncSetAttribute = Result(Handle function, int attribute, int value);
using cuMemAlloc_v2 = Result(u64* address, std::size_t bytes);
using cuMemFree_v2 = Result(u64 address);
using cuMemcpyHtoD_v2 = Result(u64 to, const void* from, std::size_t bytes);
using cuMemcpyDtoH_v2 = Result(void* to, u64 from, std::size_t bytes);
using cuLaunchKernelEx = Result(const LaunchConfig* config, Handle function, void** parameters,
                                void** extra);
using cuTensorMapEncodeTiled = Result(void* map, int type, u32 rank, u64 address, const u64* dims,
                                      const u64* strides, const u32* box,
                                      const u32* element_strides, int interleave, int swizzle,
                                      int promotion, int fill);
using cuTensorMapEncodeIm2col = Result(void* map, int type, u32 rank, u64 address, const u64* dims,
                                       const u64* strides, const s32* lower, const s32* upper,
                                       u32 channels, u32 pixels, const u32* element_strides,
                                       int interleave, int swizzle, int promotion, int fill);
using cuTensorMapEncodeIm2colWide = Result(void* map, int type, u32 rank, u64 address,
                                           const u64* dims, const u64* strides, s32 lower,
                                           s32 upper, u32 channels, u32 pixels,
                                           const u32* element_strides, int interleave, int mode,
                                           int swizzle, int promotion, int fill);
using nvmlInit_v2 = Result();
using nvmlSystemGetDriverVersion = Result(char* version, unsigned length);
// NOLINTEND(readability-identifier-naming)

}  // namespace tcsim::gpu::cuda
