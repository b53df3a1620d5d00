#include "apps/cuda/blas/product.h"

#include <Eigen/Core>

#include "apps/cuda/device.h"
#include "apps/cuda/log.h"
#include "ref/mma/library_product.h"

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

Values product_of(const Matmul& job, Accesses& accesses, s64 batch) {
  const Matrix& a = job.a;
  const Matrix& b = *job.b;
  if (a.columns() == 0) return {a.rows(), b.columns(), is_complex(a.type)};
  // A card sums a product with a vector as a tree, whose result is closer to the exact one than a
  // chain's is.
  const bool is_vector = (a.rows() == 1 || b.columns() == 1) && element_bits(a.type) >= 32;
  if (is_vector || is_complex(a.type)) return a.load(accesses, batch) * b.load(accesses, batch);

  // cuBLAS's matrices are column-major, so this computes the row-major transpose of D.
  const Precision& precision = job.precision;
  const auto operand_format = [&](DataType type) {
    return type == DataType::f32 && precision.tf32 ? Format::tf32 : format_of(type);
  };
  const MatmulMode mode{operand_format(b.type), operand_format(a.type),
                        a.type == DataType::s8 ? Format::s32 : precision.sums,
                        job.a_scales.format(), precision.fast_accumulation};
  ref::LibraryOperands operands{b.transposed_bits(accesses, batch),
                                a.transposed_bits(accesses, batch)};
  if (job.a_scales.mode != ScaleMode::scalar) {
    operands.scale_a = job.b_scales.bits(accesses, b.columns(), b.rows(), true, batch);
    operands.scale_b = job.a_scales.bits(accesses, a.rows(), a.columns(), false, batch);
    operands.scales_along_k = job.a_scales.mode >= ScaleMode::f32_by_128;
  }
  const ref::LibraryProduct product(chip().arch, mode, precision.tensor_cores);
  return Values::from_bits(product.sums(std::move(operands), {settings().options.threads}),
                           product.accumulator());
}

}  // namespace tcsim::cuda::blas
