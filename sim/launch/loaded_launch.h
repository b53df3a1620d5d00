// A Launch in a session of its own: its module loaded, and its buffers and arguments in place.
#pragma once

#include "sim/session/session.h"

namespace tcsim::sim {

/// The caller's own memory, by the name of the buffer that it takes the place of.
using LentBytes = std::map<std::string, std::span<std::byte>>;

class LoadedLaunch {
 public:
  /// Kernels work on the launch's own buffers, which must outlive this. Throws if the launch cannot
  /// start.
  explicit LoadedLaunch(Launch& launch, const ModelEditor& edit_model = {},
                        const LentBytes& lent = {});

  Session& session() { return session_; }
  const Dispatch& dispatch() const { return *dispatch_; }
  u64 address_of_buffer(std::size_t index) const { return places_.at(index).address; }
  /// Copies each module variable to the buffer that stands for it. Other buffers are always
  /// current.
  void read_variables();

 private:
  Allocation place(Buffer& buffer, std::span<std::byte> bytes, const Statics& statics);
  void resolve_addresses(const Program& program);

  Launch& launch_;
  Session session_;
  std::vector<Allocation> places_;  ///< Of each buffer.
  std::vector<std::byte> parameters_;
  std::optional<Dispatch> dispatch_;
};

/// The matrix products that a launch computes.
Inference infer_products(Launch launch, const RunOptions& options);

}  // namespace tcsim::sim
