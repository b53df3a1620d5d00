// Adapters between Eigen matrices and tcsim. Unsigned matrices hold raw bits; others hold values.
#pragma once

#include <Eigen/Core>
#include <cstring>
#include <type_traits>

#include "tcsim/instruction.h"

namespace tcsim {

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

namespace detail {

template <class Scalar>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<Scalar, Eigen::half>) {
    return {'f', 2};
  } else {
    return DType::of<Scalar>();
  }
}

}  // namespace detail

/// Copies a matrix or an expression to an Array. NumPy has no bfloat16, so it is widened to float.
template <class Derived>
Array to_array(const Eigen::MatrixBase<Derived>& matrix) {
  using Scalar = typename Derived::Scalar;
  if constexpr (std::is_same_v<Scalar, Eigen::bfloat16>) {
    return to_array(matrix.template cast<float>());
  } else {
    Array array(detail::dtype_of<Scalar>(),
                {static_cast<std::size_t>(matrix.rows()), static_cast<std::size_t>(matrix.cols())});
    Eigen::Map<Matrix<Scalar>>(reinterpret_cast<Scalar*>(array.bytes().data()), matrix.rows(),
                               matrix.cols()) = matrix;
    return array;
  }
}

/// Copies an array of Scalars to a matrix. A one-dimensional array becomes a column vector.
template <class Scalar>
Matrix<Scalar> to_matrix(const Array& array) {
  constexpr DType wanted = detail::dtype_of<Scalar>();
  if (array.dtype() != wanted) {
    throw InputError("the array holds " + name(array.dtype()) + ", not " + name(wanted));
  }
  const auto& shape = array.shape();
  if (shape.empty() || shape.size() > 2) throw InputError("a matrix has one or two dimensions");
  return Eigen::Map<const Matrix<Scalar>>(
      reinterpret_cast<const Scalar*>(array.bytes().data()), static_cast<Eigen::Index>(shape[0]),
      static_cast<Eigen::Index>(shape.size() == 2 ? shape[1] : 1));
}

/// A B + C as the instruction computes it. `Result` is D's type, or unsigned if A is.
template <class Result, class A, class B, class C>
Matrix<Result> gemm(const Instruction& instruction, const Eigen::MatrixBase<A>& a,
                    const Eigen::MatrixBase<B>& b, const Eigen::MatrixBase<C>& c,
                    const MatrixOptions& options = {}) {
  return to_matrix<Result>(
      instruction.gemm({.a = to_array(a), .b = to_array(b), .c = to_array(c)}, options));
}

/// A B as the instruction computes it.
template <class Result, class A, class B>
Matrix<Result> gemm(const Instruction& instruction, const Eigen::MatrixBase<A>& a,
                    const Eigen::MatrixBase<B>& b, const MatrixOptions& options = {}) {
  return to_matrix<Result>(instruction.gemm({.a = to_array(a), .b = to_array(b)}, options));
}

}  // namespace tcsim
