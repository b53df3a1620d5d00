// What CUDA keeps for each host thread.
#pragma once

#include <cstdint>
#include <optional>

#include "apps/cuda/status.h"

namespace tcsim::cuda {

/// Numbered as cudaStreamCaptureMode is.
enum class CaptureMode { global, one_thread, relaxed };

/// While a framework's own operator is run only for its checks: kernels, copies and library calls
/// are accepted and dropped.
struct DryRun {
  int kernels = 0;            ///< The launches that were dropped.
  bool is_cut_short = false;  ///< Whether a call failed because it needed real work.
};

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
  int contexts = 0;         ///< The depth of its stack of current contexts.
  bool runs_host_function = false;
  std::optional<DryRun> dry_run;
};

inline thread_local ThreadState this_thread;

/// For a driver call that uses the calling thread's current context.
inline void require_context() { require(this_thread.contexts != 0, Status::invalid_context); }

/// For a call whose answer would depend on work that a dry run has dropped.
inline void forbid_dry_run() {
  if (!this_thread.dry_run) return;
  this_thread.dry_run->is_cut_short = true;
  throw Status::not_supported;
}

}  // namespace tcsim::cuda
