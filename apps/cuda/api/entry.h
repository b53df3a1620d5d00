// The wrappers around each entry point's own work. A pointer that may be a device address is a u64.
#pragma once

#include "apps/cuda/api/generated.h"
#include "apps/cuda/context.h"

namespace tcsim::cuda {

/// Runs `body` for an ordinary driver call, which fails once a kernel has faulted.
template <class Body>
Status driver(Body body) {
  return query([&](Context& context) {
    require(!this_thread.runs_host_function, Status::not_permitted);
    require(context.fault == Status::success, context.fault);
    body(context);
  });
}

/// As `driver`, for a call that uses the calling thread's current context.
template <class Body>
Status in_context(Body body) {
  return driver([&](Context& context) {
    require_context();
    body(context);
  });
}

/// A call of the runtime. Unlike the driver, the runtime first initialises CUDA and makes the
/// primary context current, and keeps a failure for cudaGetLastError. In `RuntimeCall().keep(f())`,
/// the constructor runs before `f`.
struct RuntimeCall {
  RuntimeCall() { tcsim_enter_runtime(); }

  Status keep(Status status) const {  // NOLINT(*-convert-member-functions-to-static)
    if (status != Status::success && status != Status::not_ready) this_thread.last_error = status;
    return status;
  }
};

template <class Body>
Status runtime(Body body) {
  return RuntimeCall().keep(driver(body));
}

/// The body of an entry point that is only a hint, and so has no effect here.
inline Status nothing() {
  return driver([](Context&) {});
}

inline void require_device(int ordinal) { require(ordinal == 0, Status::invalid_device); }

}  // namespace tcsim::cuda
