// tcsim::run, with the hooks that only the project itself uses.
#pragma once

#include "ref/tma/tensor_map.h"
#include "sim/launch/loaded_launch.h"

namespace tcsim::sim {

struct Hooks {
  ListenerFactory make_listener{};
  ModelEditor edit_model{};
  LentBytes lent{};
  /// Takes the place of Session::launch, and so of `make_listener`.
  std::function<LaunchResult(Session&, const Dispatch&)> launch{};
};

RunResult run(Launch launch, const RunOptions& options, const Hooks& hooks);

/// Lays device addresses and tensor maps over the bytes of arguments and buffers.
struct Resolver {
  std::function<u64(const std::string& buffer)> address_of;
  std::function<ref::TensorDescriptor(const TensorMap&, u64 address)> encode;

  /// `owner` names the bytes in messages.
  void lay_over(std::span<std::byte> bytes, std::span<const Field> fields,
                std::string_view owner) const;
  std::vector<std::byte> argument(const Launch& launch, std::size_t index) const;
};

}  // namespace tcsim::sim
