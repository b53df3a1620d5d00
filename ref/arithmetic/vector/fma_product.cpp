#include "ref/arithmetic/vector/fma_product.h"

#include <array>
#include <cmath>
#include <vector>

#include "base/base.h"
#include "base/parallel.h"

namespace tcsim::ref {
namespace {

constexpr std::size_t kBlockRows = 4;
constexpr std::size_t kBlockColumns = 32;
using FloatStrip = std::array<float, kBlockColumns>;
using SumBlock = std::array<FloatStrip, kBlockRows>;

/// Highway's MulAdd is not fused on every target, so the compiler vectorises std::fma instead.
#if defined(__x86_64__) && defined(NDEBUG)
[[gnu::target_clones("avx512f", "fma", "default")]]
#endif
SumBlock
multiply_block(const std::array<const float*, kBlockRows>& rows,
               std::span<const FloatStrip> strips) noexcept {
  SumBlock sums{};
  for (std::size_t k = 0; k < strips.size(); ++k) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kBlockRows; ++i) {
      for (std::size_t j = 0; j < kBlockColumns; ++j)
        sums[i][j] = std::fma(rows[i][k], strips[k][j], sums[i][j]);
    }
  }
  return sums;
}

}  // namespace

void fma_product(std::span<const float> a, std::span<const float> b, std::span<float> d,
                 std::size_t depth, int threads) {
  if (depth == 0) return;
  const std::size_t m = a.size() / depth;
  const std::size_t n = b.size() / depth;
  parallel_for(ceil_div(n, kBlockColumns), threads, [&](std::size_t task) {
    const std::size_t first = task * kBlockColumns;
    const std::size_t width = std::min(kBlockColumns, n - first);
    std::vector<FloatStrip> strips(depth);
    for (std::size_t k = 0; k < depth; ++k)
      std::copy_n(&b[k * n + first], width, strips[k].begin());
    for (std::size_t top = 0; top < m; top += kBlockRows) {
      std::array<const float*, kBlockRows> rows{};
      for (std::size_t i = 0; i < kBlockRows; ++i) rows[i] = &a[std::min(top + i, m - 1) * depth];
      const SumBlock sums = multiply_block(rows, strips);
      for (std::size_t i = 0; i < std::min(kBlockRows, m - top); ++i)
        std::copy_n(sums[i].begin(), width, &d[(top + i) * n + first]);
    }
  });
}

}  // namespace tcsim::ref
