#include "ref/warpgroup_mma.h"

namespace tcsim::ref {

WarpgroupMma::WarpgroupMma(WarpModel model)
    : model_(std::move(model)),
      a_(model_.a, [](Cell cell) { return Panel<u32>::index(cell.row, cell.col, 0); }),
      d_(model_.d, [](Cell cell) { return Panel<u32>::index(cell.col, cell.row, kStrip); }) {}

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

void WarpgroupMma::gather(std::span<const Step> steps, const std::byte* shared,
                          Tile<u32>& tile) const {
  const Variant& v = model_.variant;
  tile.resize(model_.arithmetic, kStrip, v.shape.n, static_cast<int>(steps.size()), v.is_sparse());
  int k = 0;
  for (const Step& step : steps) {
    if (step.a) {
      step.a->gather(shared, tile.a, 0, k, 0);
    } else {
      const auto& r = step.a_registers;
      a_.gather(std::array{r[0].data(), r[1].data(), r[2].data(), r[3].data()}, &tile.a(0, k));
    }
    step.b.gather(shared, tile.b, 0, v.is_sparse() ? 2 * k : k,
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
    std::fill_n(tile.sums.data(), round_up(tile.cols, kStrip) * kStrip, 0);
  }
  multiply(model_.arithmetic, tile);
  d_.scatter(tile.sums.data(), d);
}

}  // namespace tcsim::ref
