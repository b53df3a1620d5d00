#include "sim/program/decoder.h"

#include "sim/machine/cluster.h"
#include "sim/program/special_registers.h"

namespace tcsim::sim {
namespace {

using Kind = ptx::Operand::Kind;

[[noreturn]] void misplaced(const ptx::Operand& operand, std::string_view wanted) {
  constexpr std::array<std::string_view, 8> kKinds{"a number",   "a number", "a number", "",
                                                   "an address", "a vector", "a list",   "a pair"};
  const std::string found = operand.kind == Kind::name
                                ? fmt::format("'{}'", operand.name)
                                : std::string(kKinds.at(static_cast<std::size_t>(operand.kind)));
  bad_input("{} stands where {} belongs", found, wanted);
}

std::vector<Slot> words_of(const std::vector<Slot>& slots, Type type) {
  std::vector<Slot> words;
  for (const Slot slot : slots) {
    for (int word = 0; word < type.words(); ++word) words.push_back(slot + word);
  }
  return words;
}

}  // namespace

Decoder::Decoder(Linker& linker, const Routine& routine, const ptx::Statement& statement,
                 std::vector<std::string_view> modifiers, const BuildOptions& options)
    : Modifiers(std::move(modifiers)),
      linker_(linker),
      routine_(routine),
      statement_(statement),
      options_(options) {
  if (statement.guard)
    guard_ = source(Operand{Kind::name, 0, statement.guard->name}, ptx::kPredicate);
  if (!options.observed) return;
  usage_ = std::make_shared<Usage>();
  emit([usage = usage_](Warp& warp, LaneMask lanes) {
    if (Listener* listener = warp.cluster().listener())
      listener->on_step({warp, warp.actor(lanes), *usage});
  });
}

void Decoder::list_operands() {
  for (const Operand& whole : statement_.operands) {
    std::vector<Usage::Item>& list = usage_->operands.emplace_back();
    for (const Operand& item : one_of(whole.kind, {Kind::vector, Kind::pair})
                                   ? std::span(whole.items)
                                   : std::span(&whole, 1)) {
      const Symbol symbol = lookup(item);
      const auto reg =
          symbol.is_register() && symbol.variable->width > 1 ? std::nullopt : find_register(item);
      list.push_back({&item, reg ? reg->slot : kNoSlot, reg ? reg->type.bits : 0});
    }
    int widest = 0;
    for (const Usage::Item& item : list) widest = std::max(widest, item.bits);
    for (Usage::Item& item : list)
      item.bits = item.bits != 0 ? item.bits : widest != 0 ? widest : 32;
  }
}

void Decoder::require(ref::Availability targets) const {
  if (!targets.includes(target())) {
    bad_input("it needs .target {}, not {}", targets.describe(), ref::to_string(target()));
  }
}

const ptx::Operand& Decoder::operand(std::size_t index) {
  if (index >= operand_count()) bad_input("it needs more than {} operands", operand_count());
  operands_used_ = std::max(operands_used_, index + 1);
  return statement_.operands[index];
}

Symbol Decoder::lookup(const Operand& operand) const {
  if (operand.kind != Kind::name) return {};
  return linker_.lookup(*routine_.source, statement_.scope, operand.name);
}

std::optional<Decoder::Register> Decoder::find_register(const Operand& operand) const {
  if (operand.kind != Kind::name) return std::nullopt;
  const std::size_t dot = std::min(operand.name.find('.'), operand.name.size());
  const Symbol symbol =
      linker_.lookup(*routine_.source, statement_.scope, operand.name.substr(0, dot));
  if (!symbol.is_register()) return std::nullopt;
  const ptx::Variable& reg = *symbol.variable;
  const std::string_view suffix = operand.name.substr(dot);
  if (reg.width == 1 && suffix.empty()) return Register{linker_.slot_of(symbol), reg.type};
  const std::size_t element = suffix.size() == 2 ? std::string_view("xyzwrgba").find(suffix[1]) : 8;
  if (reg.width == 1 || element >= 8 || std::cmp_greater_equal(element % 4, reg.width))
    misplaced(operand, "a scalar register");
  return Register{static_cast<Slot>(linker_.slot_of(symbol) + element % 4 * reg.type.words()),
                  reg.type};
}

int Decoder::register_bits(const Operand& operand, int otherwise) const {
  const auto reg = find_register(operand);
  return reg ? reg->type.bits : otherwise;
}

void Decoder::check_fit(const Operand& operand, const Register& reg, Type type, Fit fit) const {
  if (type.is_predicate() != reg.type.is_predicate())
    misplaced(operand, type.is_predicate() ? "a predicate" : "a number");
  if (reg.type.bits < type.bits || (reg.type.bits > type.bits && fit == Fit::exact)) {
    bad_input("'{}' has {} bits, where {} belong", operand.name, reg.type.bits, type.bits);
  }
}

std::vector<ptx::Operand> Decoder::items(const Operand& vector, int count) {
  std::vector<Operand> list{vector};
  if (vector.kind == Kind::vector) {
    list = vector.items;
  } else if (const Symbol symbol = lookup(vector);
             symbol.is_register() && one_of(symbol.variable->width, {2, 4})) {
    list.clear();
    for (int i = 0; i < symbol.variable->width; ++i) {
      names_.push_back(std::make_unique<std::string>(fmt::format("{}.{}", vector.name, "xyzw"[i])));
      list.push_back({Kind::name, 0, *names_.back()});
    }
  }
  if (count != 0 && std::ssize(list) != count)
    bad_input("a vector has {} elements, where {} belong", list.size(), count);
  return list;
}

Slot Decoder::computed(int words, std::function<u64(const Warp&, int)> value) {
  const Slot slot = linker_.allocate(words);
  Op& op = append(Flow::plain);
  op.guard = kNoSlot;
  op.action = action_of([slot, words, value = std::move(value)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) { warp.write(slot, words, lane, value(warp, lane)); });
  });
  return slot;
}

Slot Decoder::source(const Operand& operand, Type type, Fit fit) {
  if (operand.kind == Kind::vector && operand.items.size() == 1)
    return source(operand.items[0], type, fit);
  if (operand.is_literal()) return constant(ptx::literal_bits(operand, type), type.words());
  if (operand.kind != Kind::name) misplaced(operand, "a register or a constant");
  if (operand.negated && !type.is_predicate()) bad_input("only a predicate can have '!'");

  if (const auto reg = find_register(operand)) {
    check_fit(operand, *reg, type, fit);
    const Slot slot = reg->slot;
    note_use(slot, false);
    if (operand.negated)
      return computed(1, [slot](const Warp& warp, int lane) { return warp[slot][lane] ^ 1; });
    if (operand.value == 0) return slot;
    if (type.is_predicate() || type.bits > 64) misplaced(operand, "a register without an offset");
    return value_of({Space::generic, slot, type.words() == 2, operand.value}, type.words());
  }
  const Symbol symbol = lookup(operand);
  const bool holds_address = type.bits == 32 || type.bits == 64;
  if (symbol.variable != nullptr && holds_address)
    return value_of(locate(*symbol.variable, operand.value), type.words());
  if (symbol.function != nullptr && holds_address)
    return constant(linker_.address_of(*symbol.function), type.words());
  if (symbol) misplaced(operand, "a register or a constant");

  const auto special = find_special_register(operand.name);
  if (!special) bad_input("'{}' is not declared", operand.name);
  if (operand.negated || operand.value != 0 || type.bits > 64 ||
      type.is_predicate() != (operand.name == "%is_explicit_cluster")) {
    misplaced(operand, "an ordinary register");
  }
  linker_.program().uses_reserved_shared |= operand.name.starts_with("%reserved_smem");
  if (special->changes) return computed(2, special->value);
  return linker_.preset(fmt::format("{}/{}", operand.name, type.words()),
                        {0, type.words(), special->value});
}

Slot Decoder::destination(const Operand& operand, Type type, Fit fit) {
  if (operand.kind == Kind::vector && operand.items.size() == 1)
    return destination(operand.items[0], type, fit);
  if (operand.kind == Kind::name && operand.name == "_") return linker_.sink();
  const auto reg = find_register(operand);
  if (!reg && operand.kind == Kind::name && !lookup(operand) &&
      !find_special_register(operand.name)) {
    bad_input("'{}' is not declared", operand.name);
  }
  if (!reg || operand.negated || operand.value != 0) misplaced(operand, "a register");
  check_fit(operand, *reg, type, fit);
  note_use(reg->slot, true);
  for (int word = 0; usage_ && word < reg->type.words(); ++word)
    usage_->written.push_back(reg->slot + word);
  // An instruction extends its result to a whole word; the register's further words follow here.
  for (int word = type.words(); word < reg->type.words(); ++word) {
    afterwards_.push_back(action_of(
        [slot = reg->slot + word, extend_sign = type.is_signed()](Warp& warp, LaneMask lanes) {
          Lanes top{};
          for (int lane = 0; extend_sign && lane < kWarpSize; ++lane)
            top[lane] = 0 - (warp[slot - 1][lane] >> 31);
          warp.assign(slot, top, lanes);
        }));
  }
  return reg->slot;
}

std::pair<Slot, Slot> Decoder::destination_pair(std::size_t index, Type type) {
  const Operand& both = operand(index);
  if (both.kind != Kind::pair) return {destination(both, type), linker_.sink()};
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

std::vector<Slot> Decoder::async_words(std::size_t index, int count, bool written) {
  is_async_use_ = true;
  std::vector<Slot> words =
      written ? destination_words(index, count, ptx::kB32) : source_words(index, count, ptx::kB32);
  is_async_use_ = false;
  return words;
}

/// ptxas waits for a wgmma before any other use of its accumulator, and the chip for a tcgen05.ld
/// before a use of its result. So does the op that this puts before the statement.
void Decoder::note_use(Slot slot, bool written) {
  const AsyncRole role = linker_.async_role(slot);
  if (role == AsyncRole::none || is_async_use_) return;
  if (!uses_) {
    uses_ = std::make_shared<Uses>();
    append(Flow::plain).action = action_of([uses = uses_](Warp& warp, LaneMask lanes) {
      if (uses->loaded) {
        if (std::exchange(warp.has_unused_loads, false))
          warp.wait_for_all(AsyncUnit::tensor_load, kAllLanes);
        return;
      }
      if (Listener* listener = warp.cluster().listener())
        listener->on_registers({warp.actor(lanes), uses->read, uses->written});
      if (uses->accumulator) warp.settle(AsyncUnit::product);
    });
  }
  (written ? uses_->written : uses_->read).push_back(slot);
  uses_->accumulator |= role == AsyncRole::accumulator;
  uses_->loaded |= role == AsyncRole::loaded;
}

s64 Decoder::immediate(std::size_t index, s64 least, s64 most) {
  const Operand& number = operand(index);
  if (number.kind != Kind::integer) misplaced(number, "an integer constant");
  const auto value = static_cast<s64>(number.value);
  if (value < least || value > most)
    bad_input("operand {} is {}, but must be from {} to {}", index + 1, value, least, most);
  return value;
}

bool Decoder::is_constant(std::size_t index) {
  const auto reg = find_register(operand(index));
  return reg ? linker_.dataflow().constants.contains(reg->slot) : operand(index).is_literal();
}

const Fusion* Decoder::fusion() const {
  const auto found = linker_.dataflow().fusions.find(&statement_);
  return found == linker_.dataflow().fusions.end() ? nullptr : &found->second;
}

Address Decoder::locate(const ptx::Variable& variable, u64 offset) {
  offset += linker_.address_of(variable);
  if (variable.space == Space::shared) {
    const auto base = [](const Warp& warp, int) -> u64 { return warp.cta().shared_base(); };
    return {Space::shared, linker_.preset("shared base", {0, 1, base}), false, offset};
  }
  if (one_of(variable.space, {Space::local, Space::param}) &&
      !linker_.is_kernel_parameter(variable)) {
    return {Space::local, routine_.frame, false, offset};
  }
  return {variable.space, constant(0, 2), true, offset};
}

Slot Decoder::value_of(const Address& address, int words) {
  if (address.base == constant(0, 2)) return constant(address.offset, words);
  const auto value = [address](const Warp& warp, int lane) {
    return warp.read(address.base, address.wide ? 2 : 1, lane) + address.offset;
  };
  if (address.space != Space::shared) return computed(words, value);
  return linker_.preset(fmt::format("shared {}/{}", address.offset, words), {0, words, value});
}

Address Decoder::address(std::size_t index, Space space) {
  const Operand& brackets = operand(index);
  if (brackets.kind != Kind::address || brackets.items.size() != 1)
    misplaced(brackets, "an address in [ ]");
  return address_of(brackets.items[0], space);
}

Address Decoder::address_of(const Operand& inside, Space space) {
  if (inside.kind == Kind::integer) return {space, constant(0, 2), true, inside.value};
  if (const auto reg = find_register(inside)) {
    if (reg->type.bits != 32 && reg->type.bits != 64)
      misplaced(inside, "a register of 32 or 64 bits");
    return {space, reg->slot, reg->type.bits == 64, inside.value};
  }
  const Symbol symbol = lookup(inside);
  if (!symbol && inside.kind == Kind::name) bad_input("'{}' is not declared", inside.name);
  if (symbol.variable == nullptr) misplaced(inside, "a register or a variable");
  const Space declared = symbol.variable->space;
  if (space != Space::generic && space != declared &&
      !(space == Space::cluster_shared && declared == Space::shared)) {
    bad_input("'{}' is in .{}, not in .{}", inside.name, name(declared), name(space));
  }
  return locate(*symbol.variable, inside.value);
}

std::size_t Decoder::label(const Operand& operand) const {
  const Symbol symbol = lookup(operand);
  if (!symbol && operand.kind == Kind::name) bad_input("there is no label '{}'", operand.name);
  if (symbol.label == nullptr) misplaced(operand, "a label");
  return symbol.label->statement;
}

Home Decoder::home(const Operand& operand) {
  if (const auto reg = find_register(operand))
    return {reg->slot, 0, static_cast<u32>(reg->type.bytes())};
  if (operand.is_literal()) return {constant(operand.value, 2), 0, 8};
  const ptx::Variable* variable = lookup(operand).variable;
  if (variable == nullptr || variable->space != Space::param ||
      linker_.is_kernel_parameter(*variable)) {
    misplaced(operand, "a register or a .param variable");
  }
  return {kNoSlot, static_cast<u32>(linker_.address_of(*variable)),
          static_cast<u32>(variable->bytes())};
}

Op& Decoder::append(Flow flow) {
  Op& op = linker_.program().ops.emplace_back();
  op.flow = flow;
  op.guard = guard_;
  op.guard_negated = statement_.guard && statement_.guard->negated;
  op.statement = &statement_;
  return op;
}

void Decoder::emit_action(std::unique_ptr<const Action> action, Flow flow) {
  append(flow).action = std::move(action);
}

void Decoder::emit_branch(std::size_t statement) {
  append(Flow::branch).target = static_cast<u32>(statement);
}

void Decoder::emit_meeting(Meeting meeting) {
  append(Flow::meeting).meeting = std::make_unique<Meeting>(std::move(meeting));
}

void Decoder::finish() {
  if (!remaining().empty()) bad_input("the modifier '.{}' does not belong here", remaining()[0]);
  if (operands_used_ < operand_count())
    bad_input("it takes {} operands, not {}", operands_used_, operand_count());
  if (usage_) list_operands();
  for (auto& action : afterwards_) emit_action(std::move(action));
}

}  // namespace tcsim::sim
