// The products that cuBLAS refuses, and the status of each. The rules are an H200's answers, which
// traces/cublas records, and for other chips those of cuBLAS's manual.
#pragma once

#include "apps/cuda/blas/matmul.h"

namespace tcsim::cuda::blas {

/// A cublasComputeType_t. Each has a _PEDANTIC form with the next number, and f32 has _FAST forms.
enum class Compute { f16 = 64, f32 = 68, f64 = 70, s32 = 72 };

/// A compute type without its _PEDANTIC or _FAST suffix. cuBLAS also accepts a cudaDataType here.
Compute plain_compute(int number);
/// How a compute type and a cublasMath_t let cuBLAS multiply.
Precision precision_of(int compute, int math_mode = 0);
/// The type of alpha and beta.
DataType factor_type(int compute, DataType output);
/// The type that a bias must have.
DataType bias_type_of(const Matmul& job);

// Each prints the rule that a product breaks, and throws its status.

void check_gemm(const Matmul& job, int compute);
void check_lt_matmul(const Matmul& job, int compute, DataType factors);

}  // namespace tcsim::cuda::blas
