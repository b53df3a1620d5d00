// Finding entry points by name, and saying why a program cannot have one.
#include <dlfcn.h>

#include "apps/cuda/api/entry.h"

namespace tcsim::cuda {
namespace {

std::string file_of(const void* code) {
  Dl_info found{};
  return dladdr(code, &found) != 0 ? found.dli_fname : "";
}

/// The form of the function that a program for that version of CUDA means.
void* find_entry(const std::string& name, int version) {
  static void* const library =
      dlopen(file_of(reinterpret_cast<const void*>(&file_of)).c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (name == "cuCtxCreate" && version >= 11040)
    return dlsym(library, version >= 12050 ? "cuCtxCreate_v4" : "cuCtxCreate_v3");
  const bool has_second = name != "cuGetProcAddress" || version >= 12000;
  void* second = has_second ? dlsym(library, (name + "_v2").c_str()) : nullptr;
  return second != nullptr ? second : dlsym(library, name.c_str());
}

}  // namespace

extern "C" {

[[noreturn]] void tcsim_lacks(const char* name) {
  give_up(fmt::format("the program calls {}, which tcsim does not have", name));
}

/// Only NVIDIA's own code asks for the driver's private tables.
Status cuGetExportTable() {
  const std::string caller = std::filesystem::path(file_of(__builtin_return_address(0))).filename();
  if (caller.starts_with("libcu") || caller.starts_with("libnccl") ||
      caller.starts_with("libnpp")) {
    give_up(
        fmt::format("the program uses {}, a closed library of machine code, which cannot run here; "
                    "build it without the calls to that library",
                    caller));
  }
  give_up(
      fmt::format("{} has the static CUDA runtime; build it with -cudart shared, or in CMake with "
                  "CUDA_RUNTIME_LIBRARY Shared",
                  caller));
}

Status cuGetProcAddress_v2(const char* name, void** entry, int version, u64 /*flags*/,
                           int* result) {
  if (name == nullptr || entry == nullptr) return Status::invalid_value;
  *entry = std::string_view(name).starts_with("cu") ? find_entry(name, version) : nullptr;
  if (result != nullptr) *result = *entry == nullptr ? 1 : 0;
  return Status::success;
}

Status cuGetProcAddress(const char* name, void** entry, int version, u64 flags) {
  const Status status = cuGetProcAddress_v2(name, entry, version, flags, nullptr);
  return status == Status::success && *entry == nullptr ? Status::not_found : status;
}

Status cudaGetDriverEntryPointByVersion(const char* name, void** entry, int version, u64 flags,
                                        int* result) {
  return keep(cuGetProcAddress_v2(name, entry, version, flags, result));
}
Status cudaGetDriverEntryPoint(const char* name, void** entry, u64 flags, int* result) {
  return cudaGetDriverEntryPointByVersion(name, entry, 12000, flags, result);
}
Status cuModuleGetLoadingMode(int* mode) {
  constexpr int kLazy = 2;
  return query([&](Context&) { give(mode, kLazy); });
}

}  // extern "C"
}  // namespace tcsim::cuda
