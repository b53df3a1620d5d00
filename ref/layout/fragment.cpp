#include "ref/layout/fragment.h"

#include <span>

namespace tcsim::ref {
namespace {

/// The sum of the steps whose bits are set in `number`.
Cell sum_steps(std::span<const Cell> steps, int number) {
  Cell cell;
  for (std::size_t bit = 0; bit < steps.size(); ++bit) {
    if ((number >> bit & 1) != 0) cell = cell + steps[bit];
  }
  return cell;
}

}  // namespace

Cell Fragment::cell(int thread, int value) const {
  return sum_steps(lane_steps, thread) + sum_steps(warp_steps, thread / kWarpSize) +
         sum_steps(value_steps, value);
}

Placement Fragment::placement(int thread, int value) const {
  const int register_bits = std::max(32, element_bits);
  const int bit = value * element_bits + padding;
  const auto [row, col] = cell(thread, value);
  return {thread % kWarpSize, bit / register_bits, bit % register_bits, row, col};
}

bool Fragment::repeats(int value) const {
  for (std::size_t bit = 0; bit < value_steps.size(); ++bit) {
    if ((value >> bit & 1) != 0 && value_steps[bit] == Cell{}) return true;
  }
  return false;
}

Fragment Fragment::transposed() const {
  Fragment other = *this;
  for (Cell& step : other.lane_steps) std::swap(step.row, step.col);
  for (Cell& step : other.value_steps) std::swap(step.row, step.col);
  for (Cell& step : other.warp_steps) std::swap(step.row, step.col);
  return other;
}

InverseFragment::InverseFragment(const Fragment& fragment)
    : cols_(fragment.extent().col),
      places_(static_cast<std::size_t>(fragment.extent().row) * cols_) {
  // Iterate backwards, so that for a replicated element the first place is the one that stays.
  for (int thread = fragment.threads() - 1; thread >= 0; --thread) {
    for (int value = fragment.values() - 1; value >= 0; --value) {
      const Cell cell = fragment.cell(thread, value);
      places_[cell.row * cols_ + cell.col] = {thread, value};
    }
  }
}

}  // namespace tcsim::ref
