#include "sim/capture/tag.h"

namespace tcsim::sim {
namespace {

using flow::Dependence;
using Role = ir::Operand::Role;

/// Whether a result is the same on a card as here even if it is computed from an address: a float,
/// a comparison, an offset in a window, or the low bits that every allocation has in common.
bool drops_tags(const ir::Instruction& instruction) {
  using enum Operation;
  constexpr u64 kAlignment = 256;
  if (one_of(instruction.operation, {move, select, shuffle})) return false;
  if (const auto* cvta = std::get_if<ir::AddressConversion>(&instruction.form))
    return cvta->space != Space::global;
  if (instruction.operation == bit_and) {
    return std::ranges::any_of(instruction.operands, [](const ir::Operand& operand) {
      return operand.is_literal && operand.value < kAlignment;
    });
  }
  return one_of(instruction.operation, {compare, matrix_transpose}) ||
         std::ranges::any_of(instruction.types, &Type::is_float);
}

/// If `word` of the result is still the same half of an address as a source was, that source's
/// slot.
std::optional<Slot> slot_of_half(const ir::Instruction& instruction, const Dependence& from,
                                 int word) {
  using enum Operation;
  const Operation operation = instruction.operation;
  const bool keeps =
      operation == convert ? instruction.types[0].bits <= instruction.types.back().bits
      : operation == multiply_add
          ? from.position == 3
          : flow::is_logic(operation) || one_of(operation, {move, select, shuffle, negate, add,
                                                            subtract, extremum, convert_address});
  if (!keeps || from.is_sign() || instruction.operands[0].bits < 32 ||
      instruction.operand(from.position)[0].bits < 32)
    return std::nullopt;
  return from.slot + (operation == move ? from.bit / 32 : word);
}

/// The strongest tag among the sources of one word of a result. Nothing if the word is the distance
/// between two addresses, which `related` learns of unless it is null.
std::optional<Tag> strongest(const flow::ResultByte<Tag>& result, int word,
                             RelatedOrigins* related) {
  Tag best;
  for (const Dependence& from : result.dependences) {
    if (from.kind == Dependence::Kind::rejected) continue;
    Tag tag;
    if (const std::optional<Slot> slot = slot_of_half(result.instruction, from, word)) {
      tag = Tag::of(result.registers[*slot][from.lane_for(result.lane)]);
    } else {
      for (int byte = 0; !tag && 8 * byte < from.bits; ++byte)
        tag = result.source(from, byte).derived();
    }
    if (related != nullptr && related->relate(best, tag) &&
        result.instruction.operation != Operation::extremum)
      return std::nullopt;
    if (tag.part() > best.part()) best = tag;
  }
  return best;
}

/// Follows the address of the kernel's parameters into registers, as far as it stays constant.
class ParameterAddresses {
 public:
  explicit ParameterAddresses(const Program& program) : program_(program) {}

  /// The offset in the parameters that an operand stands for, if it does.
  std::optional<u64> offset_of(const ir::Operand& operand) const {
    if (operand.variable != nullptr && program_.is_kernel_parameter(*operand.variable))
      return program_.addresses.at(operand.variable) + operand.value;
    const auto found = offsets_.find(operand.slot);
    if (found == offsets_.end()) return std::nullopt;
    return found->second + operand.value;
  }

  /// Must be called for each instruction in order.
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
  const Program& program_;
  std::unordered_map<Slot, u64> offsets_;
};

/// Calls `visit(slot, word, byte)` for each word of each register that an instruction writes, where
/// `word` counts within the register and `byte` through all of them.
template <class Visit>
void for_each_result_word(const ir::Instruction& instruction, Visit visit) {
  for (int first = 0; const ir::Operand& item : instruction.operand(0)) {
    for (int word = 0; item.is_register() && item.is_written() && 32 * word < item.bits; ++word)
      visit(item.slot + word, word, first + 4 * word);
    first += item.bits / 8;
  }
}

/// Adds an edge from each slot of a result to the slots whose half of an address it may keep.
void add_sources(const ir::Instruction& instruction, std::unordered_multimap<Slot, Slot>& sources) {
  if (!flow::has_dependences(instruction.operation) || drops_tags(instruction)) return;
  const flow::Controls controls = flow::read_controls(
      instruction, flow::control_positions(instruction), [](const ir::Operand&) {
        return flow::Control{0, ~u64{0}};
      });
  for_each_result_word(instruction, [&](Slot slot, int word, int byte) {
    for (const Dependence& from : flow::dependences_of(instruction, controls, 0, byte)) {
      if (const auto half = slot_of_half(instruction, from, word)) sources.emplace(slot, *half);
    }
  });
}

}  // namespace

bool RelatedOrigins::relate(Tag one, Tag other) {
  if (!one.is_half() || one.part() != other.part()) return false;
  if (one != other) emplace(one.origin(), other.origin());
  return true;
}

Tag derive_tag(const flow::ResultByte<Tag>& result, RelatedOrigins& related) {
  using enum Operation;
  const ir::Instruction& instruction = result.instruction;
  if (drops_tags(instruction)) return {};
  const int word = result.byte / 4;
  if (!one_of(instruction.operation, {add, subtract, bit_or, bitwise, extremum}))
    return strongest(result, word, nullptr).value_or(Tag());
  // In a 64-bit result, the high half decides which address the whole comes from, if any.
  const int top = instruction.operands[0].words() - 1;
  const std::optional<Tag> high = strongest(result, top, &related);
  if (!high || word == top) return high.value_or(Tag());
  return high->part() == Tag::Part::high ? Tag(high->origin(), Tag::Part::low)
                                         : strongest(result, word, nullptr).value_or(Tag());
}

bool makes_address(const ir::Instruction& instruction) {
  const auto* cvta = std::get_if<ir::AddressConversion>(&instruction.form);
  if (cvta != nullptr && cvta->to_generic && cvta->space != Space::global) return true;
  const auto is_address = [](const ir::Operand& item) {
    return item.function != nullptr ||
           (item.variable != nullptr && item.variable->space == Space::global);
  };
  return std::ranges::any_of(instruction.operands, is_address) &&
         is_lanewise(instruction.operation);
}

std::vector<u64> parameters_that_reach_addresses(const Program& program) {
  std::unordered_multimap<Slot, Slot> sources;
  std::unordered_map<Slot, u64> loaded;  // The offset in the parameters that a slot is loaded from.
  std::vector<Slot> pending;             // High halves of addresses.
  std::vector<u64> offsets;
  ParameterAddresses parameters(program);
  for (const ir::Function& function : program.functions) {
    for (const ir::Instruction& instruction : function.instructions) {
      parameters.follow(instruction);
      add_sources(instruction, sources);
      for (const ir::Operand& operand : instruction.operands) {
        if (operand.role != Role::address) continue;
        if (operand.is_register() && operand.bits == 64) pending.push_back(operand.slot + 1);
        const std::optional<u64> offset = parameters.offset_of(operand);
        // A tensor map starts with its tensor's address.
        if (offset && instruction.tensor_map_position() == operand.position)
          offsets.push_back(*offset);
        if (offset && instruction.operation == Operation::load)
          for_each_result_word(instruction,
                               [&](Slot slot, int, int byte) { loaded[slot] = *offset + byte; });
      }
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
