// What the stand-in needs to hear from the C library. `tcsim exec` preloads shell/libc.cpp, which
// wraps the functions concerned and calls these hooks. Python's `simulate` cannot preload, and does
// without them.
#pragma once

#include <sys/uio.h>

#include <csignal>
#include <cstddef>
#include <span>

namespace tcsim::cuda {

/// A call that hands memory to the operating system.
struct SystemCall {
  std::span<const iovec> buffers;
  bool writes_buffers;
  /// The bytes that each unit of the result stands for, or 0 if the result says nothing of them.
  std::size_t result_unit;
  long (*function)(long, long, long, long, long, long, long);
  const long* arguments;

  long operator()() const {
    const long* a = arguments;
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
  }
};

struct HostHooks {
  /// The calling thread releases a lock, starts a thread, or does something else that orders its
  /// past before another thread's future.
  void (*on_release)();
  void (*on_join)();
  /// Makes the call, and returns its result.
  long (*around_system_call)(const SystemCall& call);
  /// Returns whether the stand-in has taken the program's handler, to call from its own.
  bool (*on_sigaction)(int signal, const struct sigaction* action, struct sigaction* old);
};

/// The name of shell/libc.cpp's pointer to the hooks, which is null until the stand-in sets it.
constexpr const char* kHostHooksSymbol = "tcsim_host_hooks";

}  // namespace tcsim::cuda
