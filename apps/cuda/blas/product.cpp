// The matrix product, in a file of its own so that it alone is compiled with -O2.
#include <Eigen/Core>

#include "apps/cuda/blas/matrix.h"

namespace tcsim::cuda::blas {

Values operator*(const Values& a, const Values& b) {
  Values product(a.rows, b.columns, !a.imaginary.empty() || !b.imaginary.empty());
  using Plane = std::vector<double>;
  const auto add = [&](Plane& sum, double sign, const Plane& left, const Plane& right) {
    using View = Eigen::Map<const Eigen::MatrixXd>;
    if (left.empty() || right.empty()) return;
    Eigen::Map<Eigen::MatrixXd>(sum.data(), a.rows, b.columns).noalias() +=
        sign * View(left.data(), a.rows, a.columns) * View(right.data(), b.rows, b.columns);
  };
  add(product.real, 1, a.real, b.real);
  add(product.real, -1, a.imaginary, b.imaginary);
  add(product.imaginary, 1, a.real, b.imaginary);
  add(product.imaginary, 1, a.imaginary, b.real);
  return product;
}

}  // namespace tcsim::cuda::blas
