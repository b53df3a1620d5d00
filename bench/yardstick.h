#pragma once

namespace tcsim::bench {

/// d = a b for square float matrices, by Eigen on one thread.
void eigen_gemm(const float* a, const float* b, float* d, int size);

}  // namespace tcsim::bench
