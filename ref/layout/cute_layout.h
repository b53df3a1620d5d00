// CuTe's notation, in which users write tilings and shared-memory layouts. shape:stride is a
// function from an index to an offset: the index is split into digits by the shape, first mode
// fastest, and each digit is multiplied by its stride. So (2,3):(3,1) maps 0..5 to 0, 3, 1, 4,
// 2, 5.
#pragma once

#include <string>

#include "ref/layout/fragment.h"

namespace tcsim::ref {

/// CuTe's Swizzle<bits, base, shift>: XORs the `bits`-bit field at `base + shift` into the field at
/// `base`.
struct CuteSwizzle {
  int bits = 0;
  int base = 0;
  int shift = 0;

  /// Reads "3,3,3", "Sw<3,3,3>" or "Swizzle<3,3,3>".
  static CuteSwizzle parse(std::string_view text);
  int operator()(int offset) const;
};

std::string to_string(CuteSwizzle swizzle);

class CuteLayout {
 public:
  static constexpr int kMaxSize = 1 << 22;

  struct Digit {
    int size;
    int stride;
  };
  using Mode = std::vector<Digit>;

  /// Reads "(2,2):(2,1)", "(2,2,2)", "((_4,_8),_2):((_2,_8),_1)" or "Sw<1,0,1> o _0 o (2,2):(2,1)".
  static CuteLayout parse(std::string_view text);
  explicit CuteLayout(std::vector<Mode> modes) : modes_(std::move(modes)) {}

  int rank() const { return static_cast<int>(modes_.size()); }
  int size() const;
  /// The size of one mode, or 1 for a mode beyond the rank.
  int size(int mode) const;
  /// The offset of a linear index, in which the first mode varies fastest.
  int operator()(int index) const;
  /// Appends a mode of copies that fill the layout's gaps and then extend it to `extent`. This is
  /// CuTe's logical_divide.
  CuteLayout repeated_to(int extent) const;
  /// Whether the layout maps its indices one-to-one onto 0 to size() - 1.
  bool is_permutation() const;

 private:
  std::vector<Mode> modes_;
  std::vector<CuteSwizzle> swizzles_;
  int offset_ = 0;
};

/// A fragment in CuTe's notation: from (thread, value) to row + `rows` * column. Only the lane bits
/// in `lane_mask` are part of the thread index.
CuteLayout thread_value_layout(const Fragment& fragment, int rows, unsigned lane_mask = 0b11111);

}  // namespace tcsim::ref
