#include "sim/isa/decoder.h"

#include "sim/isa/lanewise.h"

#include "sim/isa/lanewise.h"

#include "sim/isa/special_registers.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

using ir::Symbol;
using Syntax = ptx::Operand::Kind;

[[noreturn]] void misplaced(const ptx::Operand& operand, std::string_view wanted) {
  constexpr std::array<std::string_view, 8> kKinds{"a number",   "a number", "a number", "",
                                                   "an address", "a vector", "a list",   "a pair"};
  const std::string found = operand.kind == Syntax::name
                                ? fmt::format("'{}'", operand.name)
                                : std::string(kKinds.at(static_cast<std::size_t>(operand.kind)));
  bad_input("{} stands where {} belongs", found, wanted);
}

[[noreturn]] void undeclared(const ptx::Operand& operand) {
  throw ptx::UndeclaredName(fmt::format("'{}' is not declared", operand.name));
}

void check_fit(const ptx::Operand& operand, Type declared, Type type, Fit fit) {
  if (type.is_predicate() != declared.is_predicate())
    misplaced(operand, type.is_predicate() ? "a predicate" : "a number");
  if (declared.bits < type.bits || (declared.bits > type.bits && fit == Fit::exact)) {
    bad_input("'{}' has {} bits, where {} belong", operand.name, declared.bits, type.bits);
  }
}

std::vector<Slot> words_of(const std::vector<Slot>& slots, Type type) {
  std::vector<Slot> words;
  for (const Slot slot : slots) {
    for (int word = 0; word < type.words(); ++word) words.push_back(slot + word);
  }
  return words;
}

}  // namespace

Decoder::Decoder(BuildContext& context, const ir::Function& function,
                 const ptx::Statement& statement, std::vector<std::string_view> modifiers,
                 ir::Instruction& instruction)
    : Modifiers(std::move(modifiers)),
      Body(context, instruction),
      function_(function),
      statement_(statement) {
  instruction.text = statement.opcode;
  instruction.opcode_id =
      context.opcode_ids.try_emplace(instruction.text, context.opcode_ids.size()).first->second;
  instruction.line = statement.line;
  instruction.location = statement.location;
  instruction.operand_count = static_cast<u32>(operand_count());
  instruction.operands.reserve(operand_count());
  instruction.flushes = has("ftz");
  instruction.saturates = has("sat");
  instruction.keeps_high_half = has("hi");
  if (!statement.guard) return;
  const Slot guard = source(Operand{Syntax::name, 0, statement.guard->name}, ptx::kPredicate);
  instruction.guard = std::exchange(instruction.operands, {}).front();
  instruction.guard.slot = guard;
  instruction.guard.negated = statement.guard->negated;
}

std::optional<ref::Rounding> Decoder::rounding(std::string_view choices) {
  const std::string_view word = take_any(choices);
  if (word.empty()) return std::nullopt;
  return instruction_.rounding =
             word == "rna" ? ref::Rounding::nearest_away
                           : static_cast<ref::Rounding>(std::string_view("nzmp").find(word[1]));
}

void Decoder::accesses(AccessKind kind, Space space, u32 bytes, Proxy proxy) {
  ir::MemoryEffect& memory = instruction_.memory;
  memory.access = kind;
  memory.space = space;
  memory.bytes = bytes;
  memory.proxy = proxy;
}

ir::Operand& Decoder::add_operand(const Operand& item, Role role,
                                  const std::optional<Register>& reg) {
  // The name of an element of a vector register does not outlive the decoder.
  const bool is_element = !element_names_.empty() && contains(item.name, '.');
  return instruction_.operands.emplace_back(
      ir::Operand{.position = position_,
                  .role = role,
                  .negated = item.negated,
                  .is_literal = item.is_literal(),
                  .slot = reg ? reg->slot : kNoSlot,
                  .bits = reg ? reg->type.bits : 32,
                  .value = item.value,
                  .name = is_element ? statement_.operands[position_].name : item.name});
}

void Decoder::require(ref::Availability targets) const {
  if (!targets.includes(target())) {
    bad_input("it needs .target {}, not {}", targets.describe(), ref::to_string(target()));
  }
}

const ptx::Operand& Decoder::operand(std::size_t index) {
  if (index >= operand_count()) bad_input("it needs more than {} operands", operand_count());
  position_ = static_cast<u32>(index);
  operands_used_ = std::max(operands_used_, index + 1);
  return statement_.operands[index];
}

ir::Symbol Decoder::lookup(const Operand& operand) const {
  if (operand.kind != Syntax::name) return {};
  return context_.linker.lookup(*function_.source, statement_.scope, operand.name);
}

std::optional<Decoder::Register> Decoder::find_register(const Operand& operand) const {
  if (operand.kind != Syntax::name) return std::nullopt;
  const std::size_t dot = std::min(operand.name.find('.'), operand.name.size());
  const Symbol symbol =
      context_.linker.lookup(*function_.source, statement_.scope, operand.name.substr(0, dot));
  if (!symbol.is_register()) return std::nullopt;
  const ptx::Variable& reg = *symbol.variable;
  const std::string_view suffix = operand.name.substr(dot);
  if (reg.width == 1 && suffix.empty()) return Register{context_.linker.slot_of(symbol), reg.type};
  const std::size_t element = suffix.size() == 2 ? std::string_view("xyzwrgba").find(suffix[1]) : 8;
  if (reg.width == 1 || element >= 8 || std::cmp_greater_equal(element % 4, reg.width))
    misplaced(operand, "a scalar register");
  return Register{
      static_cast<Slot>(context_.linker.slot_of(symbol) + element % 4 * reg.type.words()),
      reg.type};
}

int Decoder::register_bits(const Operand& operand, int otherwise) const {
  const auto reg = find_register(operand);
  return reg ? reg->type.bits : otherwise;
}

std::vector<ptx::Operand> Decoder::items(const Operand& vector, int count) {
  std::vector<Operand> list{vector};
  if (vector.kind == Syntax::vector) {
    list = vector.items;
  } else if (const Symbol symbol = lookup(vector);
             symbol.is_register() && one_of(symbol.variable->width, {2, 4})) {
    list.clear();
    for (int i = 0; i < symbol.variable->width; ++i) {
      element_names_.push_back(
          std::make_unique<std::string>(fmt::format("{}.{}", vector.name, "xyzw"[i])));
      list.push_back({Syntax::name, 0, *element_names_.back()});
    }
  }
  if (count != 0 && std::ssize(list) != count)
    bad_input("a vector has {} elements, but must have {}", list.size(), count);
  return list;
}

Slot Decoder::computed(int words, std::function<u64(const Warp&, int)> value) {
  const Slot slot = temporary(words);
  emit([slot, words, value = std::move(value)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) { warp.write(slot, words, lane, value(warp, lane)); });
  }).guard = kNoSlot;
  return slot;
}

Slot Decoder::source(const Operand& operand, Type type, Fit fit) {
  if (operand.kind == Syntax::vector && operand.items.size() == 1)
    return source(operand.items[0], type, fit);
  const auto reg = find_register(operand);
  ir::Operand& item = add_operand(operand, Role::source, reg);
  if (operand.is_literal()) return constant(ptx::literal_bits(operand, type), type.words());
  if (operand.kind != Syntax::name) misplaced(operand, "a register or a constant");
  if (operand.negated && !type.is_predicate()) bad_input("only a predicate can have '!'");
  if (reg) {
    check_fit(operand, reg->type, type, fit);
    return read_register(operand, *reg, type);
  }

  const Symbol symbol = lookup(operand);
  if (!symbol) return read_special_register(operand, type);
  item.variable = symbol.variable;
  item.function = symbol.function;
  const bool holds_address = type.bits == 32 || type.bits == 64;
  if (symbol.variable != nullptr && holds_address)
    return value_of(locate(*symbol.variable, operand.value), type.words());
  if (symbol.function != nullptr && holds_address)
    return constant(context_.linker.address_of(*symbol.function), type.words());
  misplaced(operand, "a register or a constant");
}

Slot Decoder::read_register(const Operand& operand, const Register& reg, Type type) {
  const Slot slot = reg.slot;
  if (operand.negated) {
    const Slot negated = temporary(1);
    map_slots<u32, u32>(*this, negated, {slot}, [](u32 holds) { return holds ^ 1; });
    return negated;
  }
  if (operand.value == 0) return slot;
  if (type.is_predicate() || type.bits > 64) misplaced(operand, "a register without an offset");
  return value_of({Space::generic, slot, type.words() == 2, operand.value}, type.words());
}

Slot Decoder::read_special_register(const Operand& operand, Type type) {
  const auto special = find_special_register(operand.name);
  // A later version may have more special registers, but none is named like %r7.
  if (!special && operand.name.starts_with('%') && operand.name.size() > 8)
    bad_input("'{}' is not declared", operand.name);
  if (!special) undeclared(operand);
  if (operand.negated || operand.value != 0 || type.bits > 64 ||
      type.is_predicate() != (operand.name == "%is_explicit_cluster")) {
    misplaced(operand, "an ordinary register");
  }
  context_.program.uses_reserved_shared |= operand.name.starts_with("%reserved_smem");
  instruction_.reads_hidden_state |= special->changes;
  if (special->changes) return computed(2, special->value);
  return preset(fmt::format("{}/{}", operand.name, type.words()),
                {0, type.words(), special->value, special->is_by_lane});
}

Slot Decoder::destination(const Operand& operand, Type type, Fit fit) {
  if (operand.kind == Syntax::vector && operand.items.size() == 1)
    return destination(operand.items[0], type, fit);
  const auto reg = find_register(operand);
  add_operand(operand, Role::destination, reg);
  if (operand.kind == Syntax::name && operand.name == "_") return sink();
  if (!reg && operand.kind == Syntax::name && !lookup(operand) &&
      !find_special_register(operand.name)) {
    undeclared(operand);
  }
  if (!reg || operand.negated || operand.value != 0) misplaced(operand, "a register");
  check_fit(operand, reg->type, type, fit);
  // An instruction extends its result to a whole word; the register's further words follow here.
  for (int word = type.words(); word < reg->type.words(); ++word)
    extensions_.push_back({reg->slot + word, type.is_signed() ? ~0U : 0});
  return reg->slot;
}

std::pair<Slot, Slot> Decoder::destination_pair(std::size_t index, Type type) {
  const Operand& both = operand(index);
  if (both.kind != Syntax::pair) return {destination(both, type), sink()};
  return {destination(both.items[0], type), destination(both.items[1], ptx::kPredicate)};
}

std::vector<Slot> Decoder::source_words(std::size_t index, int count, Type type, Fit fit) {
  std::vector<Slot> slots;
  for (const Operand& item : items(operand(index), count)) slots.push_back(source(item, type, fit));
  return words_of(slots, type);
}

std::vector<Slot> Decoder::destination_words(std::size_t index, int count, Type type, Fit fit) {
  std::vector<Slot> slots;
  for (const Operand& item : items(operand(index), count))
    slots.push_back(destination(item, type, fit));
  return words_of(slots, type);
}

std::vector<Slot> Decoder::async_words(std::size_t index, int count, Role role) {
  std::vector<Slot> words = role == Role::source ? source_words(index, count, ptx::kB32)
                                                 : destination_words(index, count, ptx::kB32);
  for (ir::Operand& item : std::span(instruction_.operands).last(words.size())) {
    item.role = role;
    item.in_flight = true;
  }
  return words;
}

s64 Decoder::immediate(std::size_t index, s64 least, s64 most) {
  const Operand& number = operand(index);
  if (number.kind != Syntax::integer) misplaced(number, "an integer constant");
  add_operand(number, Role::source, {});
  const auto value = static_cast<s64>(number.value);
  if (value < least || value > most)
    bad_input("operand {} is {}, but must be from {} to {}", index + 1, value, least, most);
  return value;
}

Address Decoder::locate(const ptx::Variable& variable, u64 offset) {
  offset += context_.linker.address_of(variable);
  if (variable.space == Space::shared) {
    const auto base = [](const Warp& warp, int) -> u64 { return warp.cta().shared_base(); };
    return {Space::shared, preset("shared base", {0, 1, base}), false, offset};
  }
  if (one_of(variable.space, {Space::local, Space::param}) &&
      !context_.linker.is_kernel_parameter(variable)) {
    return {Space::local, function_.frame, false, offset};
  }
  return {variable.space, constant(0, 2), true, offset};
}

Slot Decoder::value_of(const Address& address, int words) {
  if (address.base == constant(0, 2)) return constant(address.offset, words);
  const auto value = [address](const Warp& warp, int lane) {
    return warp.read(address.base, address.wide ? 2 : 1, lane) + address.offset;
  };
  if (address.space != Space::shared) return computed(words, value);
  return preset(fmt::format("shared {}/{}", address.offset, words), {0, words, value});
}

Address Decoder::address(std::size_t index, Space space) {
  const Operand& brackets = operand(index);
  if (brackets.kind != Syntax::address || brackets.items.size() != 1)
    misplaced(brackets, "an address in [ ]");
  return address_of(brackets.items[0], space);
}

Address Decoder::address_of(const Operand& inside, Space space) {
  const auto reg = find_register(inside);
  ir::Operand& item = add_operand(inside, Role::address, reg);
  item.space = space;
  if (inside.kind == Syntax::integer) return {space, constant(0, 2), true, inside.value};
  if (reg) {
    if (reg->type.bits != 32 && reg->type.bits != 64)
      misplaced(inside, "a register of 32 or 64 bits");
    return {space, reg->slot, reg->type.bits == 64, inside.value};
  }
  const Symbol symbol = lookup(inside);
  if (!symbol && inside.kind == Syntax::name) undeclared(inside);
  if (symbol.variable == nullptr) misplaced(inside, "a register or a variable");
  item.variable = symbol.variable;
  const Space declared = symbol.variable->space;
  if (space != Space::generic && space != declared &&
      !(space == Space::cluster_shared && declared == Space::shared)) {
    bad_input("'{}' is in .{}, not in .{}", inside.name, name(declared), name(space));
  }
  return locate(*symbol.variable, inside.value);
}

void Decoder::add_target(const Operand& label) {
  const Symbol symbol = lookup(label);
  if (!symbol && label.kind == Syntax::name)
    throw ptx::UndeclaredName(fmt::format("there is no label '{}'", label.name));
  if (symbol.label == nullptr) misplaced(label, "a label");
  instruction_.targets.push_back(static_cast<u32>(symbol.label->statement));
}

ir::ValueLocation Decoder::location(const Operand& operand, Role role) {
  const auto reg = find_register(operand);
  ir::Operand& item = add_operand(operand, role, reg);
  if (reg) return {reg->slot, 0, static_cast<u32>(reg->type.bytes())};
  if (operand.is_literal()) return {constant(operand.value, 2), 0, 8};
  const ptx::Variable* variable = item.variable = lookup(operand).variable;
  if (variable == nullptr || variable->space != Space::param ||
      context_.linker.is_kernel_parameter(*variable)) {
    misplaced(operand, "a register or a .param variable");
  }
  return {kNoSlot, static_cast<u32>(context_.linker.address_of(*variable)),
          static_cast<u32>(variable->bytes())};
}

Body Decoder::finish() && {
  if (!remaining().empty()) bad_input("the modifier '.{}' does not belong here", remaining()[0]);
  if (operands_used_ < operand_count())
    bad_input("it takes {} operands, not {}", operands_used_, operand_count());
  for (const Extension top : extensions_) {
    emit_after_passes([top](Body& body) {
      map_slots<u32, s32>(body, top.slot, {top.slot - 1}, [mask = top.sign_mask](s32 below) {
        return static_cast<u32>(below >> 31) & mask;
      });
    });
  }

  std::vector<ir::Operand>& items = instruction_.operands;
  if (!std::ranges::is_sorted(items, {}, &ir::Operand::position))
    std::ranges::stable_sort(items, {}, &ir::Operand::position);
  for (ir::Operand& item : items) {
    if (item.is_register()) continue;
    const std::span<const ir::Operand> vector = instruction_.operand(item.position);
    const auto reg = std::ranges::find_if(vector, &ir::Operand::is_register);
    if (reg != vector.end()) item.bits = reg->bits;
  }
  return std::move(static_cast<Body&>(*this));
}

}  // namespace tcsim::sim
