// Tensor memory (TMEM): 128 lanes by 512 or, on Rubin, 576 columns of 32-bit cells in each CTA, and
// the cells that each tcgen05 instruction uses.
#pragma once

#include "ref/mma/fragments.h"

namespace tcsim::ref {

constexpr int kTmemLanes = 128;
/// The most columns of any chip, and the distance between lanes in tmem_index().
constexpr int kTmemColumns = 576;

/// With .decompress::lut::b, each kTableColumns columns of B share a table of kTableEntries values.
constexpr int kTableColumns = 8;
constexpr int kTableEntries = 8;

/// The columns to which a card needs an operand aligned: a matrix (D, A, or what a tcgen05.cp
/// writes), and a table (scales, metadata, or lookup tables).
constexpr int kMatrixAlignment = 4;
constexpr int kTableAlignment = 2;

/// Splits a TMEM address into its lane (the cell's row) and column. The top two bits are ignored,
/// because CUTLASS leaves a scale factor id in them.
constexpr Cell tmem_cell(u32 address) {
  return {static_cast<int>(bit_field(address, 16, 14)), static_cast<int>(address & 0xffff)};
}
constexpr int tmem_index(Cell cell) { return cell.row * kTmemColumns + cell.col; }

/// The position of a bit field in TMEM.
struct TmemBits {
  Cell cell;
  int bit = 0;
  bool operator==(const TmemBits&) const = default;
};

/// The cells that tcgen05.ld and tcgen05.st access, relative to their address. `shape` is a name
/// such as "16x256b", and `split` is the immHalfSplitoff of 16x32bx2. With `packed`, each half of a
/// register is the low half of a cell.
Fragment tmem_fragment(std::string_view shape, int repeats, bool packed, int split);

/// A shape of tcgen05.cp, which copies `rows` rows of `bytes` bytes, each to one or more lanes.
struct TmemCopyShape {
  std::string_view shape;
  std::string_view multicast;
  int rows;
  int bytes;
  /// The row that a lane receives, or -1.
  int (*row_of)(int lane);
};

std::span<const TmemCopyShape> tmem_copy_shapes();

/// The bits that an element of A or B occupies in shared memory or TMEM, on average. The narrow
/// types of kind::f8f6f4 and mxf8f6f4 are padded to 8 bits, except in Rubin's forms of twice the K.
int slot_bits(const Variant& variant, Operand operand);

/// Where the operands of a tcgen05.mma are in the TMEM of each of its CTAs: the ISA's data path
/// layouts A to G. With 128 rows in a CTA, TMEM lane i holds row i of D. With 64 or 32 rows, either
/// half of the lanes are unused, or N is split into 2 or 4 parts so that every lane has one part of
/// one row. A lane reads its row of A, its metadata and its scales from its own group of 32 lanes.
/// All cells are relative to the operand's TMEM address.
struct DataPath {
  explicit DataPath(const Variant& variant);

  int rows;            ///< Rows of D in one CTA.
  bool half;           ///< Only 16 lanes of each 32 are used.
  int parts;           ///< The number of parts that N is split into.
  int columns;         ///< Columns of D in one part.
  int a_bits;          ///< The width of an element's slot in A.
  int a_padding;       ///< The unused low bits of that slot.
  bool wide_metadata;  ///< A row's metadata takes whole TMEM columns of its own lane.

  /// The layout's name in the ISA.
  char letter(int cta_group) const;
  int lane(int row, int part) const { return (*lanes_)[{row, part}].thread; }
  Cell d(int row, int col) const { return {lane(row, col / columns), col % columns}; }
  TmemBits a(int lane, int k) const { return {{lane, k * a_bits / 32}, k * a_bits % 32}; }
  /// Locates the four metadata bits for chunk `chunk` of the row that `lane` computes.
  TmemBits metadata(int lane, int chunk, int selector) const;
  /// Locates scale `index` of `line` (a row of A, or a column within the lane's part of B). A cell
  /// holds four scales. With K = 96 or 128 there can be more, and they continue in the next set of
  /// columns: four further on, or eight for an operand of more than 128 `lines`.
  static TmemBits scale(int lane, int line, int index, int lines) {
    const int set = index / 4 * (lines > 128 ? 8 : 4);
    return {{lane / 32 * 32 + line % 32, line / 32 + set}, index % 4 * 8};
  }
  /// Locates scale `index` of the row that `lane` computes, in Rubin's 128-lane layout of A's
  /// scales. Each lane holds only its own scales, in consecutive columns.
  static TmemBits own_scale(int lane, int index) { return {{lane, index / 4}, index % 4 * 8}; }
  /// Locates `entry` of the lookup table for column `col` of B, in the copy that `lane` reads.
  static TmemBits table_entry(int lane, int col, int entry) {
    return {{lane / 32 * 32 + col / kTableColumns, entry / 4}, entry % 4 * 8};
  }

 private:
  const InverseFragment* lanes_;
};

}  // namespace tcsim::ref
