// All the state of the process. Entry points hold its lock.
#pragma once

#include <mutex>

#include "apps/cuda/history.h"
#include "apps/cuda/memory.h"
#include "apps/cuda/module.h"
#include "apps/cuda/streams.h"
#include "apps/cuda/virtual_memory.h"

namespace tcsim::cuda {

/// A kernel or a variable, by the name that it has in its module.
struct Symbol {
  Module* module = nullptr;
  std::string name;
};

struct Context {
  /// It is never destroyed, since programs call CUDA from their static destructors.
  static Context& get() {
    static auto* const context = new Context;
    return *context;
  }

  /// By its address in the host's code, or by a handle from `handle_of`.
  Kernel& kernel(const void* handle) const {
    require(kernels.contains(handle), Status::invalid_handle);
    return kernels.at(handle).module->kernel(kernels.at(handle).name);
  }
  void* handle_of(Kernel& found) {
    kernels.try_emplace(&found, Symbol{&found.module, std::string(found.source.name)});
    return &found;
  }
  sim::Allocation variable(const void* handle) const {
    require(variables.contains(handle), Status::invalid_symbol);
    return variables.at(handle).module->variable(variables.at(handle).name);
  }
  Pool* add_pool() {
    const auto pool = std::make_shared<Pool>();
    return (pools[pool.get()] = pool).get();
  }
  void unload(const void* module) {
    streams.await_all();
    for (auto* symbols : {&kernels, &variables})
      std::erase_if(*symbols, [&](const auto& entry) { return entry.second.module == module; });
    modules.destroy(module);
  }

  std::recursive_mutex mutex;
  Status fault = Status::success;  ///< Once a kernel has faulted, every call fails.
  bool frees_after_fault = false;  ///< But for these, in PyTorch, which would abort if one failed.
  sim::Session session;
  History history;
  Memory memory{session.memory, [this](u64 address) { history.forget(address); }};
  VirtualMemory virtual_memory{memory};
  std::map<const void*, std::shared_ptr<Pool>> pools;
  Pool* const default_pool = add_pool();
  Pool* current_pool = default_pool;
  Streams streams;
  UserObjects user_objects;  ///< The program's own references.
  Handles<Module> modules;
  std::unordered_map<const void*, Symbol> kernels;
  std::unordered_map<const void*, Symbol> variables;
};

}  // namespace tcsim::cuda
