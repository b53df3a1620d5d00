#include "apps/injection/libraries.h"

#include <dlfcn.h>

namespace tcsim::injection {
namespace {

/// A process can use only one CUPTI, so a copy that the program has loaded is preferred.
void* open_cupti() {
  constexpr std::array kNames{"libcupti.so.13", "libcupti.so.12", "libcupti.so"};
  for (const char* name : kNames) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_NOLOAD)) return library;
  }
  const char* home = std::getenv("CUDA_HOME");
  const std::string toolkit = home != nullptr ? home : "/usr/local/cuda";
  for (const std::string& folder :
       {std::string(), toolkit + "/extras/CUPTI/lib64/", toolkit + "/lib64/"}) {
    for (const char* name : kNames) {
      if (void* library = dlopen((folder + name).c_str(), RTLD_NOW)) return library;
    }
  }
  unsupported(
      "libcupti is not in the loader's path or in {}; it comes with the CUDA Toolkit, and with "
      "pip's "
      "nvidia-cuda-cupti: add its folder to LD_LIBRARY_PATH",
      toolkit);
}

}  // namespace

void subscribe(void (*callback)(void*, int, u32, const DriverCall*)) {
  void* library = open_cupti();
  const auto call = [&]<class... Arguments>(const char* name, Arguments... arguments) {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
    if (const int error = function == nullptr ? -1 : function(arguments...); error != 0) {
      unsupported(
          "{} fails with error {}; is a profiler running too, or is CUPTI newer than the driver?",
          name, error);
    }
  };
  constexpr int kDriverDomain = 1;
  Handle subscriber = nullptr;
  call("cuptiSubscribe", &subscriber, callback, Handle{});
  call("cuptiEnableDomain", u32{1}, subscriber, kDriverDomain);
}

void* driver_function(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return dlsym(library, name);
}

std::string error_name(Result result) {
  const char* text = nullptr;
  if (result == gpu::cuda::kSuccess) return "";
  return call_driver("cuGetErrorName", result, &text) == 0 ? text : fmt::format("error {}", result);
}

void require_success(Result result) {
  if (result != gpu::cuda::kSuccess) throw UnsupportedError(error_name(result));
}

}  // namespace tcsim::injection
