#include "sim/capture/address_flow.h"

#include <unordered_set>

namespace tcsim::sim {
namespace {

using Role = ir::Operand::Role;

/// A word of a register, with its place in its operand's string of bits.
struct OperandWord {
  Slot slot;
  u32 position;
  int first_bit;
  int bits;
};

std::vector<OperandWord> operand_words(const ir::Instruction& instruction, Role role) {
  std::vector<OperandWord> words;
  for (u32 position = 0; position < instruction.operand_count; ++position) {
    int first = 0;
    for (const ir::Operand& item : instruction.operand(position)) {
      for (int word = 0; item.role == role && item.is_register() && word < item.words(); ++word)
        words.push_back({item.slot + word, position, first + 32 * word, std::min(item.bits, 32)});
      first += item.bits;
    }
  }
  return words;
}

/// Every allocation has the same low bits on a card and in the model.
bool takes_alignment(const ir::Instruction& instruction) {
  constexpr u64 kAlignment = 256;
  return instruction.operation == Operation::bit_and &&
         std::ranges::any_of(instruction.operands, [](const ir::Operand& operand) {
           return operand.is_literal && operand.value < kAlignment;
         });
}

/// cvta.to.shared and its like give an offset, which is the same on a card.
bool leaves_generic_space(const ir::Instruction& instruction) {
  const auto* cvta = std::get_if<ir::AddressConversion>(&instruction.form);
  return cvta != nullptr && !cvta->to_generic && cvta->space != Space::global;
}

bool enters_window(const ir::Instruction& instruction) {
  const auto* cvta = std::get_if<ir::AddressConversion>(&instruction.form);
  return cvta != nullptr && cvta->to_generic && cvta->space != Space::global;
}

bool carries_nothing(const ir::Instruction& instruction) {
  using enum Operation;
  if (one_of(instruction.operation, {move, select, shuffle})) return false;
  return !is_lanewise(instruction.operation) || instruction.operation == compare ||
         takes_alignment(instruction) || leaves_generic_space(instruction) ||
         std::ranges::any_of(instruction.types, &Type::is_float);
}

/// Whether `to` comes from `from` at all, and then whether it keeps the part.
std::optional<bool> link(const ir::Instruction& instruction, const OperandWord& to,
                         const OperandWord& from) {
  using enum Operation;
  const bool overlaps =
      from.first_bit < to.first_bit + to.bits && to.first_bit < from.first_bit + from.bits;
  const bool whole = to.bits == 32 && from.bits == 32;
  switch (instruction.operation) {
    case convert:
      if (instruction.types.size() == 2 && instruction.types[0].bits > instruction.types[1].bits)
        return false;
      break;
    case multiply_add:
      if (from.position != 3) return false;
      break;
    case bit_and:
      for (const ir::Operand& mask : instruction.operands) {
        if (mask.is_literal && bit_field(mask.value, to.first_bit, to.bits) == 0)
          return std::nullopt;
      }
      break;
    case shuffle:
      if (from.position != 1) return std::nullopt;
      break;
    default:
      if (!one_of(instruction.operation, {move, select, negate, add, subtract, extremum, bit_or,
                                          bitwise, convert_address}))
        return false;
  }
  return overlaps ? std::optional(whole) : std::nullopt;
}

/// Follows the address of the kernel's parameters into registers, as far as it stays constant.
class ParameterAddresses {
 public:
  explicit ParameterAddresses(const ProgramIndex& index) : index_(index) {}

  /// The offset in the parameters that an operand stands for, if it does.
  std::optional<u64> offset_of(const ir::Operand& operand) const {
    if (operand.variable != nullptr && index_.is_kernel_parameter(*operand.variable))
      return index_.address_of(*operand.variable) + operand.value;
    const auto found = offsets_.find(operand.slot);
    if (found == offsets_.end()) return std::nullopt;
    return found->second + operand.value;
  }

  /// For each instruction, in order.
  void follow(const ir::Instruction& instruction) {
    using enum Operation;
    const std::vector<ir::Operand>& operands = instruction.operands;
    const bool copies =
        one_of(instruction.operation, {move, convert_address}) && operands.size() == 2;
    const bool adds =
        instruction.operation == add && operands.size() == 3 && operands[2].is_literal;
    if (!(copies || adds) || !operands[0].is_register()) return;
    if (const auto offset = offset_of(operands[1]))
      offsets_[operands[0].slot] = *offset + (adds ? operands[2].value : 0);
  }

 private:
  const ProgramIndex& index_;
  std::unordered_map<Slot, u64> offsets_;
};

}  // namespace

AddressFlow::AddressFlow(const ir::Instruction& instruction) {
  using enum Operation;
  const std::vector<OperandWord> destinations = operand_words(instruction, Role::destination);
  for (const OperandWord& word : destinations) written.push_back(word.slot);
  const auto names_address = [](const ir::Operand& operand) {
    return operand.role == Role::source &&
           (operand.function != nullptr ||
            (operand.variable != nullptr && operand.variable->space == Space::global));
  };
  makes_address =
      is_lanewise(instruction.operation) &&
      (enters_window(instruction) || std::ranges::any_of(instruction.operands, names_address));

  const bool compares =
      instruction.operation == compare && !std::ranges::any_of(instruction.types, &Type::is_float);
  if (makes_address || (carries_nothing(instruction) && !compares)) return;
  std::vector<OperandWord> sources = operand_words(instruction, Role::source);
  std::erase_if(sources, [](const OperandWord& word) { return word.bits == 1; });
  for (const OperandWord& word : sources) read.push_back(word.slot);
  pair = one_of(instruction.operation, {compare, extremum})                ? Pair::compared
         : one_of(instruction.operation, {add, subtract, bit_or, bitwise}) ? Pair::subtracted
                                                                           : Pair::unrelated;
  for (const OperandWord& to : destinations) {
    if (compares || to.bits == 1) continue;
    Output& output = outputs.emplace_back(Output{to.slot, {}});
    for (const OperandWord& from : sources) {
      if (const auto keeps_part = link(instruction, to, from))
        output.inputs.push_back({from.slot, *keeps_part});
    }
  }
}

std::vector<u64> parameters_that_reach_addresses(const ProgramIndex& index) {
  std::unordered_multimap<Slot, Slot> sources;
  std::unordered_map<Slot, u64> loaded;
  std::vector<Slot> pending;
  std::vector<u64> offsets;
  ParameterAddresses parameters(index);
  for (const auto& [instruction, function] : index.entries()) {
    parameters.follow(*instruction);
    for (const AddressFlow::Output& output : AddressFlow(*instruction).outputs) {
      for (const AddressFlow::Input& input : output.inputs) {
        if (input.keeps_part) sources.emplace(output.slot, input.slot);
      }
    }
    for (const ir::Operand& operand : instruction->operands) {
      if (operand.role != Role::address) continue;
      if (operand.is_register() && operand.bits == 64) pending.push_back(operand.slot + 1);
      const std::optional<u64> offset = parameters.offset_of(operand);
      if (!offset) continue;
      // A tensor map starts with its tensor's address.
      if (tensor_map_position(*instruction) == operand.position) offsets.push_back(*offset);
      if (instruction->operation != Operation::load) continue;
      for (const OperandWord& word : operand_words(*instruction, Role::destination))
        loaded[word.slot] = *offset + word.first_bit / 8;
    }
  }

  for (std::unordered_set<Slot> seen; !pending.empty();) {
    const Slot slot = pending.back();
    pending.pop_back();
    if (!seen.insert(slot).second) continue;
    if (loaded.contains(slot) && loaded[slot] % 8 == 4) offsets.push_back(loaded[slot] - 4);
    for (auto [source, end] = sources.equal_range(slot); source != end; ++source)
      pending.push_back(source->second);
  }
  return offsets;
}

}  // namespace tcsim::sim
