// The register fragments of mma.sync, wmma and wgmma. ref/layout/fragment.h explains the notation.
#pragma once

#include "ref/catalogue/chip.h"
#include "ref/catalogue/variant.h"
#include "ref/layout/fragment.h"

namespace tcsim::ref {

/// Whether a warp runs the variant as four separate 8 x 8 products, as Volta does. Each is
/// computed by a quadpair: lanes 4q to 4q + 3 and 4q + 16 to 4q + 19.
bool runs_on_quadpairs(const Variant& variant, Arch arch);
constexpr int quadpair_of(int lane) { return lane / 4 % 4; }

/// The format that the chip reads from a register of A or B: e2m1 in a byte is read as e2m3.
Format register_format(const Variant& variant, Format format);

/// The register layout of one operand. The columns of a sparse A count its stored elements.
Fragment fragment(const Variant& variant, Arch arch, Operand operand);
/// The operand's fragment as a table, with an entry for each value of each lane of the first warp.
std::vector<Placement> placements(const Variant& variant, Arch arch, Operand operand);

/// Structured sparsity. Each row of A is divided into chunks of `chunk` columns, and half of each
/// chunk is stored, in runs of `run` adjacent columns. Four bits of metadata say which half: for
/// 2:4 sparsity they are two column numbers, so 0b1101 means columns 1 and 3.
struct SparsePattern {
  int chunk;
  int run;

  explicit SparsePattern(const Variant& variant);
  /// The column within its chunk of the chunk's `stored`-th element.
  int column(unsigned metadata, int stored) const;
  bool is_valid(unsigned metadata, Sparsity sparsity) const;
};

/// The metadata of `mma.sp` and `wgmma.sp`: values of four bits, whose cells are (row, chunk). Lane
/// bits with a zero step are chosen by the instruction's sparsity selector.
Fragment metadata_fragment(const Variant& variant);
/// How many values the sparsity selector can take.
int selector_count(const Variant& variant);
/// Whether the sparsity selector `selector` takes metadata from `lane`.
bool is_selected(const Variant& variant, int selector, int lane);

/// The lanes that hold the scale factors of a block-scaled `mma.sync`.
constexpr int scale_a_lane(int row, int thread_id) {
  return 4 * (row % 8) + 2 * thread_id + row / 8;
}
constexpr int scale_b_lane(int col, int thread_id) { return 4 * col + thread_id; }

}  // namespace tcsim::ref
