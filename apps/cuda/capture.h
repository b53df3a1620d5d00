// Saves a launch as a launch folder, with all the memory that its pointers lead to.
#pragma once

#include "apps/cuda/context.h"
#include "sim/machine/grid.h"

namespace tcsim::cuda {

class Capture {
 public:
  /// Copies what the launch starts from, if the settings ask for it.
  Capture(const Context& context, const Kernel& kernel, const sim::Dispatch& dispatch);
  /// Call it when the kernel has run, which shows the buffers that end up holding addresses.
  void save();

 private:
  const sim::Allocation* pointed_to(u64 word) const;
  Pointer pointer_to(const sim::Allocation& allocation, u64 address);
  std::vector<Field> fields_in(std::span<std::byte> bytes);
  void add_buffer(std::string name, const sim::Allocation& allocation);
  void add_variables(Module::Loaded& module);

  const Context& context_;
  std::string kernel_name_;
  Launch launch_;
  std::vector<std::span<const std::byte>> live_;  ///< Of each buffer.
  std::map<u64, std::string> names_;              ///< By address.
};

/// The key of Context::tensor_maps.
std::string tensor_map_key(std::span<const std::byte> bytes);

}  // namespace tcsim::cuda
