// Passes that recover what the source meant by an access, for the checks.
#include "sim/ir/passes.h"

namespace tcsim::ir {
namespace {

/// What a register's value is known to be, over all the instructions that write the register.
struct Origin {
  enum class Kind : u8 { unset, number, pointer, unknown };

  Kind kind = Kind::unset;
  /// The first and the last of the variables that a pointer may point into, by address.
  std::pair<u64, const ptx::Variable*> first{}, last{};

  bool operator==(const Origin&) const = default;
};

/// A value that is loaded counts as a number. If it is an address, its accesses are not checked.
constexpr Origin kNumber{Origin::Kind::number};
constexpr Origin kUnknown{Origin::Kind::unknown};

Origin either(Origin a, Origin b) {
  if (a.kind == Origin::Kind::pointer && b.kind == a.kind &&
      a.first.second->space == Space::shared && b.first.second->space == Space::shared)
    return {a.kind, std::min(a.first, b.first), std::max(a.last, b.last)};
  return a == Origin{} || a == b ? b : b == Origin{} ? a : kUnknown;
}

Origin sum(Origin a, Origin b) { return a == kNumber ? b : b == kNumber ? a : kUnknown; }

/// The origin of a lanewise instruction's result. `in` has those of its sources.
Origin result_of(const Instruction& instruction, const std::vector<Origin>& in) {
  using enum Operation;
  const Operation operation = instruction.operation;
  if (operation == select) return either(in[0], in[1]);
  if (contains(in, Origin{})) return {};
  if (std::ranges::all_of(in, [](Origin each) { return each == kNumber; })) return kNumber;
  if (instruction.operand(0).size() != 1) return kUnknown;
  if (operation == convert_address || (in.size() == 1 && one_of(operation, {move, convert})))
    return in[0];
  if (in.size() == 2 && one_of(operation, {add, bit_or, bitwise})) return sum(in[0], in[1]);
  if (operation == subtract && in[1] == kNumber) return in[0];
  if (operation == multiply_add && in[0] == kNumber && in[1] == kNumber) return in[2];
  // A mask with its high bits set aligns a pointer. Any other extracts an offset.
  const Operand& mask = instruction.operands.back();
  return operation == bit_and && mask.is_literal && static_cast<s32>(mask.value) < 0 ? in[0]
                                                                                     : kUnknown;
}

class Origins {
 public:
  Origins(const Function& function, const Kernel& kernel)
      : kernel_(kernel), slots_(kernel.slot_count, kNumber) {
    for (const Instruction& instruction : function.instructions)
      instruction.for_each_write([&](const Operand& result) { slots_[result.slot] = {}; });
    for (const ValueLocation& parameter : function.parameters) {
      if (parameter.slot != kNoSlot) slots_[parameter.slot] = kNumber;
    }
    for (bool changed = true; std::exchange(changed, false);) {
      for (const Instruction& instruction : function.instructions)
        changed |= propagate(instruction);
    }
  }

  Origin of(const Operand& operand) const {
    if (operand.is_register()) return slots_[operand.slot];
    const bool is_tracked = operand.variable != nullptr &&
                            one_of(operand.variable->space, {Space::shared, Space::constant});
    if (!is_tracked) return kNumber;
    const std::pair place(kernel_.addresses.at(operand.variable), operand.variable);
    return {Origin::Kind::pointer, place, place};
  }

 private:
  bool propagate(const Instruction& instruction) {
    Origin result = kNumber;
    if (is_lanewise(instruction.operation) && instruction.operation != Operation::compare) {
      std::vector<Origin> sources;
      for (const Operand& operand : instruction.operands) {
        if (operand.is_read()) sources.push_back(of(operand));
      }
      result = result_of(instruction, sources);
    }
    bool changed = false;
    instruction.for_each_write([&](const Operand& to) {
      const Origin joined = either(slots_[to.slot], result);
      changed |= std::exchange(slots_[to.slot], joined) != joined;
    });
    return changed;
  }

  const Kernel& kernel_;
  std::vector<Origin> slots_;
};

/// The registers that a branch of the function can depend on, also by way of shared memory.
std::vector<bool> find_steering_slots(const Function& function, const Kernel& kernel) {
  const Slot shared_memory = kernel.slot_count;
  std::vector<bool> steers(kernel.slot_count + 1);
  bool changed = true;
  const auto mark = [&](Slot slot) {
    changed |= !steers[slot];
    steers[slot] = true;
  };
  while (std::exchange(changed, false)) {
    // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile libstdc++'s views::reverse
    for (auto each = function.instructions.rbegin(); each != function.instructions.rend(); ++each) {
      const bool is_shared = each->memory.access && each->memory.space == Space::shared;
      bool matters = one_of(each->operation, {Operation::branch, Operation::exit}) ||
                     (is_shared && each->operation == Operation::store && steers[shared_memory]);
      each->for_each_write([&](const Operand& result) { matters |= steers[result.slot]; });
      if (!matters) continue;
      if (is_shared) mark(shared_memory);
      each->for_each_read([&](const Operand& source) { mark(source.slot); });
    }
  }
  return steers;
}

}  // namespace

void find_accessed_variables(Function& function, const Kernel& kernel) {
  const auto count = [&](Space space) {
    return std::ranges::count(kernel.addresses, space,
                              [](const auto& entry) { return entry.first->space; });
  };
  const bool checks_shared = kernel.static_shared_bytes() != 0 && count(Space::shared) > 1;
  if (!checks_shared && count(Space::constant) == 0) return;
  const Origins origins(function, kernel);
  for (Instruction& instruction : function.instructions) {
    if (!transfers_data(instruction.operation)) continue;
    // Later addresses are those of mbarriers, and of a bulk load's source.
    const u32 last = instruction.operation == Operation::bulk_load ? 0 : 1;
    for (const Operand& operand : instruction.operands) {
      const Origin origin = origins.of(operand);
      const auto [address, variable] = origin.first;
      if (operand.role != Operand::Role::address || operand.position > last || variable == nullptr)
        continue;
      const bool is_shared = variable->space == Space::shared;
      if (is_shared ? !checks_shared
                    : instruction.operation != Operation::load || !operand.is_register())
        continue;
      const bool is_dynamic = is_shared && origin.last.first >= kernel.dynamic_shared_address;
      const u64 end = is_dynamic ? ~u32{0} : origin.last.first + origin.last.second->bytes();
      instruction.accessed = {variable, static_cast<u32>(address), static_cast<u32>(end - address),
                              origin.last.second};
    }
  }
}

void find_volatile_payloads(Function& function, const Kernel& kernel) {
  if (std::ranges::none_of(function.instructions,
                           [](const Instruction& each) { return each.memory.is_volatile; }))
    return;
  const std::vector<bool> steers = find_steering_slots(function, kernel);
  for (Instruction& instruction : function.instructions) {
    // A device function's caller may branch on what the function loads.
    bool is_poll = instruction.operation == Operation::load && !function.source->is_kernel;
    instruction.for_each_write([&](const Operand& result) { is_poll |= steers[result.slot]; });
    instruction.is_volatile_payload = instruction.memory.is_volatile && !is_poll;
  }
}

}  // namespace tcsim::ir
