// tcsim::run, with the ways in that only the project itself uses.
#pragma once

#include "ref/tensor_map.h"
#include "sim/machine/scheduler.h"

namespace tcsim::sim {

struct Hooks {
  ListenerFactory make_listener{};
  ModelEditor edit_model{};
};

RunResult run(Launch launch, const RunOptions& options, const Hooks& hooks);

Report report_of(const Program& program, Outcome outcome);

/// Lays device addresses and tensor maps over arguments' bytes.
struct Resolver {
  std::function<u64(const std::string& buffer)> address_of;
  std::function<ref::TensorDescriptor(const TensorMap&, u64 address)> encode;

  std::vector<std::byte> argument(const Launch& launch, std::size_t index) const;
};

}  // namespace tcsim::sim
