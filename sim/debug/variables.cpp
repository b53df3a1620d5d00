#include "sim/debug/variables.h"

#include "sim/debug/machine_state.h"

namespace tcsim::sim {
namespace {

using Entry = DebugEntry;
using Kind = NumberType::Kind;

/// The warp in focus, and its place in the code.
struct WarpContext {
  explicit WarpContext(Debugger& debugger)
      : actor(debugger.position()),
        warp(debugger.focus()),
        function(flow::current_function(warp, std::countr_zero(actor.lanes))),
        statement(&actor.instruction() - function.instructions.data()) {}

  Place in_register(int lane, Slot slot) const {
    return {true, warp.cluster().index_of(warp) * kWarpSize + lane, slot};
  }

  /// The mention of a register that is nearest to the warp, since a block may declare a name anew.
  const ir::Operand* mention_of(std::string_view name) const {
    const ir::Operand* nearest = nullptr;
    std::ptrdiff_t least = std::ssize(function.instructions);
    for (std::ptrdiff_t i = 0; i < std::ssize(function.instructions); ++i) {
      const auto consider = [&](const ir::Operand& operand) {
        if (operand.name != name || std::abs(i - statement) >= least) return;
        least = std::abs(i - statement);
        nearest = &operand;
      };
      function.instructions[i].for_each_read(consider);
      function.instructions[i].for_each_write(consider);
    }
    return nearest;
  }

  Actor actor;
  Warp& warp;
  const ir::Function& function;
  std::ptrdiff_t statement;
};

NumberType type_of_register(const ir::Function& function, const ir::Operand& wanted) {
  for (const ir::Instruction& each : function.instructions) {
    const bool is_result = std::ranges::any_of(each.operands, [&](const ir::Operand& operand) {
      return operand.slot == wanted.slot && operand.is_written();
    });
    if (!is_result) continue;
    if (const auto* variant = std::get_if<const ref::Variant*>(&each.form);
        variant != nullptr && bit_width((*variant)->d) == wanted.bits)
      return NumberType::of((*variant)->d);
    if (!each.types.empty() && each.types[0].is_float() &&
        each.types[0].element_bits() == wanted.bits)
      return NumberType::of(each.types[0].format);
  }
  return {wanted.bits > 32   ? Kind::hexadecimal
          : wanted.bits == 1 ? Kind::unsigned_integer
                             : Kind::signed_integer,
          std::min(wanted.bits, 64)};
}

/// Where a variable's bytes are.
struct Storage {
  std::function<Place(int lane, u64 offset)> place;
  bool is_by_lane = true;
  int most_bits = 64;  ///< The width of the register that holds the variable.
};

/// Lists the variables of the scopes that hold the warp's instruction.
class ScopeReader {
 public:
  explicit ScopeReader(Debugger& debugger) : info_(debugger.launch().debug_info()), at_(debugger) {}

  std::vector<SourceVariable> read() && {
    read_scope(info_.root);
    return std::move(out_);
  }

 private:
  /// Limits on a structure's nesting and members, which damaged information could make endless.
  static constexpr int kMostDepth = 16;
  static constexpr std::size_t kMostVariables = 4096;

  std::optional<std::ptrdiff_t> statement_of(std::string_view label) const {
    for (const ptx::Scope& scope : at_.function.source->scopes) {
      const auto found = scope.names.find(label);
      if (found != scope.names.end() && std::holds_alternative<ptx::Label>(found->second))
        return std::get<ptx::Label>(found->second).statement;
    }
    return std::nullopt;
  }

  bool is_between(std::string_view low, std::string_view high) const {
    const auto first = statement_of(low);
    return first && *first <= at_.statement && at_.statement < statement_of(high);
  }

  void read_scope(const Entry& scope) {
    for (const Entry* child : scope.children) {
      const Entry::Attribute* low = child->find(Entry::kLowPc);
      const Entry::Attribute* high = child->find(Entry::kHighPc);
      if (one_of(child->tag, {Entry::kUnit, Entry::kNamespace}) ||
          (low != nullptr && high != nullptr && is_between(low->text, high->text)))
        read_scope(*child);
    }
    // Variables outside functions are mostly the toolkit's own.
    if (scope.find(Entry::kHighPc) == nullptr || scope.tag == Entry::kUnit) return;
    for (const Entry* child : scope.children) {
      if (!one_of(child->tag, {Entry::kVariable, Entry::kParameter})) continue;
      const Entry* origin = info_.follow(*child, Entry::kAbstractOrigin);
      const Entry& declaration = origin != nullptr ? *origin : *child;
      if (const Entry::Attribute* name = declaration.find(Entry::kName))
        add(std::string(name->text), type_of(declaration), storage_of(*child), 0, 0);
    }
  }

  std::optional<Storage> storage_of(const Entry& variable) const {
    const Entry::Attribute* location = variable.find(Entry::kLocation);
    if (location == nullptr) return std::nullopt;
    if (location->block) return locate(*location->block, location->number);
    for (DebugCursor list = info_.location_list(location->number);;) {
      const std::string_view low = list.address();
      const std::string_view high = list.address();
      if (low.empty()) return std::nullopt;
      const u64 length = list.fixed(2);
      if (is_between(low, high)) return locate(list, length);
      list.at += length;
    }
  }

  /// Reads a location expression: a register, or a symbol's address with an optional offset.
  std::optional<Storage> locate(DebugCursor code, u64 length) const {
    constexpr u64 kAddress = 0x03, kPlusConstant = 0x23, kRegister = 0x90;
    const std::size_t end = code.at + length;
    const u64 operation = length == 0 ? 0 : code.fixed(1);
    if (operation == kAddress) {
      const std::string_view symbol = code.address();
      const u64 offset = code.at < end && code.fixed(1) == kPlusConstant ? code.leb128() : 0;
      return code.at == end ? storage_at(symbol, offset) : std::nullopt;
    }
    if (operation != kRegister) return std::nullopt;
    std::string name;  // A register's number is the bytes of its name.
    for (u64 number = code.leb128(); number != 0; number >>= 8)
      name.insert(name.begin(), static_cast<char>(number));
    const ir::Operand* operand = at_.mention_of(name);
    if (operand == nullptr || code.at != end) return std::nullopt;
    return Storage{[at = at_, operand](int lane, u64 offset) {
                     Place place = at.in_register(
                         lane, operand->slot + std::min<u64>(offset / 4, operand->words() - 1));
                     place.bit = static_cast<int>(offset % 4 * 8);
                     return place;
                   },
                   true, operand->bits};
  }

  std::optional<Storage> storage_at(std::string_view symbol, u64 offset) const {
    Warp& warp = at_.warp;
    const Program& program = warp.program();
    const auto fixed = [](u64 start) {
      return Storage{[start](int, u64 at) { return Place::in_memory(start + at); }, false};
    };
    for (const Parameter& parameter : program.parameters) {
      if (parameter.name == symbol)
        return fixed(window_of(Space::param) + parameter.offset + offset);
    }
    for (const auto& [variable, address] : program.addresses) {
      if (variable->name != symbol) continue;
      const u64 start = address + offset;
      if (variable->space == Space::shared)
        return fixed(window_of(Space::shared) + in_cta(start, warp.cta().rank));
      if (!one_of(variable->space, {Space::local, Space::param})) return std::nullopt;
      return Storage{[&warp, start, frame = at_.function.frame](int lane, u64 at) {
        const u64 local = (warp[frame][lane] + start + at) % ir::kMostLocalBytes;
        return Place::in_memory(flow::thread_address(warp, lane, window_of(Space::local) + local));
      }};
    }
    return std::nullopt;
  }

  /// An entry's type, without typedefs and qualifiers. Null if it has none.
  const Entry* type_of(const Entry& entry) const {
    const Entry* type = info_.follow(entry, Entry::kType);
    for (int depth = 0; type != nullptr && depth < kMostDepth; ++depth) {
      if (one_of(type->tag, {Entry::kArray, Entry::kClass, Entry::kEnumeration, Entry::kPointer,
                             Entry::kReference, Entry::kStructure, Entry::kUnion, Entry::kBase}))
        return type;
      type = info_.follow(*type, Entry::kType);
    }
    return nullptr;
  }

  static u64 number_in(const Entry& entry, Entry::Key key) {
    return entry.find(key) == nullptr ? 0 : entry.find(key)->number;
  }

  /// Nothing for a structure or an array.
  static std::optional<NumberType> scalar_type(const Entry& type) {
    constexpr u64 kFloat = 4, kSigned = 5, kSignedChar = 6;
    const std::string_view name = type.find(Entry::kName) ? type.find(Entry::kName)->text : "";
    if (name == "__half") return NumberType::of(Format::f16);
    if (name == "__nv_bfloat16") return NumberType::of(Format::bf16);
    if (one_of(type.tag, {Entry::kPointer, Entry::kReference})) return NumberType::raw(64);
    const u64 bytes = number_in(type, Entry::kByteSize);
    if (!one_of(type.tag, {Entry::kBase, Entry::kEnumeration}) || !one_of(bytes, {1, 2, 4, 8}))
      return std::nullopt;
    const u64 encoding = number_in(type, Entry::kEncoding);
    if (encoding == kFloat && bytes >= 4)
      return NumberType::of(bytes == 4 ? Format::f32 : Format::f64);
    return NumberType{
        one_of(encoding, {kSigned, kSignedChar}) ? Kind::signed_integer : Kind::unsigned_integer,
        8 * static_cast<int>(bytes)};
  }

  void add(const std::string& name, const Entry* type, const std::optional<Storage>& storage,
           u64 offset, int depth) {
    std::vector<ArrayView::Axis> axes;
    for (; type != nullptr && type->tag == Entry::kArray && depth++ < kMostDepth;
         type = type_of(*type)) {
      for (const Entry* range : type->children) {
        axes.push_back({range->find(Entry::kUpperBound) != nullptr
                            ? number_in(*range, Entry::kUpperBound) + 1
                            : number_in(*range, Entry::kCount)});
      }
    }
    if (depth > kMostDepth || out_.size() >= kMostVariables) return;
    if (type == nullptr || !storage) return out_.push_back({name, std::nullopt});
    const std::optional<NumberType> scalar = scalar_type(*type);
    if (!scalar && axes.empty()) return add_members(name, *type, *storage, offset, depth);
    // An array of structures is shown as their bytes.
    if (!scalar) axes.push_back({number_in(*type, Entry::kByteSize)});
    out_.push_back(
        {name, view_of(name, scalar.value_or(NumberType::raw(8)), axes, *storage, offset)});
  }

  void add_members(const std::string& name, const Entry& type, const Storage& storage, u64 offset,
                   int depth) {
    for (const Entry* member : type.children) {
      const Entry::Attribute* label = member->find(Entry::kName);
      const Entry::Attribute* location = member->find(Entry::kMemberLocation);
      if (member->tag != Entry::kMember || label == nullptr || location == nullptr) continue;
      // A block has the operation that adds a constant, and then that constant.
      const u64 own = location->block
                          ? DebugCursor{location->block->section, location->block->at + 1}.leb128()
                          : location->number;
      add(fmt::format("{}.{}", name, label->text), type_of(*member), storage, offset + own,
          depth + 1);
    }
  }

  std::optional<ArrayView> view_of(const std::string& name, NumberType type,
                                   std::vector<ArrayView::Axis> axes, const Storage& storage,
                                   u64 offset) const {
    u128 count = 1;
    for (const ArrayView::Axis& axis : axes) count = std::min<u128>(count * axis.size, ~u64{0});
    if (count == 0 || count > ir::kMostLocalBytes) return std::nullopt;
    if (storage.is_by_lane) axes.insert(axes.begin(), {kWarpSize});
    const auto at = [=, each = static_cast<u64>(count),
                     cluster = &at_.warp.cluster()](std::size_t index) {
      const Place place =
          storage.place(static_cast<int>(index / each), offset + index % each * type.bits / 8);
      const int bits = std::min(type.bits, storage.most_bits);
      return ArrayView::Element{place, read_bits(cluster->grid(), cluster, place, bits)};
    };
    return ArrayView{name, type, std::move(axes), at, storage.is_by_lane};
  }

  const DebugInfo& info_;
  WarpContext at_;
  std::vector<SourceVariable> out_;
};

}  // namespace

std::optional<ArrayView> find_register(Debugger& debugger, std::string_view name) {
  const WarpContext at(debugger);
  const ir::Operand* operand = at.mention_of(name);
  if (operand == nullptr) return std::nullopt;
  const NumberType type = type_of_register(at.function, *operand);
  std::vector<ArrayView::Element> lanes;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const Place place = at.in_register(lane, operand->slot);
    lanes.push_back({place, read_place(at.warp.cluster(), place, type.bits)});
  }
  ArrayView view = ArrayView::of(std::string(name), type, {{kWarpSize}}, std::move(lanes));
  view.is_by_lane = true;
  return view;
}

std::vector<std::string_view> registers_of(const ir::Instruction& instruction) {
  std::vector<std::string_view> names;
  const auto add = [&](const ir::Operand& operand) {
    if (!contains(names, operand.name)) names.push_back(operand.name);
  };
  instruction.for_each_write(add);
  instruction.for_each_read(add);
  return names;
}

std::vector<SourceVariable> variables_in_scope(Debugger& debugger) {
  if (debugger.launch().debug_info().root.children.empty()) return {};
  return ScopeReader(debugger).read();
}

}  // namespace tcsim::sim
