// A launch's kernel, decoded once and ready to run on its buffers as often as needed.
#pragma once

#include "sim/check/checker.h"
#include "sim/machine/scheduler.h"

namespace tcsim::sim {

class Executable {
 public:
  /// Throws if the launch cannot start. Its PTX must outlive this.
  explicit Executable(const Launch& launch, const BuildOptions& options = {});
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const Program& program() const { return *program_; }
  const Geometry& geometry() const { return geometry_; }
  bool has_shared_memory() const { return static_shared_ + geometry_.dynamic_shared_bytes != 0; }

  /// Runs it on the buffers of the launch, or of a copy of the launch.
  Outcome execute(Launch& launch, RunOptions options, const ListenerFactory& extra = {}, const Poison& poison = {});
  /// Where a buffer is, once it has run.
  u64 address_of_buffer(std::size_t index) const { return addresses_.at(index); }

 private:
  void load(Launch& launch, Grid& grid);

  ptx::Module module_;
  std::unique_ptr<const Program> program_;
  u32 static_shared_ = 0;
  Geometry geometry_;
  std::vector<u64> addresses_;
};

}  // namespace tcsim::sim
