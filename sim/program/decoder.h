// Turns one statement into Ops. Each instruction in sim/isa is a function of a Decoder: it takes
// its modifiers, asks for its operands' slots, and emits what is to run.
#pragma once

#include "sim/program/linker.h"
#include "sim/program/modifiers.h"

namespace tcsim::sim {

/// ld, st and cvt may use registers that are wider than their type.
enum class Fit { exact, or_wider };

class Decoder : public Modifiers {
 public:
  using Operand = ptx::Operand;

  Decoder(Linker& linker, const Routine& routine, const ptx::Statement& statement,
          std::vector<std::string_view> modifiers, const BuildOptions& options);

  const std::string& opcode() const { return statement_.opcode; }
  int line() const { return statement_.line; }
  Arch arch() const { return linker_.program().arch; }
  ref::Target target() const { return linker_.module().target; }
  bool in_kernel() const { return routine_.source->is_kernel; }
  Linker& linker() { return linker_; }
  const ModelEditor& edit_model() const { return options_.edit_model; }
  /// Refuses the statement unless the module's target is one of these.
  void require(ref::Availability targets) const;

  std::size_t operand_count() const { return statement_.operands.size(); }
  /// Every operand must be asked for, or the statement is refused.
  const Operand& operand(std::size_t index);
  /// The items of a vector of `count`, or of any number if that is 0. A lone operand stands for a
  /// vector of one.
  std::vector<Operand> items(const Operand& vector, int count);
  Symbol lookup(const Operand& operand) const;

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
  /// The same for the registers of a wgmma or a tcgen05.ld, which may use them while they are in
  /// flight.
  std::vector<Slot> async_words(std::size_t index, int count, bool written = true);
  /// A constant from `least` to `most`.
  s64 immediate(std::size_t index, s64 least, s64 most);
  /// How many bits an operand's register has, or `otherwise` if it is not one.
  int register_bits(const Operand& operand, int otherwise) const;

  /// Whether ptxas knows an operand's value.
  bool is_constant(std::size_t index);
  /// Null unless it is a product that is fused into a sum, or that sum.
  const Fusion* fusion() const;
  bool may_fuse() const { return linker_.dataflow().may_fuse.contains(&statement_); }
  Address address(std::size_t index, Space space);
  /// From what stands between the brackets.
  Address address_of(const Operand& inside, Space space);
  /// The statement that a label stands before.
  std::size_t label(const Operand& operand) const;
  Home home(const Operand& operand);
  Slot constant(u64 value, int words = 1) { return linker_.constant(value, words); }

  /// `body(Warp&, LaneMask)` runs for the lanes whose guard holds, if there are any.
  template <class Body>
  void emit(Body body, Flow flow = Flow::plain) {
    emit_action(action_of(std::move(body)), flow);
  }
  void emit_action(std::unique_ptr<const Action> action, Flow flow = Flow::plain);
  void emit_branch(std::size_t statement);
  void emit_meeting(Meeting meeting);
  /// The first op of each statement of this routine, known once all of them are decoded.
  std::shared_ptr<const std::vector<u32>> statement_starts;

  /// Refuses whatever was not used.
  void finish();

 private:
  struct Register {
    Slot slot;
    Type type;
  };

  /// What the statement touches of the registers that async instructions use.
  struct Uses {
    std::vector<Slot> read;
    std::vector<Slot> written;
    bool accumulator = false;
    bool loaded = false;
  };

  template <class Body>
  static std::unique_ptr<const Action> action_of(Body body) {
    struct Closure final : Action {
      explicit Closure(Body&& moved) : body(std::move(moved)) {}
      void run(Warp& warp, LaneMask lanes) const override { body(warp, lanes); }
      Body body;
    };
    return std::make_unique<Closure>(std::move(body));
  }

  std::optional<Register> find_register(const Operand& operand) const;
  void note_use(Slot slot, bool written);
  void list_operands();
  void check_fit(const Operand& operand, const Register& reg, Type type, Fit fit) const;
  Address locate(const ptx::Variable& variable, u64 offset);
  Slot value_of(const Address& address, int words);
  /// A fresh slot that an unguarded op before the instruction fills.
  Slot computed(int words, std::function<u64(const Warp&, int lane)> value);
  Op& append(Flow flow);

  Linker& linker_;
  const Routine& routine_;
  const ptx::Statement& statement_;
  const BuildOptions& options_;
  std::shared_ptr<Usage> usage_;
  Slot guard_ = kNoSlot;
  std::size_t operands_used_ = 0;
  bool is_async_use_ = false;
  std::shared_ptr<Uses> uses_;
  std::vector<std::unique_ptr<const Action>> afterwards_;
  std::vector<std::unique_ptr<std::string>> names_;
};

}  // namespace tcsim::sim
