// cuBLAS's GEMMs: plain, Ex, batched, strided and grouped, with sizes of 32 and of 64 bits.
#include "apps/cuda/blas/entry.h"

namespace tcsim::cuda::blas {
namespace {

/// A matrix as a call names it.
struct Operand {
  u64 address;
  DataType type;
  s64 pitch;
  s64 batch_step = 0;
};

struct Product {
  Operation of_a, of_b;
  s64 m, n, k;
};

/// With `has_lists`, each operand's address is that of an array of pointers, one for each batch.
Result run_gemm(const void* handle, const char* name, const Product& product, const void* alpha,
                const Operand& a, const Operand& b, const void* beta, const Operand& c, int compute,
                s64 batches = 1, bool has_lists = false, int algorithm = -1) {
  return call(handle, [&](const Handle& found) {
    constexpr int kTensorOp = 99;
    require((algorithm >= -1 && algorithm <= 23) || (algorithm >= kTensorOp && algorithm <= 115) ||
            algorithm == 999);
    const auto matrix = [&](const Operand& given, s64 rows, s64 columns, Operation operation) {
      Matrix made =
          Matrix::operand(given.type, given.address, rows, columns, given.pitch, operation);
      made.batch_step = given.batch_step;
      made.is_list = has_lists;
      return made;
    };
    const auto [of_a, of_b, m, n, k] = product;
    const Matrix sums = matrix(c, m, n, Operation::none);
    Matmul job{{}, matrix(a, m, k, of_a), matrix(b, k, n, of_b), {}, sums, sums, batches};
    check_gemm(job, compute);
    job.precision = precision_of(compute, found.math_mode);
    job.alpha = found.factor(alpha, factor_type(compute, c.type));
    job.beta = found.factor(beta, factor_type(compute, c.type));
    found.submit(name, job);
  });
}

/// Each group has an entry in each array, and its matrices follow the last group's in the lists.
template <class Size>
struct Groups {
  const Operation *of_a, *of_b;
  const Size *m, *n, *k;
  const char *alpha, *beta;
  const Size *lda, *ldb, *ldc, *batches;
  Size count;
};

/// `shared` has the pointer arrays and element types of A, B and C, which all groups share.
template <class Size>
Result run_groups(const void* handle, const char* name, const Groups<Size>& groups,
                  std::array<Operand, 3> shared, int compute) {
  auto& [a, b, c] = shared;
  int factor_bytes = 0;
  Result result = call(handle, [&](const Handle&) {
    require(groups.count >= 0);
    factor_bytes = bit_width(format_of(factor_type(compute, shared[2].type))) / 8;
  });
  for (Size i = 0; result == Result::success && i < groups.count; ++i) {
    std::tie(a.pitch, b.pitch, c.pitch) = std::tie(groups.lda[i], groups.ldb[i], groups.ldc[i]);
    result = run_gemm(handle, name,
                      {groups.of_a[i], groups.of_b[i], groups.m[i], groups.n[i], groups.k[i]},
                      groups.alpha + i * factor_bytes, a, b, groups.beta + i * factor_bytes, c,
                      compute, groups.batches[i], true);
    for (Operand& list : shared) list.address += groups.batches[i] * sizeof(u64);
  }
  return result;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
// The four ways in which a function takes a matrix `x`: its parameters, and the Operand they make.
#define TCSIM_PLAIN(x, Size) u64 x, Size ld##x
#define TCSIM_PLAIN_OPERAND(x, type) \
  Operand { x, type, ld##x }
#define TCSIM_STRIDED(x, Size) TCSIM_PLAIN(x, Size), s64 x##_step
#define TCSIM_STRIDED_OPERAND(x, type) \
  Operand { x, type, ld##x, x##_step }
#define TCSIM_TYPED(x, Size) u64 x, DataType x##_type, Size ld##x
#define TCSIM_TYPED_OPERAND(x, type) \
  Operand { x, x##_type, ld##x }
#define TCSIM_TYPED_STRIDED(x, Size) TCSIM_TYPED(x, Size), s64 x##_step
#define TCSIM_TYPED_STRIDED_OPERAND(x, type) \
  Operand { x, x##_type, ld##x, x##_step }
#define TCSIM_LIST(...) __VA_ARGS__

// `last_arguments` are run_gemm's, in parentheses. Any more macro arguments are the function's last
// parameters. The compute type of a function that has one element type is that type's own number.
#define TCSIM_GEMM(name, Size, FORM, type, last_arguments, ...)                           \
  Result name(void* handle, Operation of_a, Operation of_b, Size m, Size n, Size k,       \
              const void* alpha, FORM(a, Size), FORM(b, Size), const void* beta,          \
              FORM(c, Size) __VA_OPT__(, ) __VA_ARGS__) {                                 \
    return run_gemm(handle, #name, {of_a, of_b, m, n, k}, alpha, FORM##_OPERAND(a, type), \
                    FORM##_OPERAND(b, type), beta, FORM##_OPERAND(c, type),               \
                    TCSIM_LIST last_arguments);                                           \
  }
#define TCSIM_SINGLE_GEMM(name, Size, type) \
  TCSIM_GEMM(name, Size, TCSIM_PLAIN, type, (static_cast<int>(type)))
#define TCSIM_BATCHED_GEMMS(stem, wide, Size, type)                 \
  TCSIM_GEMM(stem##Batched##wide, Size, TCSIM_PLAIN, type,          \
             (static_cast<int>(type), batches, true), Size batches) \
  TCSIM_GEMM(stem##StridedBatched##wide, Size, TCSIM_STRIDED, type, \
             (static_cast<int>(type), batches), Size batches)

#define TCSIM_GROUPS_HEAD(Size)                                                             \
  void *handle, const Operation *of_a, const Operation *of_b, const Size *m, const Size *n, \
      const Size *k, const char *alpha

#define TCSIM_GROUPED_GEMM(name, Size, type)                                                       \
  Result name(TCSIM_GROUPS_HEAD(Size), u64 a, const Size* lda, u64 b, const Size* ldb,             \
              const char* beta, u64 c, const Size* ldc, Size count, const Size* batches) {         \
    return run_groups<Size>(handle, #name,                                                         \
                            {of_a, of_b, m, n, k, alpha, beta, lda, ldb, ldc, batches, count},     \
                            {{{a, type, 0}, {b, type, 0}, {c, type, 0}}}, static_cast<int>(type)); \
  }

#define TCSIM_ALL_GEMMS(wide, Size)                                                                \
  TCSIM_SINGLE_GEMM(cublasHgemm##wide, Size, DataType::f16)                                        \
  TCSIM_SINGLE_GEMM(cublasSgemm_v2##wide, Size, DataType::f32)                                     \
  TCSIM_SINGLE_GEMM(cublasDgemm_v2##wide, Size, DataType::f64)                                     \
  TCSIM_SINGLE_GEMM(cublasCgemm_v2##wide, Size, DataType::complex_f32)                             \
  TCSIM_SINGLE_GEMM(cublasZgemm_v2##wide, Size, DataType::complex_f64)                             \
  TCSIM_SINGLE_GEMM(cublasCgemm3m##wide, Size, DataType::complex_f32)                              \
  TCSIM_SINGLE_GEMM(cublasZgemm3m##wide, Size, DataType::complex_f64)                              \
  TCSIM_BATCHED_GEMMS(cublasHgemm, wide, Size, DataType::f16)                                      \
  TCSIM_BATCHED_GEMMS(cublasSgemm, wide, Size, DataType::f32)                                      \
  TCSIM_BATCHED_GEMMS(cublasDgemm, wide, Size, DataType::f64)                                      \
  TCSIM_BATCHED_GEMMS(cublasCgemm, wide, Size, DataType::complex_f32)                              \
  TCSIM_BATCHED_GEMMS(cublasZgemm, wide, Size, DataType::complex_f64)                              \
  TCSIM_GEMM(cublasSgemmEx##wide, Size, TCSIM_TYPED, , (static_cast<int>(Compute::f32)))           \
  TCSIM_GEMM(cublasCgemmEx##wide, Size, TCSIM_TYPED, , (static_cast<int>(Compute::f32)))           \
  TCSIM_GROUPED_GEMM(cublasSgemmGroupedBatched##wide, Size, DataType::f32)                         \
  TCSIM_GROUPED_GEMM(cublasDgemmGroupedBatched##wide, Size, DataType::f64)                         \
  TCSIM_GEMM(cublasGemmEx##wide, Size, TCSIM_TYPED, , (compute, 1, false, algorithm), int compute, \
             int algorithm)                                                                        \
  TCSIM_GEMM(cublasGemmBatchedEx##wide, Size, TCSIM_TYPED, , (compute, batches, true, algorithm),  \
             Size batches, int compute, int algorithm)                                             \
  TCSIM_GEMM(cublasGemmStridedBatchedEx##wide, Size, TCSIM_TYPED_STRIDED, ,                        \
             (compute, batches, false, algorithm), Size batches, int compute, int algorithm)       \
  Result cublasGemmGroupedBatchedEx##wide(                                                         \
      TCSIM_GROUPS_HEAD(Size), u64 a, DataType a_type, const Size* lda, u64 b, DataType b_type,    \
      const Size* ldb, const char* beta, u64 c, DataType c_type, const Size* ldc, Size count,      \
      const Size* batches, int compute) {                                                          \
    return run_groups<Size>(handle, __func__,                                                      \
                            {of_a, of_b, m, n, k, alpha, beta, lda, ldb, ldc, batches, count},     \
                            {{{a, a_type, 0}, {b, b_type, 0}, {c, c_type, 0}}}, compute);          \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
TCSIM_ALL_GEMMS(, s32)
TCSIM_ALL_GEMMS(_64, s64)
}

}  // namespace tcsim::cuda::blas
