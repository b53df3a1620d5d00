#include "sim/products/register_labels.h"

#include "ref/mma/matrix_move.h"
#include "sim/isa/shuffle.h"

namespace tcsim::sim::products {

OperandLabels::OperandLabels(const std::vector<Word>& slots, std::span<const ir::Operand> items) {
  bytes_.reserve(4 * items.size());
  for (const ir::Operand& item : items) {
    for (int byte = 0; byte < item.bits / 8; ++byte) {
      const WordLabels* word = item.is_register() ? slots[item.slot + byte / 4].get() : nullptr;
      if (word != nullptr && byte % 4 == 0) words_.push_back(slots[item.slot + byte / 4]);
      bytes_.emplace_back(word, byte % 4);
    }
  }
}

Label OperandLabels::element(int lane, int first_bit, int bits) const {
  const int first = first_bit / 8;
  const int last = (first_bit + bits - 1) / 8;
  for (int byte = first; byte <= last; ++byte) {
    if (const Label label = at(lane, byte))
      return label.plus_bits(first_bit % 8).with(byte == first && at(lane, last) ? 0 : kCombined);
  }
  return {};
}

/// One instruction.
class RegisterLabels::Flow {
 public:
  Flow(RegisterLabels& labels, const Warp& warp, const ir::Instruction& instruction, LaneMask lanes)
      : labels_(labels), warp_(warp), instruction_(instruction), lanes_(lanes) {
    in_.reserve(instruction.operand_count);
    for (u32 position = 0; position < instruction.operand_count; ++position)
      in_.push_back(
          labels.read(position == 0 ? std::span<const ir::Operand>() : operand(position)));
  }

  void run() {
    switch (instruction_.operation) {
      case Operation::move:
        return write([&](int lane, int byte) { return in_[1].at(lane, byte); });
      case Operation::select:
        return write([&](int lane, int byte) { return select(lane, byte); });
      case Operation::shift_left:
        return write(
            [&](int lane, int byte) { return bits_from(1, lane, 8 * byte - count(2, lane)); });
      case Operation::shift_right:
        return write(
            [&](int lane, int byte) { return bits_from(1, lane, 8 * byte + count(2, lane)); });
      case Operation::extract_field:
        return write([&](int lane, int byte) {
          if (8 * byte >= count(3, lane)) return Label{};
          return bits_from(1, lane, 8 * byte + count(2, lane))
              .with(count(3, lane) < 8 ? kCombined : 0);
        });
      case Operation::insert_field:
        return write([&](int lane, int byte) {
          const int into = 8 * byte - count(3, lane);
          return into >= 0 && into < count(4, lane) ? bits_from(1, lane, into)
                                                    : in_[2].at(lane, byte);
        });
      case Operation::permute_bytes:
        return write([&](int lane, int byte) {
          const auto* mode = std::get_if<ir::PermuteMode>(&instruction_.form);
          const u32 choice =
              (mode != nullptr ? mode->selectors_for(value(3, lane)) : value(3, lane)) >> 4 * byte &
              15;
          return choice < 8 ? in_[1 + choice / 4].at(lane, static_cast<int>(choice % 4)) : Label{};
        });
      case Operation::shuffle:
        return write([&](int lane, int byte) {
          const auto mode = std::get<ir::ShuffleMode>(instruction_.form);
          const int source =
              shuffle_source(mode, lane, value(2, lane), value(3, lane)).value_or(lane);
          return in_[1].at(source, byte).with(kShuffled);
        });
      case Operation::matrix_transpose:
        return write([&](int lane, int byte) {
          const ref::Cell cell =
              std::get<const ref::MatrixMove*>(instruction_.form)->fragment.cell(lane, byte / 2);
          return in_[1]
              .at(4 * cell.row + cell.col / 2, cell.col % 2 * 2 + byte % 2)
              .with(kShuffled);
        });
      case Operation::bit_and:
      case Operation::bit_or:
      case Operation::bitwise:
        return write([&](int lane, int byte) { return logic(lane, byte); });
      case Operation::convert:
        return convert();
      default:
        return arithmetic();
    }
  }

 private:
  std::span<const ir::Operand> operand(u32 position) const {
    return instruction_.operand(position);
  }
  template <class Labeller>
  void write(Labeller label) {
    labels_.write(operand(0), lanes_, label);
  }
  u32 value(u32 position, int lane, int word = 0) const {
    const ir::Operand& item = operand(position)[0];
    return item.is_register() ? warp_[item.slot + word][lane] ^ (item.negated ? 1 : 0)
                              : static_cast<u32>(item.value >> 32 * word);
  }
  int count(u32 position, int lane) const { return static_cast<int>(value(position, lane) & 255); }

  Label bits_from(u32 position, int lane, int bit) const {
    if (bit <= -8) return {};
    const Label label = in_[position].at(lane, std::max(bit, 0) / 8);
    return bit % 8 == 0 ? label : label.plus_bits(std::max(bit, 0) % 8).with(kCombined);
  }

  /// A result that is masked by a constant keeps its place in the matrix.
  Label select(int lane, int byte) const {
    const u32 chosen = value(3, lane) != 0 ? 1 : 2;
    const Label label = in_[chosen].at(lane, byte);
    const Label other = in_[3 - chosen].at(lane, byte);
    return !label && (other.flags & kResult) != 0 ? other.with(kMasked) : label;
  }

  /// The bits of a byte of `and` or `lop3` that depend on one source.
  u32 dependence(u32 position, int lane, int byte) const {
    const bool is_and = instruction_.operation == Operation::bit_and;
    if (!is_and && instruction_.operand_count < 5) return 255;
    const auto of = [&](u32 source) -> u32 {
      if (in_[source].at(lane, byte)) return 255;
      return value(source, lane, byte / 4) >> byte % 4 * 8 & 255;
    };
    if (is_and) return of(3 - position);
    const u32 table = value(4, lane);
    const u32 own = 8 >> position;
    u32 bits = 0;
    for (u32 row = 0; row < 8; ++row) {
      u32 where = (table >> row ^ table >> (row ^ own)) % 2 * 255;
      for (u32 source = 1; source <= 3; ++source) {
        if (source != position) where &= (row & 8 >> source) != 0 ? of(source) : ~of(source);
      }
      bits |= where;
    }
    return bits;
  }

  Label logic(int lane, int byte) const {
    Label merged;
    for (u32 position = 1; position < std::min(4U, instruction_.operand_count); ++position) {
      Label label = in_[position].at(lane, byte);
      const u32 bits = label ? dependence(position, lane, byte) : 0;
      if (bits == 0) continue;
      if (bits != 255) label = label.plus_bits(std::countr_zero(bits)).with(kCombined);
      merged = combine(Operation::bitwise, merged, label);
    }
    return merged;
  }

  void convert() {
    const Type to = instruction_.types.front();
    const Type from = instruction_.types.back();
    if (!to.is_float() && !from.is_float() && !instruction_.saturates) {
      return write([&](int lane, int byte) {
        return byte < std::min(to.bytes(), from.bytes()) ? in_[1].at(lane, byte) : Label{};
      });
    }
    // Narrow weights are often stored in the order that the conversion wants them in.
    const u8 flags = from.element_bits() < to.element_bits() ? kCombined : kConverted;
    write_elements(to, [&](int lane, int index) {
      const bool packs = to.count == 2 && from.count == 1;
      const int bits = from.element_bits();
      return in_[packs ? 2 - index : 1].element(lane, packs ? 0 : index * bits, bits).with(flags);
    });
  }

  void arithmetic() {
    const Type type = instruction_.types.empty() ? ptx::kB32 : instruction_.types.front();
    const Operation operation = instruction_.operation;
    write_elements(type, [&](int lane, int index) {
      Label merged;
      for (u32 position = 1; position < in_.size(); ++position) {
        if (in_[position].is_empty()) continue;
        const int bits = type.element_bits();
        const Operation step = operation != Operation::multiply_add ? operation
                               : position == 3                      ? Operation::add
                                                                    : Operation::multiply;
        merged = combine(step, merged, in_[position].element(lane, index * bits, bits));
      }
      return merged.with(kConverted);
    });
  }

  /// Every byte of an element gets the same label.
  template <class Labeller>
  void write_elements(Type type, Labeller label) {
    const int bits = type.element_bits();
    Label last;
    write([&](int lane, int byte) {
      if (8 * byte >= type.bits) return Label{};
      if (8 * byte % bits == 0 || byte % 4 == 0) last = label(lane, 8 * byte / bits);
      return last;
    });
  }

  /// A result outweighs an input, such as a bias; and an input outweighs a scalar.
  Label combine(Operation operation, Label x, Label y) const {
    if (!x || !y || x.is_same_element(y)) return x ? x : y;
    if (x.is_summary() || y.is_summary()) {
      if (y.is_summary() && (!x.is_summary() || y.move == Label::kSum)) std::swap(x, y);
      const bool goes_on = operation == Operation::extremum ||
                           (operation == Operation::add && x.move == Label::kSum);
      if (goes_on) labels_.merger_.absorb(labels_.follower_.from_label(y));
      return goes_on || y.is_summary() || (y.flags & kScalar) != 0 ? x : y;
    }
    const Origin first = labels_.follower_.from_label(x);
    const Origin second = labels_.follower_.from_label(y);
    if (first.kind == Origin::Kind::result && second.kind == first.kind)
      return labels_.merger_.merge(operation, first, second);
    if (first.kind != second.kind) return first.kind > second.kind ? x : y;
    if ((x.flags & kScalar) != (y.flags & kScalar)) return (x.flags & kScalar) != 0 ? y : x;
    return x.with(kCombined);
  }

  RegisterLabels& labels_;
  const Warp& warp_;
  const ir::Instruction& instruction_;
  LaneMask lanes_;
  std::vector<OperandLabels> in_;  ///< By position.
};

void RegisterLabels::pass_on(const Warp& warp, const ir::Instruction& instruction, LaneMask lanes) {
  const bool has_data = std::ranges::any_of(instruction.operands, [&](const ir::Operand& item) {
    return item.is_read() && has_labels(item);
  });
  const bool computes =
      is_lanewise(instruction.operation) || exchanges_lanes(instruction.operation);
  if (!has_data || !computes) return clear(instruction, lanes);
  const std::vector<ir::Operand>& items = instruction.operands;
  if (instruction.operation == Operation::move && items.size() == 2 && lanes == kAllLanes)
    return assign(instruction.operand(0), words(instruction.operand(1)));
  Flow(*this, warp, instruction, lanes).run();
}

void RegisterLabels::clear(const ir::Instruction& instruction, LaneMask lanes) {
  instruction.for_each_write([&](const ir::Operand& item) {
    if (!has_labels(item)) return;
    if (lanes != kAllLanes) return write({&item, 1}, lanes, [](int, int) { return Label{}; });
    std::fill_n(slots_.begin() + item.slot, item.words(), nullptr);
  });
}

std::vector<Word> RegisterLabels::words(std::span<const ir::Operand> items) const {
  std::vector<Word> all;
  all.reserve(items.size());
  for (const ir::Operand& item : items) {
    for (int word = 0; word < item.words(); ++word)
      all.push_back(item.is_register() ? slots_[item.slot + word] : nullptr);
  }
  return all;
}

void RegisterLabels::assign(std::span<const ir::Operand> items, std::span<const Word> words) {
  for (std::size_t next = 0; const ir::Operand& item : items) {
    for (int word = 0; word < item.words(); ++word, ++next) {
      if (item.is_register())
        slots_[item.slot + word] = next < words.size() ? words[next] : nullptr;
    }
  }
}

}  // namespace tcsim::sim::products
