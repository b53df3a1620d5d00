// Labels beside the bytes of registers and memory.
//
// A Label is any small value type with ==, whose default value means "no label" and converts to
// false. Most bytes have none, so only labelled words take room.
#pragma once

#include <unordered_map>

#include "sim/machine/program.h"

namespace tcsim::sim::flow {

/// The labels of the four bytes of a 32-bit word.
template <class Label>
using WordLabels = std::array<Label, 4>;

template <class Label>
bool has_any(const WordLabels<Label>& word) {
  return word[0] || word[1] || word[2] || word[3];
}

/// The labels of one slot in all lanes of a warp. Copies share their storage, which never changes.
template <class Label>
class SlotLabels {
 public:
  using Word = WordLabels<Label>;

  SlotLabels() = default;
  /// Gives all of `lanes` the same labels.
  SlotLabels(LaneMask lanes, const Word& word) {
    if (!has_any(word)) return;
    words_ = std::make_shared<Word>(word);
    lanes_ = lanes;
  }

  /// Gives each of `lanes` the labels that `word_of(lane)` returns.
  template <class WordOf>
  static SlotLabels by_lane(LaneMask lanes, WordOf word_of) {
    const auto all = std::make_shared<std::array<Word, kWarpSize>>();
    SlotLabels slot;
    for_lanes(lanes, [&](int lane) {
      if (has_any((*all)[lane] = word_of(lane))) slot.lanes_ |= lane_bit(lane);
    });
    if (!slot) return slot;
    const int first = std::countr_zero(slot.lanes_);
    for (LaneMask rest = slot.lanes_; rest != 0 && slot.lane_bits_ == 0; rest &= rest - 1)
      slot.lane_bits_ = (*all)[std::countr_zero(rest)] == (*all)[first] ? 0 : kWarpSize - 1;
    slot.words_ = {all, all->data() + (slot.lane_bits_ == 0 ? first : 0)};
    return slot;
  }

  explicit operator bool() const { return lanes_ != 0; }
  const Word& operator[](int lane) const {
    return (lanes_ >> lane & 1) != 0 ? words_.get()[lane & lane_bits_] : kNone;
  }
  /// Whether all of `lanes` have the same labels, or all have none.
  bool is_uniform(LaneMask lanes) const {
    return (lanes_ & lanes) == 0 || ((lanes_ & lanes) == lanes && lane_bits_ == 0);
  }
  /// Equal for copies of one value, as long as one of them lives.
  std::pair<const void*, LaneMask> identity() const { return {words_.get(), lanes_}; }

  /// Takes the labels that `other` has in `lanes`.
  void assign(const SlotLabels& other, LaneMask lanes) {
    const LaneMask kept = lanes_ & ~lanes;
    const LaneMask taken = other.lanes_ & lanes;
    if (kept == 0) {
      words_ = taken == 0 ? nullptr : other.words_;
      lane_bits_ = other.lane_bits_;
    } else if (taken != 0 && words_ != other.words_) {
      *this = by_lane(kept | taken, [&](int lane) {
        return (kept >> lane & 1) != 0 ? (*this)[lane] : other[lane];
      });
    }
    lanes_ = kept | taken;
  }

 private:
  static constexpr Word kNone{};

  std::shared_ptr<const Word> words_;  ///< One for each lane, or one for all if `lane_bits_` is 0.
  LaneMask lanes_ = 0;                 ///< The lanes that have a label.
  int lane_bits_ = 0;
};

/// The labels of an operand or an argument, slot by slot. Missing slots have no labels.
template <class Label>
using ValueLabels = std::vector<SlotLabels<Label>>;

/// The labels of all the registers of a warp.
template <class Label>
class RegisterLabels {
 public:
  explicit RegisterLabels(Slot count) : slots_(count) {}

  SlotLabels<Label>& operator[](Slot slot) { return slots_[slot]; }
  const SlotLabels<Label>& operator[](Slot slot) const { return slots_[slot]; }

  /// `byte` counts through the register whose first slot is `slot`.
  Label at(Slot slot, int lane, int byte) const {
    return slots_[slot + (byte >> 2)][lane][byte & 3];
  }
  bool has_labels(const ir::Operand& item) const {
    for (int word = 0; item.is_register() && 32 * word < item.bits; ++word) {
      if (slots_[item.slot + word]) return true;
    }
    return false;
  }

  ValueLabels<Label> read(std::span<const ir::Operand> items) const {
    ValueLabels<Label> value;
    value.reserve(items.size());
    for (const ir::Operand& item : items) {
      for (int word = 0; word < item.words(); ++word)
        value.push_back(item.is_register() ? slots_[item.slot + word] : SlotLabels<Label>());
    }
    return value;
  }
  void write(std::span<const ir::Operand> items, const ValueLabels<Label>& value, LaneMask lanes) {
    for (std::size_t next = 0; const ir::Operand& item : items) {
      for (int word = 0; word < item.words(); ++word, ++next) {
        if (!item.is_register()) continue;
        SlotLabels<Label>& slot = slots_[item.slot + word];
        if (next < value.size()) {
          slot.assign(value[next], lanes);
        } else if (slot) {
          slot.assign({}, lanes);
        }
      }
    }
  }

 private:
  std::vector<SlotLabels<Label>> slots_;
};

/// The current labels of some memory.
template <class Label>
class MemoryLabels {
 public:
  /// The words that have a label, by their address.
  const std::unordered_map<u64, WordLabels<Label>>& words() const { return words_; }

  /// The labels of the aligned word that contains `address`.
  WordLabels<Label> word_at(u64 address) const {
    const auto found = words_.empty() ? words_.end() : words_.find(address & ~u64{3});
    return found == words_.end() ? WordLabels<Label>{} : found->second;
  }

  /// `labels` has one for each byte, or is empty to remove the labels.
  void write(u64 address, u64 bytes, std::span<const Label> labels) {
    for (u64 at = 0; at < bytes && !(labels.empty() && words_.empty());) {
      const u64 aligned = (address + at) & ~u64{3};
      WordLabels<Label> word = word_at(aligned);
      for (; at < bytes && address + at < aligned + 4; ++at)
        word[(address + at) % 4] = labels.empty() ? Label() : labels[at];
      if (has_any(word)) {
        words_[aligned] = word;
      } else {
        words_.erase(aligned);
      }
    }
  }

 private:
  std::unordered_map<u64, WordLabels<Label>> words_;
};

}  // namespace tcsim::sim::flow
