#include "sim/check/wrapped_offsets.h"

#include <cstring>

#include "sim/check/wording.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

/// How far a register is from its exact value. A 32-bit register's own value counts as signed.
struct Excess {
  u64 amount = 0;
  const Op* cause = nullptr;  ///< The first instruction on the way that overflowed.
};

using Sources = std::array<u64, 3>;

/// An instruction's result in 64 bits, if the instruction is one that offsets are computed with.
std::optional<u64> evaluate(const ir::Instruction& instruction, const Sources& in) {
  switch (instruction.operation) {
    case Operation::move:
    case Operation::convert:
    case Operation::convert_address:
      return in[0];
    case Operation::add:
      return in[0] + in[1];
    case Operation::subtract:
      return in[0] - in[1];
    case Operation::multiply:
    case Operation::multiply_add:
      return in[0] * in[1] + in[2];
    case Operation::shift_left:
      return in[0] << in[1] % 64;
    default:
      return std::nullopt;
  }
}

class WrapChecker final : public Listener {
 public:
  explicit WrapChecker(FindingSet& findings) : findings_(findings) {}

  void on_step(const StepEvent& event) override {
    const ir::Instruction& instruction = event.actor.instruction();
    const bool is_integer = !instruction.operands.empty() && !instruction.saturates &&
                            !instruction.keeps_high_half &&
                            std::ranges::none_of(instruction.types, [](Type type) {
                              return type.is_float() || type.count != 1 || type.bits < 32;
                            });
    for_lanes(event.actor.lanes, [&](int lane) {
      if (ir::transfers_data(instruction.operation) && !excesses_.empty())
        check_addresses(event, lane);
      const Excess result = is_integer ? excess_of_result(event, lane) : Excess{};
      instruction.for_each_write([&](const ir::Operand& to) {
        if (result.amount != 0) {
          excesses_[key_of(event.warp, to.slot, lane)] = result;
        } else if (!excesses_.empty()) {
          excesses_.erase(key_of(event.warp, to.slot, lane));
        }
      });
    });
  }

 private:
  static u64 key_of(const Warp& warp, Slot slot, int lane) {
    return (u64{warp.cluster().index_of(warp)} << 32 | slot) * kWarpSize + lane;
  }

  Excess excess_of(const Warp& warp, const ir::Operand& operand, int lane) const {
    const auto found = excesses_.find(key_of(warp, operand.slot, lane));
    return found == excesses_.end() ? Excess{} : found->second;
  }

  Excess excess_of_result(const StepEvent& event, int lane) const {
    const ir::Instruction& instruction = event.actor.instruction();
    const std::span<const ir::Operand> operands = instruction.operands;
    if (operands.size() != instruction.operand_count || operands.size() > 4 ||
        instruction.types.empty())
      return {};
    const bool widens_unsigned = operands[0].bits == 64 && !instruction.types.back().is_signed();
    Sources actual{};
    Sources exact{};
    const Op* cause = nullptr;
    for (std::size_t i = 1; i < operands.size(); ++i) {
      const ir::Operand& source = operands[i];
      // A special register or a variable's address counts as 0, which no overflow depends on.
      const u64 bits =
          source.is_register() ? event.warp.read(source.slot, source.words(), lane) : source.value;
      const int width = source.is_register() ? source.bits
                        : i == 3             ? operands[0].bits
                                             : instruction.types.back().bits;
      const Excess excess = excess_of(event.warp, source, lane);
      actual.at(i - 1) = extend(bits, std::min(width, 64), !widens_unsigned);
      exact.at(i - 1) =
          excess.amount == 0 ? actual.at(i - 1) : extend(bits, width, true) + excess.amount;
      if (cause == nullptr) cause = excess.cause;
    }
    const std::optional<u64> result = evaluate(instruction, actual);
    if (!result || operands[0].bits > 64) return {};
    return {evaluate(instruction, exact).value_or(0) - extend(*result, operands[0].bits, true),
            cause != nullptr ? cause : event.actor.op};
  }

  void check_addresses(const StepEvent& event, int lane) {
    for (const ir::Operand& operand : event.actor.instruction().operands) {
      const Excess excess = excess_of(event.warp, operand, lane);
      if (operand.role != ir::Operand::Role::address || operand.bits != 64 || excess.amount == 0)
        continue;
      const u64 address = event.warp.read(operand.slot, 2, lane) + operand.value;
      const Allocation* buffer = event.warp.grid().memory.near(address);
      if (buffer == nullptr || !buffer->holds(address + excess.amount, 1) ||
          !reported_.insert(event.actor.op).second)
        continue;
      findings_.add(make_finding(
          "out-of-bounds/wrapped-offset",
          fmt::format("an offset overflows 32 bits and wraps, so {} goes to byte {} of {}, and not "
                      "to byte {}",
                      describe_op(*event.actor.op), static_cast<s64>(address - buffer->address),
                      buffer->description, address + excess.amount - buffer->address),
          {site_of(event.warp.actor(lane_bit(lane))),
           site_of({&event.warp, excess.cause, lane_bit(lane)}, "overflows")}));
    }
  }

  FindingSet& findings_;
  std::unordered_map<u64, Excess> excesses_;  ///< By warp, slot and lane. Nearly always empty.
  std::set<const Op*> reported_;
};

}  // namespace

bool has_huge_buffer(const Dispatch& dispatch) {
  for (std::size_t at = 0; at + sizeof(u64) <= dispatch.parameters.size(); at += sizeof(u64)) {
    u64 word = 0;
    std::memcpy(&word, &dispatch.parameters[at], sizeof word);
    const Allocation* buffer = dispatch.memory.near(word);
    if (buffer != nullptr && buffer->holds(word, 0) && buffer->bytes.size() > u64{1} << 31)
      return true;
  }
  return false;
}

std::unique_ptr<Listener> make_wrap_checker(FindingSet& findings) {
  return std::make_unique<WrapChecker>(findings);
}

}  // namespace tcsim::sim
