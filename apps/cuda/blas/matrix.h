// Matrices in the device's memory, as cuBLAS describes them, and their values on the host.
#pragma once

#include <complex>

#include "apps/cuda/accesses.h"

namespace tcsim::cuda::blas {

/// Numbered as cudaDataType is.
enum class DataType {
  f32 = 0,
  f64 = 1,
  f16 = 2,
  s8 = 3,
  complex_f32 = 4,
  complex_f64 = 5,
  complex_s8 = 7,
  u8 = 8,
  s32 = 10,
  bf16 = 14,
  e4m3 = 28,
  e5m2 = 29,
  ue8m0 = 30,
  e2m1 = 33,
};

/// The format of a type's real part. Throws Status::not_supported for a type that is not listed
/// above.
Format format_of(DataType type);
int element_bits(DataType type);
bool is_complex(DataType type);
bool is_narrow_float(DataType type);

using Number = std::complex<double>;

/// The value at a host address.
Number number_at(const void* from, DataType type);
/// Rounds to nearest. Integers and floats of 8 bits or fewer saturate.
void put_number(void* to, DataType type, Number value);

/// A matrix on the host, by columns. Doubles hold every element type exactly.
struct Values {
  Values(s64 row_count, s64 column_count, bool complex = false)
      : rows(row_count),
        columns(column_count),
        real(row_count * column_count),
        imaginary(complex ? real.size() : 0) {}

  /// Reads the transpose, as raw bits in row-major order.
  static Values from_bits(const Array& transposed, Format format);

  Number at(s64 row, s64 column) const {
    const s64 index = row + column * rows;
    return {real[index], imaginary.empty() ? 0 : imaginary[index]};
  }
  void set(s64 row, s64 column, Number value) {
    real[row + column * rows] = value.real();
    if (!imaginary.empty()) imaginary[row + column * rows] = value.imag();
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (s64 column = 0; column < columns; ++column) {
      for (s64 row = 0; row < rows; ++row) visit(row, column, at(row, column));
    }
  }
  /// Replaces each value with `change(row, column, value)`.
  template <class Change>
  void update(Change change) {
    for_each(
        [&](s64 row, s64 column, Number value) { set(row, column, change(row, column, value)); });
  }

  s64 rows;
  s64 columns;
  std::vector<double> real;
  std::vector<double> imaginary;  ///< Empty for a real matrix.
};

/// The product in doubles, which gives no card's bits.
Values operator*(const Values& a, const Values& b);

/// Operation and the order are numbered as cublasOperation_t and cublasLtOrder_t are.
enum class Operation { none, transpose, adjoint };
enum class Storage { by_columns, by_rows, col32, col4_4r2_8c, col32_2r_4r4 };

/// One matrix, or a batch of them.
struct Matrix {
  /// A column whose elements are `step` apart. With a negative step, the last is at `address`.
  static Matrix vector(DataType type, u64 address, s64 length, s64 step = 1);
  /// A matrix whose shape is `rows` by `columns` once `operation` has been applied.
  static Matrix operand(DataType type, u64 address, s64 rows, s64 columns, s64 pitch,
                        Operation operation = Operation::none);

  s64 rows() const { return operation == Operation::none ? stored_rows : stored_columns; }
  s64 columns() const { return operation == Operation::none ? stored_columns : stored_rows; }
  /// The smallest leading dimension with which no elements overlap.
  s64 least_pitch() const;

  /// Whether the elements of each of `columns()` lie side by side.
  bool has_dense_columns() const {
    return (operation == Operation::none) == (storage != Storage::by_rows);
  }
  /// Whether the address and the leading dimension are multiples of this many bytes.
  bool is_aligned_to(s64 bytes) const {
    return (is_list || address % bytes == 0) && pitch * element_bits(type) % (8 * bytes) == 0;
  }

  // Reading and writing throw OutOfBounds.

  /// The transpose of a real matrix, as raw bits in row-major order.
  Array transposed_bits(Accesses& accesses, s64 batch) const;
  Values load(Accesses& accesses, s64 batch = 0) const;
  void store(Accesses& accesses, const Values& values, s64 batch = 0) const;

  DataType type = DataType::f32;
  u64 address = 0;
  s64 stored_rows = 0;
  s64 stored_columns = 0;
  s64 pitch = 0;  ///< The leading dimension, in elements.
  Operation operation = Operation::none;
  Storage storage = Storage::by_columns;
  s64 batch_step = 0;    ///< In elements.
  bool is_list = false;  ///< Whether `address` is that of an array of pointers to the matrices.
};

}  // namespace tcsim::cuda::blas
