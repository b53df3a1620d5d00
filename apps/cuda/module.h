// A program's device code. Nothing is parsed or decoded before it is needed.
#pragma once

#include <map>

#include "sim/program/program.h"
#include "sim/program/statics.h"

namespace tcsim::cuda {

class Module;

/// Numbered as CUfunction_attribute is, and for those that can be set, as cudaFuncAttribute is.
enum class KernelAttribute {
  most_threads,
  static_shared,
  constant_bytes,
  local_bytes,
  registers,
  ptx_version,
  binary_version,
  cache_mode,
  most_dynamic_shared,
  carveout,
  needs_cluster,
  cluster_x,
  cluster_y,
  cluster_z,
  large_clusters,
  cluster_policy,
};

class Kernel {
 public:
  Kernel(Module& owner, const ptx::Function& function);

  const sim::Program& program();
  int get(KernelAttribute attribute) const;
  void set(KernelAttribute attribute, int value);
  /// CTAs on one multiprocessor. With no machine code, registers are taken to be no limit.
  int occupancy(int threads, u64 dynamic_shared) const;
  /// As C++ spells it, without its parameters and template arguments.
  std::string short_name() const;

  Module& module;
  const ptx::Function& source;
  std::vector<Finding> reported;

 private:
  std::map<KernelAttribute, int> attributes_;
  std::unique_ptr<const sim::Program> program_;
};

class Module {
 public:
  struct Loaded {
    Loaded(std::string code, sim::GlobalMemory& memory);

    std::string text;
    ptx::Module parsed;
    sim::Statics statics;
    std::map<std::string_view, Kernel> kernels;
  };

  /// `image` must last until it has been loaded.
  Module(const void* image, sim::GlobalMemory& memory) : image_(image), memory_(memory) {}

  Loaded& loaded();
  Kernel& kernel(std::string_view name);
  sim::Allocation variable(std::string_view name);

 private:
  const void* image_;
  sim::GlobalMemory& memory_;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace tcsim::cuda
