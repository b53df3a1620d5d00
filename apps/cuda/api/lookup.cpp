// Finding entry points by name, and saying why a program cannot have one.
#include <dlfcn.h>

#include "apps/cuda/api/entry.h"
#include "apps/cuda/device.h"

namespace tcsim::cuda {
namespace {

std::string file_of(const void* code) {
  Dl_info found{};
  return dladdr(code, &found) != 0 ? found.dli_fname : "";
}

/// The CUDA versions from which a function's plain name means its _v2, _v3 and _v4 forms. For most
/// functions, it means _v2 in every supported version.
std::vector<int> later_forms(std::string_view name) {
  if (name == "cuCtxCreate") return {3020, 11040, 12050};
  if (name == "cuStreamGetCaptureInfo") return {11030, 12030};
  if (one_of(name, {"cuGetProcAddress", "cuGraphExecUpdate", "cuGraphAddKernelNode",
                    "cuGraphKernelNodeGetParams", "cuGraphKernelNodeSetParams",
                    "cuGraphExecKernelNodeSetParams"}))
    return {12000};
  if (one_of(name, {"cuGraphGetEdges", "cuGraphAddDependencies", "cuGraphRemoveDependencies",
                    "cuGraphNodeGetDependencies", "cuGraphNodeGetDependentNodes",
                    "cuStreamUpdateCaptureDependencies"}))
    return {12030};
  if (name == "cuStreamGetCtx") return {12050};
  if (one_of(name, {"cuMemcpyBatchAsync", "cuMemcpy3DBatchAsync"})) return {13000};
  if (name == "cuLaunchHostFunc") return {13010};
  if (name == "cuGraphAddNode") return {12030, 13040};
  if (name == "cuGraphNodeSetParams") return {13040};
  return {0};
}

/// The entry point that `name` stands for in CUDA `version`, or null.
void* find_entry(const std::string& name, int version, bool per_thread) {
  void* const library =
      dlopen(file_of(reinterpret_cast<const void*>(&file_of)).c_str(), RTLD_NOW | RTLD_NOLOAD);
  const auto later =
      std::ranges::count_if(later_forms(name), [&](int since) { return version >= since; });
  for (const std::string& form :
       {later == 0 ? name : fmt::format("{}_v{}", name, later + 1), name}) {
    for (const char* suffix : {"_ptsz", "_ptds", ""}) {
      void* entry =
          per_thread || *suffix == '\0' ? dlsym(library, (form + suffix).c_str()) : nullptr;
      if (entry != nullptr) return entry;
    }
  }
  return nullptr;
}

}  // namespace

extern "C" {

void tcsim_enter_runtime() {
  if (this_thread.contexts != 0) return;
  this_thread.contexts = 1;
  bookkeeping([](Context& context) { context.is_initialized = context.is_primary_active = true; });
}

int tcsim_keep(int status) { return static_cast<int>(RuntimeCall().keep(Status{status})); }

int tcsim_lacks(const char* name) {
  return static_cast<int>(
      give_up(fmt::format("the program calls {}, which tcsim does not have", name)));
}

/// Only NVIDIA's own code asks for the driver's private tables.
Status cuGetExportTable(void** /*table*/, const std::array<u64, 2>* id) {
  // NVRTC and nvJitLink, shared or static, ask for this table and compile without it.
  constexpr std::array<u64, 2> kCompilersTable{0x41cc'e63a'd351'91da, 0x28e3'33d5'264f'c0a5};
  if (id == nullptr) return Status::invalid_value;
  if (*id == kCompilersTable) return Status::not_found;
  const std::string caller = std::filesystem::path(file_of(__builtin_return_address(0))).filename();
  if (caller.starts_with("libnvrtc") || caller.starts_with("libnvJitLink"))
    return Status::not_found;  // The compilers only want the driver's cache.
  if (caller.starts_with("libcupti")) return Status::not_found;  // Profilers go on without it.
  if (caller.starts_with("libcu") || caller.starts_with("libnccl") ||
      caller.starts_with("libnpp")) {
    return give_up(
        fmt::format("the program uses {}, a closed library of machine code, which cannot run here; "
                    "build it without the calls to that library",
                    caller));
  }
  return give_up(
      fmt::format("{} has a static CUDA runtime that tcsim cannot replace, as when the file is "
                  "stripped; put `tcsim build --` before its build command, or add -cudart shared",
                  caller));
}

Status cuGetProcAddress_v2(const char* name, void** entry, int version, u64 flags, int* result) {
  enum : u8 { kFound, kNotFound, kVersionTooOld };
  if (name == nullptr || entry == nullptr) return Status::invalid_value;
  constexpr u64 kPerThread = 2;
  const bool per_thread = flags == kPerThread || (flags == 0 && this_thread.has_own_default_stream);
  const std::string_view plain = name;
  const bool is_named =
      plain.starts_with("cu") && !plain.substr(0, plain.size() - 1).ends_with("_v");
  const bool is_too_old = plain.starts_with("cuTensorMap") && version < 12000;
  *entry = is_named && !is_too_old ? find_entry(name, version, per_thread) : nullptr;
  if (result != nullptr)
    *result = *entry != nullptr ? kFound : is_too_old ? kVersionTooOld : kNotFound;
  return Status::success;
}

Status cuGetProcAddress(const char* name, void** entry, int version, u64 flags) {
  const Status status = cuGetProcAddress_v2(name, entry, version, flags, nullptr);
  return status == Status::success && *entry == nullptr ? Status::not_found : status;
}

Status cudaGetDriverEntryPoint(const char* name, void** entry, u64 flags, int* result) {
  return RuntimeCall().keep(cuGetProcAddress_v2(name, entry, 12000, flags, result));
}
Status cudaGetDriverEntryPointByVersion(const char* name, void** entry, int version, u64 flags,
                                        int* result) {
  return RuntimeCall().keep(version > kDriverVersion
                                ? Status::invalid_value
                                : cuGetProcAddress_v2(name, entry, version, flags, result));
}
Status cuModuleGetLoadingMode(int* mode) {
  constexpr int kLazy = 2;
  return query([&](Context&) { give(mode, kLazy); });
}

}  // extern "C"
}  // namespace tcsim::cuda
