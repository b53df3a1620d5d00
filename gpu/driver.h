// Runs launches through the CUDA driver, which is loaded at run time. A fault spoils the whole
// process's context, so only a worker process has one of these.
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
  /// Leaves the results in the launch's buffers. Calls `on_step` before the kernel and after it.
  void run(Launch& launch, const std::function<void()>& on_step);

 private:
  template <class Function>
  Function* find(const char* symbol) const;
  std::string error_name(cuda::Result result) const;
  void check_for_late_fault(cuda::Result result) const;
  void check(cuda::Result result, std::string_view what) const;
  void describe_card(int device);
  const ptx::Module& parse(const Launch& launch);
  void compile(const std::string& text);
  /// The module's variables have their initial values, whatever earlier launches did to them.
  cuda::Handle load(const Launch& launch, std::string_view kernel);
  ref::TensorDescriptor encode(TensorMap map, u64 address) const;
  void start(const Launch& launch, cuda::Handle function, const sim::Resolver& resolver);

  void* library_;
  Card card_;
  // Launches in a row mostly have the same PTX, which can take seconds to parse and to load.
  std::string parsed_text_;
  std::optional<ptx::Module> parsed_;
  std::string loaded_text_;
  cuda::Handle module_ = nullptr;
  std::map<u64, std::vector<std::byte>> initial_values_;  ///< Of its variables, by address.
};

}  // namespace tcsim::gpu
