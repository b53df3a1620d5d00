// Which byte of memory each register byte of a load or a store is.
//
// An instruction accesses some equally long pieces of memory: one for each lane of an ld or st, and
// one for each row of an ldmatrix, a wmma.load or a tcgen05.ld. The place of a register byte is the
// sum of an offset for its lane and an offset for the byte, as in a ref::Fragment.
#pragma once

#include "sim/flow/labels.h"
#include "sim/machine/address_map.h"
#include "sim/machine/events.h"

namespace tcsim::sim::flow {

/// All threads have the same generic addresses for their local memory, so this gives each thread of
/// a cluster a range of its own. It leaves an address in any other space as it is.
u64 thread_address(const Warp& warp, int lane, u64 address);

/// Whether an address from thread_address() is in local memory.
constexpr bool is_local(u64 address) {
  return address - window_of(Space::local) < 2 * kWindowBytes;
}

/// The function that a lane is in.
const ir::Function& current_function(Warp& warp, int lane);

/// The generic address of a value in the frame of a lane's current function.
u64 frame_address(Warp& warp, int lane, const ir::ValueLocation& location);

class Transfer {
 public:
  /// A bit of one of the pieces.
  struct Offset {
    int piece = 0;
    int bit = 0;

    Offset operator+(Offset other) const { return {piece + other.piece, bit + other.bit}; }
  };

  /// An access by an instruction's lanes. Only a load or a store has register operands.
  explicit Transfer(const AccessEvent& event);
  /// A tcgen05.ld or a tcgen05.st.
  explicit Transfer(const TmemEvent& event);
  /// An argument or a result that `call` passes in the current frame of its lanes.
  Transfer(Warp& warp, const Actor& call, const ir::ValueLocation& location);

  Actor actor;                 ///< Its lanes are those whose registers take part.
  std::vector<u64> addresses;  ///< One for each piece, or 0 for a lane that is off.
  u32 bytes = 0;  ///< The length of each piece. A tcgen05.ld has 0, since its rows have gaps.
  std::span<const ir::Operand> loaded;  ///< The registers that receive the bytes, if any.
  std::span<const ir::Operand> stored;  ///< The registers that supply them. An atom has both.

  /// How many bytes of registers each lane has. A narrow register counts as a whole word.
  int register_bytes() const { return static_cast<int>(byte_offsets_.size()); }
  /// Nothing for a byte that only extends a narrow value.
  std::optional<Offset> offset_of(int lane, int byte) const {
    const Offset own = byte_offsets_[byte];
    return own.piece < 0 ? std::nullopt : std::optional(lane_offsets_[lane] + own);
  }

  /// The labels of the loaded registers, given `label_of(Offset)` for memory.
  template <class Label, class LabelOf>
  ValueLabels<Label> gather(LabelOf label_of) const {
    ValueLabels<Label> value;
    value.reserve(register_bytes() / 4);
    for (int first = 0; first < register_bytes(); first += 4) {
      value.push_back(SlotLabels<Label>::by_lane(actor.lanes, [&](int lane) {
        const auto label = [&, start = lane_offsets_[lane]](Offset own) {
          return own.piece < 0 ? Label() : label_of(start + own);
        };
        const Offset* own = &byte_offsets_[first];
        return WordLabels<Label>{label(own[0]), label(own[1]), label(own[2]), label(own[3])};
      }));
    }
    return value;
  }

  /// The label of each stored byte, piece after piece. Empty if `value` has no labels.
  template <class Label>
  std::vector<Label> scatter(const ValueLabels<Label>& value) const {
    std::vector<Label> labels;
    for (int word = 0; word < std::min<s64>(std::ssize(value), register_bytes() / 4); ++word) {
      if (!value[word]) continue;
      labels.resize(addresses.size() * bytes);
      for_lanes(actor.lanes, [&](int lane) {
        const WordLabels<Label>& own = value[word][lane];
        for (int byte = 0; byte < 4; ++byte) {
          if (const auto offset = offset_of(lane, 4 * word + byte))
            labels[offset->piece * bytes + offset->bit / 8] = own[byte];
        }
      });
    }
    return labels;
  }

 private:
  void lay_out_by_lane(int element_bytes, std::span<const ir::Operand> items);
  void lay_out_by_row(const ref::Fragment& fragment, int memory_bits);

  std::array<Offset, kWarpSize> lane_offsets_{};
  std::vector<Offset> byte_offsets_;
};

}  // namespace tcsim::sim::flow
