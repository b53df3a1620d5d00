// Compiles a loop over lanes for AVX2 as well as for baseline x86-64, and picks one at run time:
//
//   return vectorized([&, lanes]() TCSIM_INLINED { ... });
//
// Capture scalars by value, so that the compiler knows that the loop's stores do not change them.
// GCC's target_clones does the same job, but GCC 12 assumes that such a function cannot throw, and
// terminates the program when one does, as on std::bad_alloc.
#pragma once

#include "base/host_vectors.h"

/// Makes the compiler generate a lambda's code inside each caller, with the caller's instructions.
#define TCSIM_INLINED __attribute__((always_inline))

namespace tcsim::sim {

#if defined(__x86_64__) && defined(NDEBUG)
/// A copy of the closure would read with vector loads what scalar stores have just written, and
/// stall. With __restrict, the captures can stay in registers all the same.
template <class Body>
[[gnu::target("avx2")]] auto run_on_avx2(Body& __restrict body) {
  return body();
}

template <class Body>
[[gnu::noinline]] auto run_on_baseline(Body& body) {
  return body();
}

template <class Body>
[[gnu::always_inline]] inline auto vectorized(Body body) {
  return host_vectors >= HostVectors::avx2 ? run_on_avx2(body) : run_on_baseline(body);
}
#else
template <class Body>
auto vectorized(Body body) {
  return body();
}
#endif

}  // namespace tcsim::sim
