// The factors that cuBLASLt keeps beside matrices of narrow floats.
#pragma once

#include "apps/cuda/blas/matrix.h"

namespace tcsim::cuda::blas {

/// Numbered as cublasLtMatmulMatrixScale_t is.
enum class ScaleMode { scalar, ue4m3_by_16, ue8m0_by_32, per_line, f32_by_128, f32_by_128x128 };

/// Blocks run along K in A and B, and down the columns of C and D. A line is such a row or column.
struct Scales {
  Format format() const;
  /// The factor of a whole matrix, or 1 in any other mode.
  float scalar(Accesses& accesses) const;
  /// The raw factors of lines of `length` elements, as [lines, blocks] or else as its transpose.
  Array bits(Accesses& accesses, s64 lines, s64 length, bool lines_first, s64 batch) const;
  /// Multiplies the columns of C or D by their factors.
  void apply(Accesses& accesses, Values& values, s64 batch) const;
  /// Chooses and stores the factors that bring each block within the range of `type`, and divides
  /// the values by them.
  void quantize(Accesses& accesses, Values& values, DataType type, s64 batch) const;

  bool is_microscaled() const {
    return one_of(mode, {ScaleMode::ue4m3_by_16, ScaleMode::ue8m0_by_32});
  }

  u64 address = 0;  ///< If 0, every factor is 1.
  ScaleMode mode = ScaleMode::scalar;
};

}  // namespace tcsim::cuda::blas
