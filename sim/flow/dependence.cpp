#include "sim/flow/dependence.h"

#include "ref/mma/matrix_move.h"
#include "sim/isa/shuffle.h"

namespace tcsim::sim::flow {
namespace {

bool is_lop3(const ir::Instruction& instruction) {
  return instruction.operation == Operation::bitwise && instruction.operand_count >= 5;
}

/// Works out the dependences of one result byte.
class ByteRule {
 public:
  ByteRule(const ir::Instruction& instruction, const Controls& controls, int lane, int byte)
      : in_(instruction),
        controls_(controls),
        type_(instruction.types.empty() ? ptx::kB32 : instruction.types.front()),
        lane_(lane),
        first_(8 * byte) {}

  Dependences find() && {
    using enum Operation;
    const int width = type_.bits;
    // clang-format off
    switch (in_.operation) {
      case move:             depend(Kind::copied, 1, first_, 8); break;
      case select:           select_by_predicate(); break;
      case shift_left:       copy(1, 0, count(2), width - count(2)); break;
      case shift_right:      extract(count(2), width); break;
      case funnel_shift:     shift_funnel(); break;
      case extract_field:    extract(field_count(2), field_count(3)); break;
      case insert_field:     insert(field_count(3), field_count(4)); break;
      case permute_bytes:    permute(); break;
      case shuffle:          read_other_lane(); break;
      case matrix_transpose: transpose(); break;
      case convert:          convert_element(); break;
      default:               is_logic(in_.operation) ? mix_bits() : mix_elements();
    }
    // clang-format on
    return found_;
  }

 private:
  using Kind = Dependence::Kind;

  u32 control(u32 position) const { return static_cast<u32>(controls_[position].value); }
  /// A shift count. Counts above the type's width act as the width.
  int count(u32 position) const {
    return static_cast<int>(std::min<u32>(control(position), type_.bits));
  }
  /// The start or length of a bit field. Only the 32-bit forms ignore all but the low byte.
  int field_count(u32 position) const {
    return type_.bits == 32 ? static_cast<int>(std::min(control(position) & 0xff, 32U))
                            : count(position);
  }

  /// `bit` counts through all the items of the operand.
  void depend(Kind kind, u32 position, int bit, int bits, int shift = 0, int lane = -1) {
    for (const ir::Operand& item : in_.operands) {
      if (item.position != position) continue;
      if (bit < item.bits) {
        if (item.is_register() && item.bits >= 8)
          found_.add({kind, position, item.slot, bit, std::min(bits, item.bits), shift, lane});
        return;
      }
      bit -= item.bits;
    }
  }

  /// States that `length` bits of an operand, starting at bit `from`, go to bit `to` of the result.
  void copy(u32 position, int from, int to, int length) {
    const int low = std::max(to, first_);
    const int high = std::min(to + length, first_ + 8);
    if (low < high) depend(Kind::copied, position, from + low - to, high - low, low - first_);
  }

  /// States that bit `sign` of an operand fills the result from bit `to` up.
  void extend_sign(u32 position, int sign, int to) {
    if (first_ + 8 > to) depend(Kind::converted, position, sign, 1);
  }

  void select_by_predicate() {
    const u32 chosen = (control(3) != 0) != in_.operands.back().negated ? 1 : 2;
    depend(Kind::selected, chosen, first_, 8);
    depend(Kind::rejected, 3 - chosen, first_, 8);
  }

  void extract(int start, int length) {
    const int end = std::min(start + length, type_.bits);
    copy(1, start, 0, end - start);
    if (type_.is_signed() && length != 0) extend_sign(1, end - 1, end - start);
  }

  void insert(int start, int length) {
    copy(1, 0, start, length);
    copy(2, 0, 0, start);
    copy(2, start + length, start + length, type_.bits);
  }

  void shift_funnel() {
    const auto by = static_cast<int>(std::get<ir::FunnelShift>(in_.form).right_shift(control(3)));
    copy(1, by, 0, 32 - by);
    copy(2, 0, 32 - by, by);
  }

  void permute() {
    const auto* mode = std::get_if<ir::PermuteMode>(&in_.form);
    const u32 selectors = mode != nullptr ? mode->selectors_for(control(3)) : control(3);
    const u32 selector = selectors >> first_ / 2;
    const u32 position = (selector & 4) != 0 ? 2 : 1;
    const auto bit = static_cast<int>(selector % 4 * 8);
    (selector & 8) != 0 ? extend_sign(position, bit + 7, 0) : copy(position, bit, first_, 8);
  }

  void read_other_lane() {
    const auto mode = std::get<ir::ShuffleMode>(in_.form);
    const int from = shuffled_lane(mode, lane_, control(2), control(3));
    depend(Kind::copied, 1, first_, 8, 0, from >= 0 ? from : lane_);
  }

  /// movmatrix's source has two 16-bit elements of a row in each lane, and four lanes to a row.
  void transpose() {
    const ref::Cell cell =
        std::get<const ref::MatrixMove*>(in_.form)->fragment.cell(lane_, first_ / 16);
    depend(Kind::copied, 1, cell.col % 2 * 16 + first_ % 16, 8, 0, 4 * cell.row + cell.col / 2);
  }

  void convert_element() {
    const Type from = in_.types.back();
    if (!type_.is_float() && !from.is_float() && !in_.saturates) {
      const int kept = std::min(type_.bits, from.bits);
      copy(1, 0, 0, kept);
      if (type_.is_signed() || from.is_signed()) extend_sign(1, kept - 1, kept);
      return;
    }
    if (first_ >= type_.bits && !type_.is_signed()) return;
    // Scalars that are packed come highest first: as two operands, or as a vector of four.
    const bool packs_two = type_.count == 2 && from.count == 1;
    const int bits = from.element_bits();
    const int last = std::min((first_ + 7) / type_.element_bits(), type_.count - 1);
    for (int element = std::min(first_ / type_.element_bits(), last); element <= last; ++element) {
      const int index = packs_two ? 0 : type_.count == 4 ? 3 - element : element;
      depend(Kind::converted, packs_two ? 2 - element : 1, index * bits, bits);
    }
    // The random bits of stochastic rounding, or the scales.
    depend(Kind::mixed, packs_two ? 3 : 2, 0, 32);
  }

  /// The bits of this byte in which an `and` or a `lop3` can depend on the operand at `position`.
  u32 sensitive_bits(u32 position) const {
    if (in_.operation != Operation::bit_and && !is_lop3(in_)) return 0xff;
    const auto can_be = [&](u32 other, bool one) {
      const auto [value, data] = controls_[other];
      return static_cast<u32>(((one ? value : ~value) | data) >> first_ & 0xff);
    };
    if (in_.operation == Operation::bit_and) return can_be(3 - position, true);
    const u32 truth_table = control(4);
    u32 bits = 0;
    for (u32 row = 0; row < 8; ++row) {
      u32 where = (truth_table >> row ^ truth_table >> (row ^ 8 >> position)) % 2 * 0xff;
      for (u32 other = 1; other <= 3; ++other) {
        if (other != position) where &= can_be(other, (row & 8 >> other) != 0);
      }
      bits |= where;
    }
    return bits;
  }

  void mix_bits() {
    for (u32 position = 1; position < std::min(4U, in_.operand_count); ++position) {
      const u32 bits = sensitive_bits(position);
      const int low = std::countr_zero(bits);
      if (bits != 0)
        depend(Kind::mixed, position, first_ + low, 32 - std::countl_zero(bits) - low, low);
    }
  }

  /// An element of a packed type depends on the same element of each operand, and any other result
  /// on the whole of each.
  void mix_elements() {
    for (u32 position = 1; position < in_.operand_count; ++position) {
      const Type from = position < in_.types.size() ? in_.types[position] : type_;
      const int bits = type_.count == 1 ? 128 : from.element_bits();
      const int element = type_.count == 1 ? 0 : first_ / type_.element_bits();
      depend(in_.operand_count == 2 ? Kind::converted : Kind::mixed, position, element * bits,
             bits);
    }
  }

  const ir::Instruction& in_;
  const Controls& controls_;
  Type type_;
  int lane_;
  int first_;  ///< The result byte's first bit.
  Dependences found_;
};

}  // namespace

u32 control_positions(const ir::Instruction& instruction) {
  using enum Operation;
  const Operation operation = instruction.operation;
  if (one_of(operation, {shift_left, shift_right})) return 1 << 2;
  if (one_of(operation, {select, permute_bytes, funnel_shift})) return 1 << 3;
  if (one_of(operation, {extract_field, shuffle})) return 1 << 2 | 1 << 3;
  if (operation == insert_field) return 1 << 3 | 1 << 4;
  if (operation != bit_and && !is_lop3(instruction)) return 0;
  // Each source of a logical operation is a mask for the others that are registers.
  const u32 sources = operation == bit_and ? 0b110 : 0b11110;
  u32 positions = 0;
  for (const ir::Operand& item : instruction.operands) {
    if (item.is_register() && item.is_read()) positions |= sources & ~(1U << item.position);
  }
  return positions;
}

Dependences dependences_of(const ir::Instruction& instruction, const Controls& controls, int lane,
                           int byte) {
  return ByteRule(instruction, controls, lane, byte).find();
}

}  // namespace tcsim::sim::flow
