// How the bytes of an instruction's result depend on the bits of its register operands.
//
// This is the one statement of data flow between registers. For `prmt.b32 %d, %a, %b, 0x0851`:
//
//   byte 0 of %d   copied from bits 8-15 of %a
//   byte 1         copied from bits 8-15 of %b
//   byte 2         converted from bit 7 of %a, the sign that selector 8 replicates
//   byte 3         copied from bits 0-7 of %a
//
// The answer is exact for given values of the instruction's controls, such as that selector. A
// property test holds it to the interpreter: no other bit of an operand can change the byte.
#pragma once

#include "sim/machine/program.h"

namespace tcsim::sim::flow {

/// Some adjacent bits of one register that a result byte depends on.
struct Dependence {
  enum class Kind : u8 {
    copied,     ///< The bits appear unchanged in the result byte, from bit `shift` up.
    converted,  ///< The result is a function of these bits alone: an element, or a sign.
    selected,   ///< The bits are copied from the candidate that a selp chose.
    rejected,   ///< The candidate that a selp did not choose. It does not affect the result.
    mixed,      ///< Arithmetic or logic combines the bits with those of other operands.
  };

  Kind kind = Kind::copied;
  u32 position = 0;  ///< Which operand the register belongs to.
  Slot slot = 0;     ///< The register's first slot.
  int bit = 0;       ///< The first of the bits, within the register.
  int bits = 0;
  int shift = 0;
  int lane = -1;  ///< The lane that holds the register, or -1 for the result's own lane.

  bool operator==(const Dependence&) const = default;
  bool is_copy() const { return kind == Kind::copied || kind == Kind::selected; }
  bool is_sign() const { return kind == Kind::converted && bits == 1; }
  int lane_for(int own_lane) const { return lane < 0 ? own_lane : lane; }
};

/// All the dependences of one result byte. Literals and predicates have none.
class Dependences {
 public:
  void add(const Dependence& dependence) { all_.at(count_++) = dependence; }
  const Dependence* begin() const { return all_.data(); }
  const Dependence* end() const { return all_.data() + count_; }
  bool empty() const { return count_ == 0; }
  bool operator==(const Dependences& other) const { return std::ranges::equal(*this, other); }

 private:
  std::array<Dependence, 4> all_;
  std::size_t count_ = 0;
};

/// The value of an operand that decides where bits go: a selector, a shift count or a mask.
struct Control {
  u64 value = 0;
  u64 data = 0;  ///< For a mask, the bits that are data themselves and may have any value.

  bool operator==(const Control&) const = default;
};

/// One lane's controls, by operand position.
using Controls = std::array<Control, 5>;

/// Whether each bit of the result depends only on the same bit of each operand.
constexpr bool is_logic(Operation operation) {
  return one_of(operation, {Operation::bit_and, Operation::bit_or, Operation::bitwise});
}

/// A bit for the position of each operand whose value the table reads.
u32 control_positions(const ir::Instruction& instruction);

/// Gathers the controls at `positions`. `read(operand)` returns the Control of a register.
template <class Read>
Controls read_controls(const ir::Instruction& instruction, u32 positions, Read read) {
  Controls controls{};
  for (const ir::Operand& item : instruction.operands) {
    if ((positions >> item.position & 1) != 0)
      controls[item.position] = item.is_register() ? read(item) : Control{item.value};
  }
  return controls;
}

/// Whether the table covers an operation. Any other writes registers from memory (transfer.h), by
/// a matrix product, or with a value that is not data, such as a vote's.
constexpr bool has_dependences(Operation operation) {
  return is_lanewise(operation) || exchanges_lanes(operation);
}

/// `byte` counts through the registers of operand 0. `lane` matters only if lanes are exchanged.
Dependences dependences_of(const ir::Instruction& instruction, const Controls& controls, int lane,
                           int byte);

}  // namespace tcsim::sim::flow
