// What CUDA keeps for each host thread.
#pragma once

#include <cstdint>

#include "apps/cuda/status.h"

namespace tcsim::cuda {

/// Numbered as cudaStreamCaptureMode is.
enum class CaptureMode { global, one_thread, relaxed };

/// It has no destructor, since static destructors call CUDA after the thread's own have run.
struct ThreadState {
  Status last_error = Status::success;
  CaptureMode capture_mode = CaptureMode::global;
  /// Set within a _ptsz or _ptds entry point, where stream 0 is the thread's own default stream.
  bool has_own_default_stream = false;
  /// Whether the next launch comes from nvcc's stub for <<<...>>>, which drops the status.
  bool in_launch_stub = false;
  /// The number of the first refused launch since the thread last read its error, or 0.
  std::uint64_t unread_refusal = 0;
  /// The number of its own default stream, or 0. Unlike a thread's id, it is never used again.
  std::uint64_t stream_number = 0;
  int call_depth = 0;       ///< The entry points in progress, whose own locks order nothing.
  bool has_waited = false;  ///< Whether it knows of finished work that other threads may not.
  bool has_joined = false;  ///< Whether it has joined a thread since its last call.
};

inline thread_local ThreadState this_thread;

}  // namespace tcsim::cuda
