// All the state of the stand-in in one process, and the lock that entry points take.
#pragma once

#include <mutex>
#include <set>

#include "apps/cuda/caching_allocator.h"
#include "apps/cuda/host_watch.h"
#include "apps/cuda/log.h"
#include "apps/cuda/memory.h"
#include "apps/cuda/module.h"
#include "apps/cuda/streams.h"
#include "apps/cuda/virtual_memory.h"
#include "sim/session/ledger.h"

namespace tcsim::cuda {

/// A kernel or a variable, by the name that it has in its module.
struct Symbol {
  Module* module = nullptr;
  std::string name;
};

/// `changes` is JSON with the members of Settings that differ from their defaults.
Settings settings_from(const char* changes);

struct Context {
  static constexpr std::array<u64, 7> kDefaultLimits{1024, 8650752, sim::Heap::kBytes, 2, 2048,
                                                     64,   0};

  /// The context is never destroyed, since programs call CUDA from their static destructors.
  static Context& get();

  /// Takes new settings, and maps the ledger that they name.
  void configure(const Settings& next);
  /// On the first call: tells the ledger that this executable uses CUDA, and sets the host hooks.
  void announce();

  /// Finds a kernel by the address of its host stub, or by a handle from `handle_of`.
  Kernel& kernel(const void* handle) const {
    forbid_dry_run();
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
    managed_pointers.erase(module);
    modules.destroy(module);
  }

  std::recursive_mutex mutex;
  std::optional<Settings> settings;
  std::optional<sim::Ledger> ledger;  ///< Absent between two `simulate` blocks.
  bool is_announced = false;
  bool has_host_hooks = false;
  bool is_initialized = false;     ///< By cuInit, or by any call of the runtime.
  bool is_primary_active = false;  ///< Whether the primary context has been retained.
  bool is_heap_fixed = false;      ///< Whether a kernel of a module that calls malloc has run.
  bool hides_pools = false;        ///< Set by Warp's adapter while Warp reads the attributes.
  bool is_forked = false;          ///< Whether this is a child of such a process, where calls fail.
  Status fault = Status::success;  ///< Once a kernel has faulted, every call fails.
  bool is_fault_sticky = true;     ///< If not, cudaGetLastError clears it.
  u64 refusals = 0;                ///< The count of refused launches.
  /// The pairs of work whose race has been printed.
  std::set<std::pair<std::string, std::string>> printed_races;

  std::optional<std::string> profile;  ///< While profiling: the kernels that ran, one to a line.

  FindingHistory findings;
  Registry registry;
  sim::Session session;
  sim::WorkHistory history;
  HostWatch host_watch{history};
  Memory memory{session.memory, [this](u64 address) { host_watch.forget(address); }};
  VirtualMemory virtual_memory{memory};
  std::map<const void*, std::shared_ptr<Pool>> pools;
  Pool* const default_pool = add_pool();
  Pool* current_pool = default_pool;
  Streams streams;
  CachingAllocator caching_allocator{*this};
  UserObjects user_objects;  ///< The references that the program holds.
  Handles<Module> modules;
  std::unordered_map<const void*, Symbol> kernels;
  std::unordered_map<const void*, Symbol> variables;
  /// For each module, the host's pointer to each .managed variable, and the variable's name.
  std::multimap<const void*, std::pair<void**, std::string>> managed_pointers;
  /// Each thread's <<<...>>> configurations that no launch stub has taken yet.
  std::map<std::thread::id, std::vector<LaunchRequest>> configurations;
  /// The stream of each cuRAND generator that was made for the device.
  std::map<const void*, const void*> generator_streams;
  /// By cudaLimit. The program can read them back, but docs/launches.md has the real limits.
  std::array<u64, 7> limits = kDefaultLimits;

 private:
  Context();
};

/// Holds the context's lock for one entry point.
class CallScope {
 public:
  CallScope();
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();
};

/// Turns the exception in flight into a status. For any but a thrown Status, tcsim gives up.
Status status_of_exception() noexcept;

/// Runs `body` under the lock, for a call that does not initialise CUDA, such as the registration
/// of a kernel.
template <class Body>
Status bookkeeping(Body body) noexcept try {
  const CallScope scope;
  Context::get().announce();
  body(Context::get());
  return Status::success;
} catch (...) {
  return status_of_exception();
}

/// Runs `body` under the lock, for a call that needs cuInit but works after a kernel's fault.
template <class Body>
Status query(Body body) {
  return bookkeeping([&](Context& context) {
    require(context.is_initialized && !context.is_forked, Status::not_initialized);
    body(context);
  });
}

}  // namespace tcsim::cuda
