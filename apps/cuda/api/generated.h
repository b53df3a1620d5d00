// The bodies of the entry points that entry_points.cmake writes.
#pragma once

#include "apps/cuda/thread_state.h"

namespace tcsim::cuda {

/// While this exists, stream 0 means the calling thread's own default stream.
struct PerThreadCall {
  PerThreadCall() { this_thread.has_own_default_stream = true; }
  PerThreadCall(const PerThreadCall&) = delete;
  PerThreadCall& operator=(const PerThreadCall&) = delete;
  ~PerThreadCall() { this_thread.has_own_default_stream = false; }
};

using Word = std::uint64_t;

}  // namespace tcsim::cuda

/// Gives up, because the program has called an entry point that tcsim does not implement.
extern "C" int tcsim_lacks(const char* name);
/// Initialises CUDA, and gives the thread the primary context if it has none.
extern "C" void tcsim_enter_runtime();
/// Makes a failure the last error of the thread.
extern "C" int tcsim_keep(int status);

#define TCSIM_MISSING(name) \
  [[gnu::weak]] int name(...) { return tcsim_lacks(#name); }

/// NVML_ERROR_NOT_SUPPORTED, which a card returns for a sensor or a link that it does not have.
#define TCSIM_NVML_NOT_SUPPORTED(name) \
  [[gnu::weak]] int name(...) { return 3; }

// A forwarded function takes only integers, pointers and structures of them, in at most 16 words of
// registers and stack. So passing on 16 words works for every signature.
#define TCSIM_PARAMETERS                                                                          \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, \
      Word m, Word n, Word o, Word p
#define TCSIM_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p

#define TCSIM_RUNTIME_FORM(name, in_driver)        \
  int name(TCSIM_PARAMETERS) {                     \
    tcsim_enter_runtime();                         \
    return tcsim_keep(in_driver(TCSIM_ARGUMENTS)); \
  }

#define TCSIM_PER_THREAD(name, plain)      \
  int name(TCSIM_PARAMETERS) {             \
    const tcsim::cuda::PerThreadCall call; \
    return plain(TCSIM_ARGUMENTS);         \
  }
