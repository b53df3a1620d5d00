// The one computation behind the stand-ins for cuBLAS and cuBLASLt:
//
//   D = epilogue(alpha A B + beta C)
//
// The product goes through the chip's arithmetic, and the epilogue has the order and the precision
// of cuBLAS's on an H200. So the bits are a card's unless it splits K. Complex products, and
// products of 32- and 64-bit floats with a vector, are summed in doubles.
#pragma once

#include <optional>

#include "apps/cuda/blas/scales.h"

namespace tcsim::cuda::blas {

/// Alpha or beta.
struct Factor {
  /// The factor of each row of D.
  Values load(Accesses& accesses, s64 rows, s64 batch) const;

  Number value = 0;
  std::optional<Matrix> on_device{};  ///< Replaces `value`: a scalar, or a factor for each row.
};

/// The bits of a cublasLtEpilogue_t.
enum EpilogueStep : u16 {
  kRelu = 2,
  kBias = 4,
  kReluGradient = 8,
  kBiasGradient = 16,
  kGelu = 32,
  kGeluGradient = 64,
  kAuxiliary = 128,
  kSumRowsOfA = 256,
  kSumColumnsOfB = 512,
};

/// What the compute type and the math mode ask for.
struct Precision {
  Format sums = Format::f32;  ///< Also the format of the epilogue's arithmetic.
  bool tf32 = false;
  bool tensor_cores = true;
  bool fast_accumulation = false;
};

struct Matmul {
  /// If the shapes do not fit, prints the rule that they break and throws cuBLAS's status.
  void check(std::string_view name) const;
  void run(Accesses& accesses) const;

  Factor alpha;
  Matrix a;
  std::optional<Matrix> b;  ///< If absent, A takes the place of A B.
  Factor beta;
  Matrix c;
  Matrix d;
  s64 batches = 1;
  Precision precision{d.type == DataType::f64 ? Format::f64 : Format::f32};
  bool skips_zero_terms = true;  ///< Whether a term whose factor is zero goes unread, NaNs and all.

  Scales a_scales{}, b_scales{}, c_scales{}, d_scales{}, auxiliary_scales{};
  Scales chosen_scales{};  ///< An output: the block scales that are chosen for D.
  u32 epilogue = 0;
  Matrix bias{};
  Matrix auxiliary{};  ///< GELU's argument, or for ReLU a mask with 8 rows to a byte.
  u64 d_peak = 0;      ///< Where the largest magnitude goes, as a float.
  u64 auxiliary_peak = 0;
};

}  // namespace tcsim::cuda::blas
