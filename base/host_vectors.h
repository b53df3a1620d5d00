// Which vector instructions the host has. Code that is compiled for several sets picks by this.
#pragma once

#include <array>

#include "base/base.h"

namespace tcsim {

enum class HostVectors : u8 { baseline, sse4, avx2, avx512 };

inline HostVectors best_host_vectors() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2")) return HostVectors::baseline;
  // Every processor that has these three has F16C and PCLMULQDQ too.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2"))
    return HostVectors::sse4;
  return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512dq")
             ? HostVectors::avx512
             : HostVectors::avx2;
#else
  return HostVectors::baseline;
#endif
}

/// The set in use. Only tests and benchmarks change it, through with_host_vectors().
inline HostVectors host_vectors = best_host_vectors();

/// Calls `work` with the given set in use. The host must have it, and no other thread may be at
/// work.
template <class Work>
void with_host_vectors(HostVectors set, Work work) {
  host_vectors = set;
  work();
  host_vectors = best_host_vectors();
}

/// Calls `work` once with each set that the host has.
template <class Work>
void for_each_host_vectors(Work work) {
  for (int set = 0; set <= static_cast<int>(best_host_vectors()); ++set)
    with_host_vectors(static_cast<HostVectors>(set), work);
}

/// The best of a function's versions, which are in the order of HostVectors. All but the first may
/// be null.
template <class Function>
Function* version_for_host(const std::array<Function*, 4>& versions) {
  auto set = static_cast<std::size_t>(host_vectors);
  while (versions[set] == nullptr) --set;
  return versions[set];
}

}  // namespace tcsim
