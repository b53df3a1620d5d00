// The gather and scatter tables of a Fragment, which move it between a warp's registers and a tile.
#pragma once

#include "ref/arithmetic/tile.h"
#include "ref/arithmetic/vector/shuffle.h"
#include "ref/layout/fragment.h"

namespace tcsim::ref {

/// The lanes that take part in one product: the whole warp here, or one Quadpair below.
struct AllLanes {
  static constexpr int kCount = kWarpSize;
  int operator[](int i) const { return i; }
};

struct Quadpair {
  static constexpr int kCount = 8;
  int number;
  int operator[](int i) const { return 4 * number + i % 4 + i / 4 * 16; }
};

/// A fragment is linear, so an element's offset in the tile is the sum of one offset for its lane
/// and one for its value. A Route tabulates both. In gather() and scatter(), each of the `words`
/// points to the 32 lanes of one 32-bit register.
class Route {
 public:
  /// `offset_of(Cell)` must be linear in the fragment's steps.
  template <class Offset>
  Route(const Fragment& fragment, Offset offset_of)
      : mask_(static_cast<u32>(low_bits(fragment.element_bits))) {
    for (int lane = 0; lane < kWarpSize; ++lane)
      lanes_.at(lane) = offset_of(fragment.cell(lane, 0));
    for (int value = 0; value < fragment.values(); ++value) {
      const int bit = value * fragment.element_bits;
      if (!fragment.repeats(value))
        values_.push_back({offset_of(fragment.cell(0, value)), bit / 32, bit % 32});
    }
    for (int lane = 0; lane < kWarpSize; ++lane)
      in_quads_ &= lanes_.at(lane) == lane / 4 + lane % 4 * lanes_[1];
  }

  bool operator==(const Route&) const = default;
  // Whether lane l is at offset l / 4 + (l % 4) * stride, as the vector shuffles require.
  bool is_in_quads() const { return in_quads_; }
  QuadRoute quads() const { return {values_, lanes_[1], mask_}; }

  template <class Word, class Lanes = AllLanes>
  void gather(std::span<const u32* const> words, Word* tile, Lanes lanes = {}) const {
    if constexpr (sizeof(Word) == 4 && Lanes::kCount == kWarpSize) {
      if (in_quads_) return gather_quads(quads(), words.data(), tile);
    }
    const u32 mask = mask_;
    for (const Value value : values_) {
      const u32* word = words[value.word];
      Word* out = tile + value.offset;
      for (int i = 0; i < Lanes::kCount; ++i) {
        const int lane = lanes[i];
        Word element = word[lane] >> value.shift & mask;
        if constexpr (sizeof(Word) == 8) element |= u64{words[value.word + 1][lane]} << 32;
        out[lanes_[lane]] = element;
      }
    }
  }

  template <class Word, class Lanes = AllLanes>
  void scatter(const Word* tile, std::span<u32* const> words, Lanes lanes = {}) const {
    if constexpr (sizeof(Word) == 4 && Lanes::kCount == kWarpSize) {
      if (in_quads_ && mask_ >= 0xffff) return scatter_quads(quads(), tile, words.data());
    }
    for (const Value value : values_) {
      u32* word = words[value.word];
      const Word* in = tile + value.offset;
      const u32 kept = value.shift == 0 ? 0 : ~0U;
      for (int i = 0; i < Lanes::kCount; ++i) {
        const int lane = lanes[i];
        const Word element = in[lanes_[lane]];
        word[lane] = (word[lane] & kept) | (static_cast<u32>(element) & mask_) << value.shift;
        if constexpr (sizeof(Word) == 8)
          words[value.word + 1][lane] = static_cast<u32>(element >> 32);
      }
    }
  }

 private:
  using Value = RouteValue;

  std::array<int, kWarpSize> lanes_{};
  std::vector<Value> values_;
  u32 mask_;
  bool in_quads_ = true;
};

}  // namespace tcsim::ref
