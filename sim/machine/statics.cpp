#include "sim/machine/statics.h"

#include <cstring>

namespace tcsim::sim {
namespace {

using ptx::Space;

constexpr u64 kMostConstantBytes = 64 << 10;

std::vector<const ptx::Variable*> static_variables(const ptx::Module& module) {
  std::vector<const ptx::Variable*> found;
  const auto consider = [&](const ptx::Variable& variable) {
    if (one_of(variable.space, {Space::global, Space::constant}) && !variable.is_extern)
      found.push_back(&variable);
  };
  for (const auto& [name, variable] : module.variables) consider(variable);
  for (const auto& [name, function] : module.functions)
    std::for_each(function.variables.begin(), function.variables.end(), consider);
  std::stable_sort(found.begin(), found.end(), [](const auto* a, const auto* b) {
    return std::less()(a->name.data(), b->name.data());
  });
  return found;
}

}  // namespace

Statics::Statics(const ptx::Module& module, GlobalMemory& memory, GlobalMemory::Reach managed)
    : module_(module), memory_(memory), variables_(static_variables(module)) {
  for (u64 index = 0; const auto& [name, function] : module.functions)
    addresses_.of[&function] = function_address(index++);
  u64 constants = 0;
  for (const ptx::Variable* variable : variables_) {
    addresses_.of[variable] =
        variable->space == Space::constant
            ? ir::place(*variable, constants)
            : memory
                  .allocate(fmt::format("variable '{}'", variable->name), variable->bytes(),
                            variable->is_managed ? managed : GlobalMemory::Reach::device)
                  .address;
    if (constants > kMostConstantBytes)
      bad_input("{}:{}: '{}' takes constant memory past 64 KiB", module.file, variable->line,
                variable->name);
  }
  addresses_.constant_bank = memory.allocate("constant memory", constants).address;
  for (const ptx::Variable* variable : variables_) {
    with_context([&] { return fmt::format("{}:{}", module.file, variable->line); },
                 [&] { initialize(*variable); });
  }
}

void Statics::reset() const {
  for (const ptx::Variable* variable : variables_) {
    if (variable->is_managed) continue;
    std::ranges::fill(place_of(*variable).bytes, std::byte{0});
    initialize(*variable);
  }
}

Statics::~Statics() {
  for (const ptx::Variable* variable : variables_) {
    if (variable->space == Space::global) memory_.remove(address_of(*variable));
  }
  memory_.remove(addresses_.constant_bank);
}

Allocation Statics::place_of(const ptx::Variable& variable) const {
  if (variable.space == Space::global) return *memory_.near(address_of(variable));
  const u64 offset = address_of(variable);
  return {std::string(variable.name), addresses_.constant_bank + offset,
          memory_.near(addresses_.constant_bank)->bytes.subspan(offset, variable.bytes())};
}

Allocation Statics::place_of(std::string_view name) const {
  const auto found = module_.variables.find(name);
  if (found == module_.variables.end() || !addresses_.of.contains(&found->second))
    bad_input("{} has no .global or .const variable '{}'", module_.file, name);
  return place_of(found->second);
}

u64 Statics::initial_value(const ptx::Operand& value, ptx::Type type) const {
  u64 bits = 0;
  if (value.is_literal()) {
    bits = ptx::literal_bits(value, type);
  } else if (const auto found = module_.variables.find(value.name);
             found != module_.variables.end()) {
    const ptx::Variable& variable = found->second;
    if (!addresses_.of.contains(&variable))
      unsupported("'{}' has no address in this module", value.name);
    bits = address_of(variable) + value.value + (value.generic ? window_of(variable.space) : 0);
  } else if (const ptx::Function* function = module_.find_function(value.name)) {
    bits = address_of(*function);
  } else {
    bad_input("'{}' is not declared", value.name);
  }
  return value.mask != 0 ? (bits & value.mask) >> std::countr_zero(value.mask) : bits;
}

void Statics::initialize(const ptx::Variable& variable) const {
  const auto size = static_cast<std::size_t>(variable.type.bytes());
  const std::span<std::byte> bytes = place_of(variable).bytes;
  const auto place = [&](u64 offset, u64 count) {
    if (offset + count > bytes.size()) bad_input("'{}' has too many initial values", variable.name);
    return &bytes[offset];
  };
  for (const auto& [offset, run] : variable.initial_bytes)
    std::ranges::copy(run, place(offset, run.size()));
  for (const auto& [element, value] : variable.initializers) {
    const u64 bits = initial_value(value, variable.type);
    std::memcpy(place(element * size, size), &bits, std::min(size, sizeof bits));
  }
}

}  // namespace tcsim::sim
