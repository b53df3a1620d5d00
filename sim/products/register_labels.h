// The labels of a warp's registers, and how instructions that touch no memory pass them on.
#pragma once

#include "sim/machine/warp.h"
#include "sim/products/result_merger.h"

namespace tcsim::sim::products {

/// The registers of an operand as one string of bytes, as they were when this was made.
class OperandLabels {
 public:
  OperandLabels(const std::vector<Word>& slots, std::span<const ir::Operand> items);

  bool is_empty() const { return words_.empty(); }
  Label at(int lane, int byte) const {
    if (byte < 0 || byte >= std::ssize(bytes_) || bytes_[byte].first == nullptr) return {};
    return (*bytes_[byte].first)[lane][bytes_[byte].second];
  }
  /// The first label of an element. One that is only partly data counts as combined.
  Label element(int lane, int first_bit, int bits) const;

 private:
  std::vector<Word> words_;
  std::vector<std::pair<const WordLabels*, int>> bytes_;
};

class RegisterLabels {
 public:
  RegisterLabels(const Trace& trace, Slot slots, ResultMerger& merger)
      : follower_(trace), slots_(slots), merger_(merger) {}

  /// Call before the instruction runs.
  void pass_on(const Warp& warp, const ir::Instruction& instruction, LaneMask lanes);

  OperandLabels read(std::span<const ir::Operand> items) const { return {slots_, items}; }
  /// `label(lane, byte)` gives each byte of the operand.
  template <class Labeller>
  void write(std::span<const ir::Operand> items, LaneMask lanes, Labeller label);
  void clear(const ir::Instruction& instruction, LaneMask lanes);

  /// One for each 32 bits of the operand.
  std::vector<Word> words(std::span<const ir::Operand> items) const;
  void assign(std::span<const ir::Operand> items, std::span<const Word> words);
  bool has_labels(const ir::Operand& item) const {
    return item.is_register() && (slots_[item.slot] || slots_[item.slot + item.words() - 1]);
  }

 private:
  class Flow;

  Follower follower_;
  std::vector<Word> slots_;
  ResultMerger& merger_;
};

template <class Labeller>
void RegisterLabels::write(std::span<const ir::Operand> items, LaneMask lanes, Labeller label) {
  for (int first = 0; const ir::Operand& item : items) {
    const int bytes = item.bits / 8;
    for (int word = 0; item.is_register() && 4 * word < bytes; ++word) {
      Word& slot = slots_[item.slot + word];
      auto labels = lanes != kAllLanes && slot ? std::make_shared<WordLabels>(*slot)
                                               : std::make_shared<WordLabels>();
      u32 any = lanes != kAllLanes && slot ? 1 : 0;
      const int count = std::min(4, bytes - 4 * word);
      for_lanes(lanes, [&](int lane) {
        for (int byte = 0; byte < count; ++byte)
          any |= ((*labels)[lane][byte] = label(lane, first + 4 * word + byte)).move;
      });
      slot = any != 0 ? std::move(labels) : nullptr;
    }
    first += bytes;
  }
}

}  // namespace tcsim::sim::products
