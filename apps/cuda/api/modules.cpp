// Loading device code: as nvcc's start-up code registers it, and through the driver.
#include "apps/cuda/api/entry.h"
#include "base/files.h"

namespace tcsim::cuda {
namespace {

void give_variable(Module& module, const char* name, u64* address, u64* bytes) {
  require(name != nullptr);
  const sim::Allocation place = module.variable(name);
  if (address != nullptr) *address = place.address;
  if (bytes != nullptr) *bytes = place.bytes.size();
}

std::vector<std::string_view> kernels_in(Module& module) {
  std::vector<std::string_view> names;
  for (const auto& [name, function] : module.loaded().parsed.functions) {
    if (function.is_kernel && function.is_defined) names.push_back(name);
  }
  return names;
}

}  // namespace

extern "C" {

void* __cudaRegisterFatBinary(const void* image) {
  Module* module = nullptr;
  bookkeeping([&](Context& context) { module = context.modules.create(image, context.session); });
  return module;
}

void __cudaRegisterFatBinaryEnd() {}

void __cudaUnregisterFatBinary(void* module) {
  bookkeeping([&](Context& context) {
    if (!context.is_forked) context.unload(module);
  });
}

void __cudaRegisterFunction(void* module, const void* on_host, void* /*unused*/, const char* name) {
  bookkeeping([&](Context& context) {
    context.kernels[on_host] = {&context.modules[module], name};
  });
}

void __cudaRegisterVar(void* module, const void* on_host, void* /*unused*/, const char* name) {
  bookkeeping([&](Context& context) {
    context.variables[on_host] = {&context.modules[module], name};
  });
}

void __cudaRegisterManagedVar(void* module, void** pointer, void* /*unused*/, const char* name) {
  bookkeeping([&](Context& context) {
    context.managed_pointers.emplace(module, std::pair(pointer, name));
  });
}

void __cudaRegisterHostVar() {}
void __cudaRegisterUnifiedTable() {}

char __cudaInitModule(void* handle) {
  const RuntimeCall call;
  const Status status = query([&](Context& context) {
    Module& module = context.modules[handle];
    for (auto [entry, end] = context.managed_pointers.equal_range(handle); entry != end; ++entry) {
      const auto& [pointer, name] = entry->second;
      *pointer = module.variable(name).bytes.data();
      context.variables[*pointer] = {&module, name};
    }
  });
  return status == Status::success ? 1 : 0;
}

Status cuLibraryLoadData(void** handle, const void* image) {
  return driver([&](Context& context) {
    forbid_dry_run();
    require(handle != nullptr && image != nullptr);
    Module* module = context.modules.create(image, context.session);
    try {
      module->compile_if_text();
      module->loaded();
    } catch (const InputError& error) {
      note(error.what());
      context.unload(module);
      throw Status::invalid_ptx;
    }
    *handle = module;
  });
}

Status cuLibraryLoadFromFile(void** library, const char* path) try {
  if (path == nullptr) return Status::invalid_value;
  const std::string file = io::read_file(path);
  return is_whole_image(file) ? cuLibraryLoadData(library, file.c_str()) : Status::invalid_image;
} catch (const InputError&) {
  return Status::file_not_found;
}

// Unlike a library, a module belongs to a context.
Status cuModuleLoadData(void** module, const void* image) {
  const Status status = in_context([](Context&) {});
  return status == Status::success ? cuLibraryLoadData(module, image) : status;
}
Status cuModuleLoad(void** module, const char* path) {
  const Status status = in_context([](Context&) {});
  return status == Status::success ? cuLibraryLoadFromFile(module, path) : status;
}
Status cuModuleLoadDataEx(void** module, const char* image, unsigned count, const int* options,
                          void* const* values) {
  if (image == nullptr || !forbids_fusion(count, options, values) || !is_ptx_text(image))
    return cuModuleLoadData(module, image);
  return cuModuleLoadData(module, (image + std::string(ptx::kUnfused)).c_str());
}
Status cuModuleLoadFatBinary(void** module, const void* image) {
  return cuModuleLoadData(module, image);
}
Status cuModuleUnload(void* module) {
  return driver([&](Context& context) { context.unload(module); });
}
Status cuModuleGetFunction(void** function, void* module, const char* name) {
  return driver([&](Context& context) {
    require(name != nullptr);
    give(function, context.handle_of(context.modules[module].kernel(name)));
  });
}
Status cuModuleGetGlobal_v2(u64* address, u64* bytes, void* module, const char* name) {
  return driver(
      [&](Context& context) { give_variable(context.modules[module], name, address, bytes); });
}

Status cuModuleGetFunctionCount(unsigned* count, void* module) {
  return driver([&](Context& context) { give(count, kernels_in(context.modules[module]).size()); });
}
Status cuModuleEnumerateFunctions(void** functions, unsigned count, void* handle) {
  return driver([&](Context& context) {
    Module& module = context.modules[handle];
    const std::vector<std::string_view> names = kernels_in(module);
    for (std::size_t i = 0; i < count && i < names.size(); ++i)
      give(functions + i, context.handle_of(module.kernel(names[i])));
  });
}

// Here a CUlibrary is the same as a CUmodule, and a CUkernel the same as a CUfunction.
Status cuLibraryGetKernelCount(unsigned* count, void* library) {
  return cuModuleGetFunctionCount(count, library);
}
Status cuLibraryEnumerateKernels(void** kernels, unsigned count, void* library) {
  return cuModuleEnumerateFunctions(kernels, count, library);
}
Status cuLibraryGetManaged(u64* address, u64* bytes, void* library, const char* name) {
  return cuModuleGetGlobal_v2(address, bytes, library, name);
}
Status cuLibraryUnload(void* library) { return cuModuleUnload(library); }
Status cuLibraryGetKernel(void** kernel, void* library, const char* name) {
  return cuModuleGetFunction(kernel, library, name);
}
Status cuLibraryGetGlobal(u64* address, u64* bytes, void* library, const char* name) {
  return cuModuleGetGlobal_v2(address, bytes, library, name);
}
Status cuLibraryGetModule(void** module, void* library) {
  return in_context([&](Context& context) { give(module, &context.modules[library]); });
}
Status cuKernelGetFunction(void** function, const void* kernel) {
  return query([&](Context& context) {
    require_context();
    give(function, this_thread.dry_run ? const_cast<void*>(kernel)
                                       : context.handle_of(context.kernel(kernel)));
  });
}

Status __cudaGetKernel(void** kernel, const void* on_host) {
  return RuntimeCall().keep(cuKernelGetFunction(kernel, on_host));
}

}  // extern "C"
}  // namespace tcsim::cuda
