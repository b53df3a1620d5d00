// Each instruction in sim/isa is a function of a Decoder. The function takes the instruction's
// modifiers and asks for its operands' slots, which validates them and fills in the
// ir::Instruction. Then it emits the body.
#pragma once

#include "sim/isa/body.h"
#include "sim/isa/modifiers.h"

namespace tcsim::sim {

/// ld, st and cvt may use registers that are wider than their type.
enum class Fit { exact, or_wider };

class Decoder : public Modifiers, public Body {
 public:
  using Operand = ptx::Operand;
  using Role = ir::Operand::Role;

  Decoder(BuildContext& context, const ir::Function& function, const ptx::Statement& statement,
          std::vector<std::string_view> modifiers, ir::Instruction& instruction);

  /// The instruction, for the fields that the other methods do not fill in.
  ir::Instruction& record() { return instruction_; }
  const std::string& opcode() const { return statement_.opcode; }
  ref::Target target() const { return context_.linker.module().target; }
  /// The module's PTX version, such as 87 for 8.7.
  int version() const { return context_.linker.module().version; }
  bool in_kernel() const { return function_.source->is_kernel; }
  std::size_t function_index() const { return &function_ - context_.program.functions.data(); }
  const ModelEditor& edit_model() const { return context_.options.edit_model; }
  /// Refuses the statement unless the module's target is one of these.
  void require(ref::Availability targets) const;

  /// The first type among the modifiers, which must be one of the choices.
  Type type(std::string_view choices) {
    return instruction_.types.emplace_back(take_type(choices));
  }
  /// One of "rn rz rm rp rna", or of their integer forms such as "rni".
  std::optional<ref::Rounding> rounding(std::string_view choices = "rn rz rm rp");
  /// Records the instruction's memory access.
  void accesses(AccessKind kind, Space space, u32 bytes, Proxy proxy = Proxy::generic);

  std::size_t operand_count() const { return statement_.operands.size(); }
  /// Marks an operand as used; a statement with an unused operand is refused. The methods that take
  /// an item record it as part of the operand that was asked for last.
  const Operand& operand(std::size_t index);
  /// The items of a vector of `count`, or of any number if that is 0. A lone operand stands for a
  /// vector of one.
  std::vector<Operand> items(const Operand& vector, int count);
  ir::Symbol lookup(const Operand& operand) const;

  Slot source(const Operand& operand, Type type, Fit fit = Fit::exact);
  Slot source(std::size_t index, Type type, Fit fit = Fit::exact) {
    return source(operand(index), type, fit);
  }
  Slot destination(const Operand& operand, Type type, Fit fit = Fit::exact);
  Slot destination(std::size_t index, Type type, Fit fit = Fit::exact) {
    return destination(operand(index), type, fit);
  }
  /// `d` or `d|p`. An absent p is the sink.
  std::pair<Slot, Slot> destination_pair(std::size_t index, Type type);
  /// The slot of every 32-bit word of a vector operand.
  std::vector<Slot> source_words(std::size_t index, int count, Type type, Fit fit = Fit::exact);
  std::vector<Slot> destination_words(std::size_t index, int count, Type type,
                                      Fit fit = Fit::exact);
  /// The slots of a vector operand that a wgmma or a tcgen05.ld uses while it is in flight.
  std::vector<Slot> async_words(std::size_t index, int count, Role role);
  /// A constant from `least` to `most`.
  s64 immediate(std::size_t index, s64 least, s64 most);
  /// How many bits an operand's register has, or `otherwise` if it is not one.
  int register_bits(const Operand& operand, int otherwise) const;

  Address address(std::size_t index, Space space);
  /// An address, from the operand that stands between the brackets.
  Address address_of(const Operand& inside, Space space);
  /// Adds a label to the instruction's branch targets.
  void add_target(const Operand& label);
  /// An argument or a result of a call.
  ir::ValueLocation location(const Operand& operand, Role role);

  /// Returns the body. Refuses the statement if a modifier or an operand was not used.
  Body finish() &&;

 private:
  struct Register {
    Slot slot;
    Type type;
  };

  std::optional<Register> find_register(const Operand& operand) const;
  /// Adds an item to the instruction's operands.
  ir::Operand& add_operand(const Operand& item, Role role, const std::optional<Register>& reg);
  Slot read_register(const Operand& operand, const Register& reg, Type type);
  Slot read_special_register(const Operand& operand, Type type);
  Address locate(const ptx::Variable& variable, u64 offset);
  Slot value_of(const Address& address, int words);
  /// A temporary that an unguarded op before the instruction fills.
  Slot computed(int words, std::function<u64(const Warp&, int lane)> value);

  const ir::Function& function_;
  const ptx::Statement& statement_;
  u32 position_ = 0;
  std::size_t operands_used_ = 0;
  /// A word of a destination that is wider than the result.
  struct Extension {
    Slot slot;
    u32 sign_mask;  ///< 0 if the word is filled with zeros.
  };
  std::vector<Extension> extensions_;
  std::vector<std::unique_ptr<std::string>> element_names_;
};

}  // namespace tcsim::sim
