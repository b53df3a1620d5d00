#include "sim/capture/element_types.h"

#include <deque>

#include "ref/catalogue/variant.h"
#include "ref/tma/tensor_map.h"

namespace tcsim::sim {
namespace {

/// Returns nothing for a type of under a byte or over eight.
std::optional<ElementType> element_type(Type type) {
  if (type.is_float()) return ElementType::of(type.format);
  if (type.bits < 8 || type.bits > 64) return std::nullopt;
  return ElementType{{type.is_signed() ? 'i' : 'u', static_cast<std::size_t>(type.bytes())}};
}

std::optional<u64> literal_in(const ir::Instruction& instruction, u32 last_position) {
  for (const ir::Operand& operand : instruction.operands) {
    if (operand.is_literal && operand.position <= last_position) return operand.value;
  }
  return std::nullopt;
}

/// How an instruction treats the bits of elements that pass through it.
enum class Handling {
  computes,   ///< It computes with the elements, so its types are theirs.
  scrambles,  ///< It rearranges bits, so the elements' type cannot be told beyond it.
  moves,
  widens,  ///< It may move 16 bits to or from the top of a word, as bfloat16's conversions do.
};

Handling handling_of(const ir::Instruction& instruction) {
  using enum Operation;
  using enum Handling;
  const std::optional<u64> literal = literal_in(instruction, 2);
  switch (instruction.operation) {
    case move:
      return instruction.operand(1).size() == 2 && instruction.types[0].bits == 32 &&
                     !instruction.operand(1)[0].is_register()
                 ? widens
                 : moves;
    case select:
    case shuffle:
    case matrix_transpose:
      return moves;
    case permute_bytes:
      return literal.value_or(0) == 0 ? widens : scrambles;
    case shift_left:
    case shift_right:
      return literal == 16 ? widens : literal.value_or(1) % 8 == 0 ? moves : scrambles;
    case bit_and:
      return one_of(static_cast<u32>(literal.value_or(0)), {0xff, 0xffff}) ? moves
             : static_cast<u32>(literal.value_or(0)) == 0xffff'0000        ? widens
                                                                           : scrambles;
    case bit_or:
      return literal ? scrambles : moves;
    case bitwise:
    case extract_field:
    case insert_field:
      return scrambles;
    case convert:
      return std::ranges::any_of(instruction.types,
                                 [](Type type) { return type.is_float() || type.is_signed(); })
                 ? computes
                 : moves;
    default:
      return computes;
  }
}

bool has_type_in_registers(const ir::Instruction& instruction) {
  return (is_lanewise(instruction.operation) &&
          instruction.operation != Operation::convert_address) ||
         instruction.is_product() ||
         one_of(instruction.operation, {Operation::atomic, Operation::reduction});
}

/// The type that an instruction which computes gives one of its operands.
std::optional<ElementType> operand_type(const ir::Instruction& instruction, u32 position) {
  if (const auto* const* variant = std::get_if<const ref::Variant*>(&instruction.form)) {
    const std::array formats{(*variant)->d, (*variant)->a, (*variant)->b, (*variant)->c};
    return position < formats.size() ? ElementType::of(formats.at(position)) : std::nullopt;
  }
  if (instruction.types.empty() || !has_type_in_registers(instruction)) return std::nullopt;
  if (instruction.operation == Operation::byte_dot_product && one_of(position, {1, 2}))
    return ElementType{{instruction.types.at(position - 1).is_signed() ? 'i' : 'u', 1}};
  const Type type = position == 0
                        ? instruction.types[0]
                        : instruction.types[std::min<u64>(1, instruction.types.size() - 1)];
  return type.kind == Type::Kind::untyped ? std::nullopt : element_type(type);
}

/// The type with the most votes. Floats are also compared and moved as integers, so they prevail.
std::optional<ElementType> prevailing(std::vector<ElementType> votes) {
  if (std::ranges::any_of(votes, &ElementType::is_float))
    std::erase_if(votes, [](const ElementType& type) { return !type.is_float(); });
  std::map<std::string, int> counts;
  for (const ElementType& type : votes) ++counts[type.name()];
  const auto most = std::ranges::max_element(
      votes, {}, [&](const ElementType& type) { return counts[type.name()]; });
  return most == votes.end() ? std::nullopt : std::optional(*most);
}

}  // namespace

/// One walk along the definitions and uses of registers, forwards from the loads of a buffer or
/// backwards from its stores.
class ElementTypes::Search {
 public:
  Search(const ElementTypes& graph, bool forwards) : graph_(graph), forwards_(forwards) {}

  /// `most_bytes` is the size of the smallest access, which an element cannot exceed.
  std::vector<ElementType> votes(std::span<const u32> accesses, std::size_t most_bytes) && {
    most_bytes_ = most_bytes;
    for (const u32 number : accesses) pass_through_memory(number, false);
    for (; !pending_.empty(); pending_.pop_front()) {
      const auto [slot, widened] = pending_.front();
      for (auto [edge, end] = (forwards_ ? graph_.readers_ : graph_.writers_).equal_range(slot);
           edge != end; ++edge)
        visit(edge->second, slot, widened);
    }
    return std::move(votes_);
  }

 private:
  const ir::Instruction& instruction(u32 number) const {
    return *graph_.index_.instructions()[number];
  }

  void vote(std::optional<ElementType> type, bool widened) {
    if (!type) return;
    if (type->dtype == DType::of<float>() && (most_bytes_ == 2 || widened))
      type = ElementType::of(Format::bf16);
    if (type && type->dtype.size <= most_bytes_) votes_.push_back(*type);
  }

  /// Goes on to the registers on the far side of an instruction.
  void cross(u32 number, bool widened) {
    const ir::Instruction& through = instruction(number);
    const u32 last_value =
        one_of(through.operation, {Operation::select, Operation::permute_bytes, Operation::bit_or})
            ? 2
            : 1;
    for (const ir::Operand& operand : through.operands) {
      const bool is_next =
          forwards_ ? operand.is_written()
                    : operand.role == ir::Operand::Role::source && operand.position <= last_value;
      if (is_next && operand.is_register() && operand.bits > 1 && seen_.insert(operand.slot).second)
        pending_.emplace_back(operand.slot, widened);
    }
  }

  /// Goes on from a memory access: into registers, or to the other accesses of its shared memory.
  void pass_through_memory(u32 number, bool widened) {
    if (!crossed_.insert(number).second) return;
    const ir::Instruction& access = instruction(number);
    const bool loads = one_of(access.operation, {Operation::load, Operation::matrix_load});
    const bool stores = one_of(access.operation, {Operation::store, Operation::matrix_store});
    if (forwards_ ? loads : stores) return cross(number, widened);
    if (const auto factor = graph_.sample_.factors.find(number);
        forwards_ && factor != graph_.sample_.factors.end())
      vote(ElementType::of(factor->second), widened);
    for (auto [edge, end] =
             (forwards_ ? graph_.shared_readers_ : graph_.shared_writers_).equal_range(number);
         edge != end; ++edge)
      pass_through_memory(edge->second, widened);
  }

  void visit(u32 number, Slot slot, bool widened) {
    using enum Operation;
    const ir::Instruction& next = instruction(number);
    const u32 position =
        forwards_ ? std::ranges::find_if(next.operands,
                                         [&](const ir::Operand& operand) {
                                           return operand.slot == slot && operand.is_read();
                                         })
                        ->position
                  : 0;
    if (one_of(next.operation, {load, store, matrix_load, matrix_store})) {
      if (!next.types.empty() && next.types.back().is_float())
        vote(element_type(next.types.back()), widened);
      return pass_through_memory(number, widened);
    }
    if (const auto format = graph_.sample_.tmem_accumulator; next.operation == tmem_load && format)
      return vote(ElementType::of(*format), widened);
    const Handling handling = handling_of(next);
    if (handling == Handling::computes) return vote(operand_type(next, position), widened);
    // A selector or a shift count is not an element that passes through.
    const bool is_value =
        position <= (one_of(next.operation, {select, permute_bytes, bit_or}) ? 2 : 1);
    if (handling != Handling::scrambles && is_value)
      cross(number, widened || handling == Handling::widens);
  }

  const ElementTypes& graph_;
  bool forwards_;
  std::size_t most_bytes_ = 0;
  std::deque<std::pair<Slot, bool>> pending_;
  std::set<Slot> seen_;
  std::set<u32> crossed_;
  std::vector<ElementType> votes_;
};

ElementTypes::ElementTypes(const ProgramIndex& index, const Sample& sample)
    : index_(index), sample_(sample) {
  for (u32 number = 0; const ir::Instruction* instruction : index.instructions()) {
    for (const ir::Operand& operand : instruction->operands) {
      if (!operand.is_register() || operand.role == ir::Operand::Role::address) continue;
      if (operand.is_read()) readers_.emplace(operand.slot, number);
      if (operand.is_written()) writers_.emplace(operand.slot, number);
    }
    ++number;
  }
  for (const auto& [writer, reader] : sample.through_shared) {
    shared_readers_.emplace(writer, reader);
    shared_writers_.emplace(reader, writer);
  }
}

std::optional<ElementType> ElementTypes::of(const PointerUse& use) const {
  using enum Operation;
  constexpr std::size_t kWidest = 8;
  std::size_t most_bytes = kWidest;
  std::vector<ElementType> declared;  // The types that the accesses themselves name.
  std::vector<ElementType> untyped;
  if (use.tensor_map) {
    ref::TensorDescriptor map;
    map.bytes = *use.tensor_map;
    const ref::TensorType* given = map.type();
    const auto type =
        given == nullptr || given->bits < 8 ? std::nullopt : ptx::find_type(given->ptx);
    if (!type || type->is_float() || type->is_signed())
      return type ? element_type(*type) : std::nullopt;
    most_bytes = type->bytes();
    untyped.push_back(element_type(*type).value_or(ElementType{}));
  }

  std::vector<u32> reads;
  std::vector<u32> writes;
  for (const u32 number : use.instructions) {
    const ir::Instruction& access = *index_.instructions()[number];
    if (one_of(access.operation, {hint, call, tensor_map_copy, tensor_map_replace})) continue;
    // A tensor copy reads only its tensor map from this buffer, so the buffer has no elements.
    if (!use.tensor_map && access.tensor_map_position()) return std::nullopt;
    (one_of(access.operation, {load, matrix_load, async_copy, bulk_load}) ? reads : writes)
        .push_back(number);
    if (access.memory.bytes != 0)
      most_bytes = std::min<std::size_t>(most_bytes, access.memory.bytes);
    const auto type = access.types.empty() ? std::nullopt : element_type(access.types.back());
    if (!type) continue;
    const bool says =
        type->dtype.kind != 'u' || type->format || access.memory.access == AccessKind::atomic;
    (says ? declared : untyped).push_back(*type);
  }

  std::vector<ElementType> votes = Search(*this, true).votes(reads, most_bytes);
  for (const std::vector<ElementType>& more :
       {Search(*this, false).votes(writes, most_bytes), declared})
    votes.insert(votes.end(), more.begin(), more.end());
  if (const auto type = prevailing(votes)) return type;
  const auto narrowest = std::ranges::min_element(
      untyped, {}, [](const ElementType& type) { return type.dtype.size; });
  return narrowest == untyped.end() ? std::nullopt : std::optional(*narrowest);
}

}  // namespace tcsim::sim
