// Runs launches through the CUDA driver, which is loaded at run time. A kernel fault ruins the CUDA
// context of the whole process, so only Device's worker process creates a Driver.
#pragma once

#include <functional>

#include "gpu/cuda_api.h"
#include "gpu/gpu.h"
#include "sim/launch/run.h"
#include "sim/ptx/module.h"

namespace tcsim::gpu {

class Driver {
 public:
  /// Opens the first visible card. Throws NoGpu with the reason if there is none.
  Driver();

  const Card& card() const { return card_; }
  /// Runs the launch, and leaves the results in its buffers. Calls `on_step` just before and just
  /// after the kernel, so that the caller can time it out.
  void run(Launch& launch, const std::function<void()>& on_step);

 private:
  template <class Function>
  Function* find(const char* symbol) const;
  std::string error_name(cuda::Result result) const;
  void check_for_late_fault(cuda::Result result) const;
  void check(cuda::Result result, std::string_view what) const;
  void describe_card(int device);
  const ptx::Module& parse(const Launch& launch);
  void compile(const std::string& text, bool optimizes);
  /// Loads the launch's module and returns the kernel. The module's variables are reset to their
  /// initial values, since an earlier launch may have changed them.
  cuda::Handle load(const Launch& launch, std::string_view kernel);
  ref::TensorDescriptor encode(TensorMap map, u64 address) const;
  void start(const Launch& launch, cuda::Handle function, const sim::Resolver& resolver);

  void* library_;
  Card card_;
  // Consecutive launches mostly have the same PTX, which can take seconds to parse and to load, so
  // the last module is cached.
  std::string parsed_text_;
  std::optional<ptx::Module> parsed_;
  std::string loaded_text_;
  cuda::Handle module_ = nullptr;
  /// Of the module's variables, by address.
  std::map<u64, std::vector<std::byte>> initial_values_;
};

}  // namespace tcsim::gpu
