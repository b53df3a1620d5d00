// A program's device code. Nothing is parsed or decoded before it is needed.
#pragma once

#include <map>

#include "apps/cuda/fatbin.h"
#include "apps/cuda/resources.h"
#include "sim/session/session.h"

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
  shared_mode = 17,  ///< A CUsharedMemoryMode.
};

class Kernel {
 public:
  Kernel(Module& owner, const ptx::Function& function);

  const sim::Program& program();
  int get(KernelAttribute attribute) const;
  void set(KernelAttribute attribute, int value);
  /// The most dynamic shared memory of a launch with that CUsharedMemoryMode.
  s64 dynamic_shared_limit(int mode) const;
  /// Of each thread at the start: from the program's machine code, else from ptxas, else as many as
  /// the directives allow. If none of those tells, the user is told that they are no limit.
  std::optional<int> register_count() const;
  /// Whether the registers of a CTA of that many threads fit on a multiprocessor.
  bool has_registers_for(u64 threads) const;
  /// CTAs on one multiprocessor.
  int occupancy(int threads, u64 dynamic_shared, int mode = 0) const;
  /// As C++ spells it, without its parameters and template arguments.
  std::string short_name() const;

  Module& module;
  const ptx::Function& source;

 private:
  /// Found when first needed, since ptxas can take seconds. Has 0 registers if they are unknown.
  const Resources& resources() const;

  std::map<KernelAttribute, int> attributes_;
  mutable std::optional<Resources> resources_;
};

/// A program's image of device code, which is loaded into the session when it is first used.
class Module {
 public:
  /// `image` must last until it has been loaded.
  Module(const void* image, sim::Session& session) : image_(image), session_(session) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  /// If the image is PTX text, assembles it as the driver would. Throws InputError if ptxas
  /// refuses.
  void compile_if_text();
  sim::Module& loaded();
  /// The image's machine code for the chip, if it has any.
  const std::string& cubin() const { return cubin_; }
  /// Asks ptxas, which reads the whole module each time. So it is also asked about other kernels,
  /// in growing batches.
  std::optional<Resources> assemble_kernel(std::string_view name);
  Kernel& kernel(std::string_view name);
  sim::Allocation variable(std::string_view name);
  /// Gives the variables their first values again, as cudaDeviceReset does.
  void reset() const {
    if (loaded_ != nullptr) loaded_->statics.reset();
  }

 private:
  const void* image_;
  sim::Session& session_;
  sim::Module* loaded_ = nullptr;
  std::string cubin_;
  std::map<std::string_view, std::optional<Resources>> assembled_;
  std::map<std::string_view, Kernel> kernels_;
};

}  // namespace tcsim::cuda
