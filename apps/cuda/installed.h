// NVIDIA's libraries that need no GPU, for the stand-in to build on.
#pragma once

#include <dlfcn.h>

#include "base/base.h"

namespace tcsim::cuda {

/// Finds the function `name` in the first of `libraries` that the program has loaded.
template <class Function>
Function* installed(std::initializer_list<const char*> libraries, const char* name) {
  for (const char* library : libraries) {
    void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void* function = handle != nullptr ? dlsym(handle, name) : nullptr;
    if (function != nullptr) return reinterpret_cast<Function*>(function);
  }
  unsupported("{} needs {}, which the program has not loaded", name, *libraries.begin());
}

}  // namespace tcsim::cuda
