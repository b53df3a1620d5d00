#include "bench/yardstick.h"

#include <Eigen/Core>

namespace tcsim::bench {

void eigen_gemm(const float* a, const float* b, float* d, int size) {
  using In = Eigen::Map<const Eigen::MatrixXf>;
  Eigen::Map<Eigen::MatrixXf>(d, size, size).noalias() = In(a, size, size) * In(b, size, size);
}

}  // namespace tcsim::bench
