// Where one MMA of any unit found each element of its operands.
#pragma once

#include "sim/inspect/step.h"

namespace tcsim::sim {

/// Rows and columns are those of the whole instruction. An element that is a constant has no place.
class ProductView {
 public:
  using Found = std::optional<Place>;

  ProductView(const Step& step, Arch arch);

  const ref::Variant& variant() const { return variant_; }
  /// Returns the element of D that is at a place. If an operand is held in several copies, later
  /// calls give the copy that this element was computed from.
  ref::Cell focus_on(const Place& place);
  void focus_on_quadpair(int quadpair) { quadpair_ = quadpair; }

  Found a(int row, int k) const;
  Found b(int k, int col) const;
  /// With .decompress::lut::b, b() is an index, and this is an entry of the table that `cell` of D
  /// uses.
  Place table_entry(ref::Cell cell, int entry) const;
  Found c(ref::Cell cell) const;
  Found d(ref::Cell cell) const;
  Found scale(bool of_a, ref::Cell cell, int block) const;
  Found metadata(int row, int chunk) const;

 private:
  Found in_registers(std::size_t operand, Operand which, ref::Cell cell) const;
  Place in_shared(const ref::SharedOperand& operand, int cta, int line, int k) const;
  u32 rank(int cta) const {
    return variant_.cta_group == 2 ? (step_.rank & ~1U) + cta : step_.rank;
  }
  Place in_tmem(ref::Cell base, int row, ref::TmemBits bits) const;
  int tmem_lane(int row) const { return mma_->path().lane(row % mma_->path().rows, part_); }

  const Step& step_;
  const ref::Tcgen05Mma* mma_;
  ref::Variant variant_;
  std::array<std::vector<Placement>, 4> placements_;
  int quadpair_ = 0;
  int part_ = 0;
};

}  // namespace tcsim::sim
