#include "ref/mma/wgmma.h"

namespace tcsim::ref {

WarpgroupMma::WarpgroupMma(WarpModel model)
    : model_(std::move(model)),
      a_(model_.a, [](Cell cell) { return Panel<u32>::index(cell.row, cell.col, 0); }),
      d_(model_.d, [&](Cell cell) {
        return model_.is_transposed() ? Panel<u32>::index(cell.row, cell.col, 0)
                                      : Panel<u32>::index(cell.col, cell.row, kStrip);
      }) {}

SharedOperand WarpgroupMma::a_operand(u64 descriptor, bool transposed, int warp) const {
  const Variant& v = model_.variant;
  return {MatrixDescriptor::from_wgmma(descriptor),
          transposed,
          info(v.a).bits,
          warp * kStrip,
          kStrip,
          v.stored_k()};
}

SharedOperand WarpgroupMma::b_operand(u64 descriptor, bool transposed) const {
  const Variant& v = model_.variant;
  return {MatrixDescriptor::from_wgmma(descriptor),
          transposed,
          info(v.b).bits,
          0,
          v.shape.n,
          v.shape.k};
}

u32 WarpgroupMma::element_of_a(const Operands& step, const std::byte* shared, Cell cell) const {
  if (const auto& r = step.a_registers; !step.a)
    return model_.element_of_a(std::array{r[0].data(), r[1].data(), r[2].data(), r[3].data()},
                               cell);
  u32 element = 0;
  std::memcpy(&element, shared + step.a->bit_address(step.a->first_line + cell.row, cell.col) / 8,
              step.a->bits / 8);
  return element;
}

CachedPanel* WarpgroupMma::find_b(std::span<const Operands> steps, OperandCache& cache) const {
  const auto same = [](const Operands& step, const std::pair<SharedOperand, bool>& known) {
    return step.b == known.first && step.negate == known.second;
  };
  for (auto& entry : std::span(cache.entries_).first(cache.count_)) {
    if (entry.mma == this &&
        std::equal(steps.begin(), steps.end(), entry.steps.begin(), entry.steps.end(), same))
      return &entry.panel;
  }
  if (cache.count_ == cache.entries_.size()) return nullptr;
  auto& entry = cache.entries_.at(cache.count_++);
  entry.mma = this;
  entry.steps.clear();
  for (const Operands& step : steps) entry.steps.emplace_back(step.b, step.negate);
  entry.panel.bits.resize(model_.variant.shape.n,
                          model_.variant.shape.k * static_cast<int>(steps.size()));
  entry.panel.is_decoded = false;
  return &entry.panel;
}

void WarpgroupMma::gather(std::span<const Operands> steps, const std::byte* shared, Tile<u32>& tile,
                          OperandCache* cache) const {
  const Variant& v = model_.variant;
  const bool transposed = model_.is_transposed();
  Panel<u32>& a = transposed ? tile.b : tile.a;

  tile.resize(model_.arithmetic, transposed ? v.shape.n : kStrip, transposed ? kStrip : v.shape.n,
              static_cast<int>(steps.size()), v.is_sparse());
  tile.cached_a = cache != nullptr && model_.can_cache() ? find_b(steps, *cache) : nullptr;
  Panel<u32>& b = tile.cached_a != nullptr ? tile.cached_a->bits : transposed ? tile.a : tile.b;
  int k = 0;
  for (const Operands& step : steps) {
    if (step.a) {
      step.a->gather(shared, a, 0, k, 0);
    } else {
      const auto& r = step.a_registers;
      a_.gather(std::array{r[0].data(), r[1].data(), r[2].data(), r[3].data()}, &a(0, k));
    }
    if (tile.cached_a == nullptr || !tile.cached_a->is_decoded)
      step.b.gather(shared, b, 0, v.is_sparse() ? 2 * k : k,
                    step.negate ? info(v.b).sign_bit() : 0);
    if (v.is_sparse())
      model_.gather_metadata(step.metadata.data(), step.selector, tile.selected, k);
    k += v.stored_k();
  }
}

void WarpgroupMma::finish(Tile<u32>& tile, std::span<u32* const> d, bool accumulate) const {
  if (accumulate) {
    d_.gather(d, tile.sums.data());
  } else {
    std::fill_n(tile.sums.data(), round_up(model_.variant.shape.n, kStrip) * kStrip, 0);
  }
  multiply(model_.tile_arithmetic(), tile);
  d_.scatter(tile.sums.data(), d);
}

}  // namespace tcsim::ref
