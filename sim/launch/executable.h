// A launch's kernel, decoded once and ready to run on its buffers as often as needed.
#pragma once

#include "sim/isa/build_program.h"
#include "sim/launch/dispatch.h"
#include "sim/products/infer.h"

namespace tcsim::sim {

/// The caller's own memory, by the name of the buffer that it takes the place of.
using LentBytes = std::map<std::string, std::span<std::byte>>;

class Executable {
 public:
  /// Throws if the launch cannot start. Its PTX must outlive this.
  explicit Executable(const Launch& launch, const BuildOptions& options = {});
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const Program& program() const { return *program_; }
  const Geometry& geometry() const { return geometry_; }

  /// Runs it on the buffers of the launch, or of a copy of the launch.
  Outcome execute(Launch& launch, const RunOptions& options, const ListenerFactory& extra = {},
                  const LentBytes& lent = {});
  /// The products that it would compute. The buffers stay as they are.
  Inference infer(Launch& launch, const RunOptions& options);
  /// Where a buffer is, once it has run.
  u64 address_of_buffer(std::size_t index) const { return addresses_.at(index); }

 private:
  /// Puts the buffers and arguments in device memory for as long as `use` takes.
  void dispatch(Launch& launch, const LentBytes& lent,
                const std::function<void(const Dispatch&, const ir::StaticAddresses&)>& use);

  ptx::Module module_;
  std::unique_ptr<const Program> program_;
  Geometry geometry_;
  std::vector<u64> addresses_;
};

/// The products that a launch computes.
Inference infer_products(Launch launch, const RunOptions& options);

}  // namespace tcsim::sim
