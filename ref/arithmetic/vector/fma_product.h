// A matrix product as CUDA cores compute it: for each element, one f32 multiply-add after another.
#pragma once

#include <span>

namespace tcsim::ref {

/// d = a b for row-major matrices whose shared dimension is `depth`. `d` must hold zeros.
void fma_product(std::span<const float> a, std::span<const float> b, std::span<float> d,
                 std::size_t depth, int threads);

}  // namespace tcsim::ref
