// Where each kind of instruction takes a bit from.
#include "ref/mma/matrix_move.h"
#include "sim/inspect/step.h"
#include "sim/isa/shuffle.h"

namespace tcsim::sim {
namespace {

using Places = std::vector<Place>;

class Sources {
 public:
  Sources(const Step& step, const Place& place)
      : step_(step),
        detail_(step.detail()),
        place_(place),
        instruction_(step.instruction()),
        lane_(static_cast<int>(place.thread % kWarpSize)) {}

  Places find() const {
    if (!detail_.pieces.empty()) return of_copy();
    if (detail_.fragment != nullptr) return of_tmem();
    if (const auto* move = std::get_if<const ref::MatrixMove*>(&instruction_.form))
      return of_matrix(**move);
    if (!place_.in_register) return of_store();
    const std::optional<int> bit = step_.bit_of(0, place_);
    if (!bit || instruction_.operation == Operation::call) return {};
    return detail_.addresses.empty() ? of_operation(*bit) : of_load(*bit);
  }

 private:
  Places from(std::size_t operand, int bit, std::optional<int> lane = {}) const {
    const std::optional<Place> source =
        bit < 0 ? std::nullopt : step_.place_in(operand, lane.value_or(lane_), bit);
    return source ? Places{*source} : Places{};
  }
  u32 thread(int lane) const { return step_.warp * kWarpSize + lane; }
  int bits_of(std::size_t operand) const {
    return instruction_.operand(operand).empty() ? 0 : instruction_.operand(operand)[0].bits;
  }
  /// In memory, of each register of an ld or st.
  int element_bits(std::size_t operand) const {
    return static_cast<int>(std::size_t{8} * detail_.bytes_each /
                            std::max<std::size_t>(1, instruction_.operand(operand).size()));
  }

  Places of_copy() const {
    for (const CopyEvent::Piece& piece : detail_.pieces) {
      if (place_.at - piece.to < piece.bytes && piece.from != 0)
        return {Place::in_memory(piece.from + (place_.at - piece.to), place_.bit)};
    }
    return {};
  }

  /// Calls `visit(lane, value)` for each value until it returns some places.
  template <class Visit>
  static Places search(const ref::Fragment& fragment, Visit visit) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int value = 0; value < fragment.values(); ++value) {
        if (Places found = visit(lane, value); !found.empty()) return found;
      }
    }
    return {};
  }

  Places of_tmem() const {
    const ref::Fragment& fragment = *detail_.fragment;
    const int width = fragment.element_bits;
    if (place_.in_register) {
      const int bit = step_.bit_of(0, place_).value_or(0);
      return {Place::in_tmem(step_.rank,
                             {detail_.cell + fragment.cell(lane_, bit / width), bit % width})};
    }
    const ref::TmemBits wanted = place_.tmem();
    return search(fragment, [&](int lane, int value) {
      return detail_.cell + fragment.cell(lane, value) == wanted.cell
                 ? from(instruction_.operand_count - 1, value * width + wanted.bit, lane)
                 : Places{};
    });
  }

  Places of_matrix(const ref::MatrixMove& move) const {
    const int width = move.fragment.element_bits;
    if (move.is_store()) {
      return search(move.fragment, [&](int lane, int value) {
        const ref::Cell cell = move.fragment.cell(lane, value);
        const u64 offset = place_.at - detail_.addresses.at(cell.row) - cell.col * width / 8;
        return std::cmp_less(offset, width / 8)
                   ? from(1, value * width + static_cast<int>(8 * offset) + place_.bit, lane)
                   : Places{};
      });
    }
    const int bit = step_.bit_of(0, place_).value_or(0);
    const ref::Cell cell = move.fragment.cell(lane_, bit / width);
    if (detail_.addresses.empty())
      return from(1, cell.col % 2 * 16 + bit % width, 4 * cell.row + cell.col / 2);
    return {Place::in_memory(detail_.addresses.at(cell.row),
                             cell.col * move.memory_bits + bit % width % move.memory_bits)};
  }

  Places of_store() const {
    const std::size_t operand = instruction_.operation == Operation::atomic ? 2 : 1;
    for (int lane = 0; lane < std::ssize(detail_.addresses); ++lane) {
      const u64 offset = place_.at - detail_.addresses[lane];
      if (offset >= detail_.bytes_each ||
          Place::in_memory(place_.at, place_.bit, thread(lane)) != place_)
        continue;
      const int bit = static_cast<int>(8 * offset) + place_.bit;
      Places found =
          from(operand,
               bit / element_bits(operand) * bits_of(operand) + bit % element_bits(operand), lane);
      if (instruction_.operation != Operation::store) found.push_back(place_);
      return found;
    }
    return {};
  }

  Places of_load(int bit) const {
    if (bit % bits_of(0) >= element_bits(0)) return {};
    return {Place::in_memory(detail_.addresses[lane_],
                             bit / bits_of(0) * element_bits(0) + bit % bits_of(0), thread(lane_))};
  }

  Places of_operation(int bit) const {
    const auto control = [&](std::size_t operand) {
      return static_cast<int>(step_.control(operand, lane_));
    };
    switch (instruction_.operation) {
      case Operation::move:
        return from(1, bit);
      case Operation::select:
        return from(control(3) != 0 ? 1 : 2, bit);
      case Operation::shift_left:
        return from(1, bit - (control(2) & 0xff));
      case Operation::shift_right:
        return from(1, bit + (control(2) & 0xff));
      case Operation::extract_field:
        return bit < (control(3) & 0xff) ? from(1, bit + (control(2) & 0xff)) : Places{};
      case Operation::insert_field: {
        const int into = bit - (control(3) & 0xff);
        return into >= 0 && into < (control(4) & 0xff) ? from(1, into) : from(2, bit);
      }
      case Operation::permute_bytes: {
        const auto* mode = std::get_if<ir::PermuteMode>(&instruction_.form);
        const u32 selectors = mode != nullptr ? mode->selectors_for(control(3)) : control(3);
        const auto byte = static_cast<int>(selectors >> bit / 8 * 4 & 7);
        return from(1 + byte / 4, byte % 4 * 8 + bit % 8);
      }
      case Operation::shuffle:
        return from(1, bit,
                    shuffle_source(std::get<ir::ShuffleMode>(instruction_.form), lane_, control(2),
                                   control(3)));
      default:
        return of_arithmetic(bit);
    }
  }

  Places of_arithmetic(int bit) const {
    const Operation operation = instruction_.operation;
    const std::vector<Type>& types = instruction_.types;
    const bool converts = operation == Operation::convert;
    const bool packed = std::ranges::any_of(types, [](Type type) { return type.count == 2; });
    const bool keeps_bits =
        one_of(operation, {Operation::bit_and, Operation::bit_or, Operation::bitwise}) ||
        (converts && std::ranges::none_of(types, &Type::is_float));
    const int half = packed ? 2 * bit / bits_of(0) : 0;
    if (converts && packed && instruction_.operand_count == 3) return from(2 - half, 0);
    if (operation == Operation::bit_and) {
      const ir::Operand& mask = instruction_.operand(2)[0];
      if (mask.is_literal && (mask.value >> bit & 1) == 0) return {};
    }
    Places all;
    for (std::size_t operand = 1; operand < instruction_.operand_count; ++operand) {
      for (const Place& source : from(operand, keeps_bits ? bit : half * bits_of(operand) / 2))
        all.push_back(source);
    }
    return all;
  }

  const Step& step_;
  const Step::Detail& detail_;
  Place place_;
  const ir::Instruction& instruction_;
  int lane_;
};

}  // namespace

std::vector<Place> Step::sources_of(const Place& place) const {
  return Sources(*this, place).find();
}

}  // namespace tcsim::sim
