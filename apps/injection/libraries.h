// The parts of CUPTI and of the driver that the injection library calls, so that it builds with no
// toolkit.
#pragma once

#include <string_view>

#include "gpu/cuda_api.h"

namespace tcsim::injection {

using gpu::cuda::Handle;
using gpu::cuda::Result;

/// CUpti_CallbackData: one call of the driver, before or after it.
struct DriverCall {
  int has_returned;
  const char* function;
  const void* arguments;  ///< A struct with a member for each parameter.
  const Result* result;
  const char* kernel;  ///< For a launch, the kernel's symbol.

  /// The function's name, without the suffixes for versions and per-thread streams.
  std::string_view name() const {
    const std::string_view whole = function;
    return whole.substr(0, whole.find('_'));
  }
  /// One of the leading arguments that have eight bytes each.
  template <class T>
  T argument(std::size_t index) const {
    return std::bit_cast<T>(static_cast<const u64*>(arguments)[index]);
  }
};

/// Has CUPTI report every call of the driver to `callback`. Throws UnsupportedError if it cannot.
void subscribe(void (*callback)(void* user, int domain, u32 id, const DriverCall* call));

void* driver_function(const char* name);

/// Calls a driver function by name. The arguments must have the types of its parameters.
template <class... Arguments>
Result call_driver(const char* name, Arguments... arguments) {
  constexpr Result kNotSupported = 801;
  auto* function = reinterpret_cast<Result (*)(Arguments...)>(driver_function(name));
  return function == nullptr ? kNotSupported : function(arguments...);
}

/// The name of a driver status, or "" for success.
std::string error_name(Result result);
/// Throws UnsupportedError with that name.
void require_success(Result result);

}  // namespace tcsim::injection
