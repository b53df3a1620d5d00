// The wrappers around each entry point's own work. A pointer that may be a device address is a u64.
#pragma once

#include "apps/cuda/context.h"

namespace tcsim::cuda {

/// Runs `body` for an ordinary driver call, which fails once a kernel has faulted.
template <class Body>
Status driver(Body body) {
  return query([&](Context& context) {
    require(context.fault == Status::success, context.fault);
    body(context);
  });
}

/// Unlike the driver, the runtime keeps a failure for cudaGetLastError.
inline Status keep(Status status) {
  if (status != Status::success && status != Status::not_ready) this_thread.last_error = status;
  return status;
}

template <class Body>
Status runtime(Body body) {
  return keep(driver(body));
}

/// The body of an entry point that is only a hint, and so has no effect here.
inline Status nothing() {
  return driver([](Context&) {});
}

inline void require_device(int ordinal) { require(ordinal == 0, Status::invalid_device); }

}  // namespace tcsim::cuda
