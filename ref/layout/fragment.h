// Fragment is tcsim's one layout type: a function from a place in the hardware to an element of a
// matrix. The tables of each instruction are in ref/mma.
//
// A place is a thread and a value, where a thread's values are numbered in the order of its
// registers. Here is A of mma.m16n8k16 with f16 inputs, as lane:value.
//
//            col 0    1    2    3   ...    7      8    9   ...   15
//     row 0    0:0  0:1  1:0  1:1        3:1    0:4  0:5        3:5
//         1    4:0  4:1  5:0  5:1        7:1    4:4  4:5        7:5
//       ...
//         7   28:0 28:1 29:0 29:1       31:1   28:4 28:5       31:5
//         8    0:2  0:3  1:2  1:3        3:3    0:6  0:7        3:7
//       ...
//
// The table is linear in the bits of the lane and of the value, so the powers of two define it.
// Lane 1 is two columns to the right of lane 0, and lane 4 is one row down. Value 1 is one column
// to the right of value 0, and value 2 is eight rows down. Each bit has such a step:
//
//     lane_steps  = {right(2), right(4), down(1), down(2), down(4)}
//     value_steps = {right(1), down(8), right(8)}
//
// An element is the sum of the steps of the bits that are set. For value 3 (0b011) of lane 5
// (0b00101), that is right(2) + down(1) + right(1) + down(8): row 9, column 3.
//
// The same form covers the other cases:
//   - Several warps. wgmma's D has warp_steps = {down(16), down(32)}, for thread bits 5 and 6.
//   - Replication. A zero step means that two places hold one element, as in Volta's wmma. That is
//     why the function goes from places to elements: the other direction has several answers.
//   - Other sizes. wgmma with N = 24 has 12 values: it has the steps of N = 32, and count = 12.
//   - Memory. For ldmatrix, a row is one of the 16-byte rows in shared memory. For tcgen05.ld, a
//     row is a TMEM lane.
//
// Every other form of a layout is derived from a Fragment:
//     Fragment::placement()   a row of the public Placement table, and of `tcsim layout`
//     InverseFragment         from an element back to a place
//     thread_value_layout()   CuTe's notation, in cute_layout.h
//     Route                   the gather and scatter tables of the simulator, in ref/mma/route.h
#pragma once

#include <array>
#include <vector>

#include "base/base.h"
#include "tcsim/instruction.h"

namespace tcsim::ref {

/// The coordinates of a matrix element, or a step between two elements.
struct Cell {
  int row = 0;
  int col = 0;

  static constexpr Cell down(int rows) { return {rows, 0}; }
  static constexpr Cell right(int cols) { return {0, cols}; }
  Cell operator+(Cell other) const { return {row + other.row, col + other.col}; }
  bool operator==(const Cell&) const = default;
};

constexpr Cell down(int rows) { return Cell::down(rows); }
constexpr Cell right(int cols) { return Cell::right(cols); }

struct Fragment {
  int element_bits = 0;  ///< The width of a value's slot in its register.
  std::array<Cell, 5> lane_steps{};
  std::vector<Cell> value_steps;
  std::vector<Cell> warp_steps{};
  int count = 0;    ///< The number of values, or 0 for all that `value_steps` reach.
  int padding = 0;  ///< The unused low bits of a slot.

  int threads() const { return kWarpSize << warp_steps.size(); }
  int values() const { return count != 0 ? count : 1 << value_steps.size(); }
  /// The size of one thread's part, in 32-bit words.
  int words() const { return values() * element_bits / 32; }
  /// The size of one thread's part in PTX registers, which are 64 bits wide for f64.
  int registers() const { return element_bits == 64 ? values() : words(); }
  /// The number of rows and columns that the fragment spans.
  Cell extent() const { return cell(threads() - 1, values() - 1) + Cell{1, 1}; }

  /// The element that a place holds. `thread` is 32 * warp + lane.
  Cell cell(int thread, int value) const;
  /// The element that a place holds, together with the register and bit where the value is stored.
  Placement placement(int thread, int value) const;
  /// Whether `value` is a copy of an earlier value of the same thread.
  bool repeats(int value) const;
  Fragment transposed() const;
};

/// The inverse of a Fragment: for each element, the first place that holds it.
class InverseFragment {
 public:
  struct Place {
    int thread = 0;
    int value = 0;
  };

  explicit InverseFragment(const Fragment& fragment);
  Place operator[](Cell cell) const { return places_[cell.row * cols_ + cell.col]; }

 private:
  int cols_;
  std::vector<Place> places_;
};

}  // namespace tcsim::ref
