// The product A B of a call, before its epilogue.
#pragma once

#include "apps/cuda/blas/matmul.h"

namespace tcsim::cuda::blas {

/// The sums of one batch, through the chip's arithmetic. They include every scale of A and B but a
/// scalar one, which belongs to alpha.
Values product_of(const Matmul& job, Accesses& accesses, s64 batch);

}  // namespace tcsim::cuda::blas
