// tcsim::run, with the ways in that only the project itself uses.
#pragma once

#include "sim/machine/events.h"

namespace tcsim::sim {

struct Hooks {
  ListenerFactory make_listener{};
  ModelEditor edit_model{};
};

RunResult run(Launch launch, const RunOptions& options, const Hooks& hooks);

/// An argument's bytes, with `resolve(field)` laid over them for each field.
std::vector<std::byte> resolve_argument(
    const Argument& argument,
    const std::function<std::vector<std::byte>(const Argument::Field&)>& resolve);

}  // namespace tcsim::sim
