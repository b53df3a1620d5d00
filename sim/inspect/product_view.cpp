#include "sim/inspect/product_view.h"

namespace tcsim::sim {

using ref::Cell;
using Found = ProductView::Found;

ProductView::ProductView(const Step& step, Arch arch)
    : step_(step),
      mma_(step.detail().tensor_core.get()),
      variant_(mma_ != nullptr ? mma_->variant()
                               : *std::get<const ref::Variant*>(step.instruction().form)) {
  for (std::size_t operand = 0; mma_ == nullptr && operand < placements_.size(); ++operand) {
    placements_.at(operand) = ref::placements(variant_, arch, static_cast<Operand>(operand));
    for (Placement& each : placements_.at(operand))
      each.row += variant_.unit == ref::Unit::wgmma ? step.warp_in_cta % 4 * 16 : 0;
  }
}

Cell ProductView::focus_on(const Place& place) {
  if (mma_ != nullptr) {
    const ref::DataPath& path = mma_->path();
    const int lane = place.tmem().cell.row - mma_->operands().d.row;
    part_ = path.half ? 0 : lane / path.rows;
    return {(variant_.cta_group == 2 ? static_cast<int>(place.rank() % 2) * path.rows : 0) +
                (path.half ? lane / 32 * 16 + lane % 16 : lane % path.rows),
            part_ * path.columns + place.tmem().cell.col - mma_->operands().d.col};
  }
  const std::vector<Placement>& all = placements_[3];
  const Placement& found = all.at(place.thread % kWarpSize * all.size() / kWarpSize +
                                  step_.bit_of(0, place).value_or(0) / ref::info(variant_.d).bits);
  quadpair_ = found.quadpair;
  return {found.row, found.col};
}

Found ProductView::in_registers(std::size_t operand, Operand which, Cell cell) const {
  const Placement* best = nullptr;
  for (const Placement& each : placements_.at(static_cast<std::size_t>(which))) {
    if (Cell{each.row, each.col} == cell &&
        (best == nullptr || (best->quadpair != quadpair_ && each.quadpair == quadpair_)))
      best = &each;
  }
  return best == nullptr
             ? Found{}
             : step_.place_in(operand, best->lane,
                              best->reg * (variant_.a == Format::f64 ? 64 : 32) + best->bit);
}

Place ProductView::in_shared(const ref::SharedOperand& operand, int cta, int line, int k) const {
  Place place = Place::in_memory(window_of(Space::shared) + in_cta(0, rank(cta)),
                                 static_cast<int>(operand.bit_address(line, k)));
  place.second_chunk = operand.second_chunk(line, k);
  return place;
}

Place ProductView::in_tmem(Cell base, int row, ref::TmemBits bits) const {
  return Place::in_tmem(rank(row / mma_->path().rows), {base + bits.cell, bits.bit});
}

Found ProductView::a(int row, int k) const {
  const int rows = variant_.shape.m / variant_.cta_group;
  if (const auto& shared = step_.detail().a) return in_shared(*shared, row / rows, row % rows, k);
  if (mma_ == nullptr) return in_registers(1, Operand::a, {row, k});
  ref::TmemBits bits = mma_->path().a(tmem_lane(row), k);
  bits.bit += mma_->path().a_padding;
  return in_tmem(mma_->operands().a_in_tmem.value_or(Cell{}), row, bits);
}

Found ProductView::b(int k, int col) const {
  const auto& shared = step_.detail().b;
  if (!shared) return in_registers(2, Operand::b, {k, col});
  const int cols = variant_.shape.n / variant_.cta_group;
  return in_shared(*shared, col / cols, col % cols + shared->lines - cols, k);
}

Place ProductView::table_entry(Cell cell, int entry) const {
  return in_tmem(mma_->operands().metadata, cell.row,
                 ref::DataPath::table_entry(tmem_lane(cell.row), cell.col, entry));
}

Found ProductView::c(Cell cell) const {
  if (!step_.detail().accumulates) return {};
  if (mma_ == nullptr) return in_registers(variant_.is_warp_level() ? 3 : 0, Operand::c, cell);
  return d(cell);
}

Found ProductView::d(Cell cell) const {
  if (mma_ == nullptr) return in_registers(0, Operand::d, cell);
  return in_tmem(mma_->operands().d, cell.row,
                 {mma_->path().d(cell.row % mma_->path().rows, cell.col)});
}

Found ProductView::scale(bool of_a, Cell cell, int block) const {
  if (mma_ != nullptr) {
    const int line = of_a ? cell.row % mma_->path().rows : cell.col % mma_->path().columns;
    return in_tmem({}, cell.row,
                   mma_->scale(of_a ? Operand::a : Operand::b, tmem_lane(cell.row), line, block));
  }
  const std::size_t operand = step_.instruction().operand_count - (of_a ? 4 : 2);
  const auto id = [&](std::size_t item) {
    return static_cast<int>(step_.control(operand + 1, 0, item) & 3);
  };
  return step_.place_in(
      operand, of_a ? ref::scale_a_lane(cell.row, id(1)) : ref::scale_b_lane(cell.col, id(1)),
      8 * (id(0) + block));
}

Found ProductView::metadata(int row, int chunk) const {
  if (mma_ != nullptr)
    return in_tmem(mma_->operands().metadata, row,
                   mma_->path().metadata(tmem_lane(row), chunk, mma_->operands().form.selector));
  const std::size_t operand = variant_.is_warp_level() ? 4 : 3;
  const ref::Fragment fragment = ref::metadata_fragment(variant_);
  for (int nibble = 0; nibble < 8 * kWarpSize; ++nibble) {
    if (fragment.cell(nibble / 8, nibble % 8) == Cell{row % 16, chunk} &&
        ref::is_selected(variant_, static_cast<int>(step_.control(operand + 1, 0)), nibble / 8)) {
      return step_.place_in(operand, nibble / 8, nibble % 8 * 4);
    }
  }
  return {};
}

}  // namespace tcsim::sim
