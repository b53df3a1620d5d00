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

DataType factor_type(int compute, DataType output) {
  if (plain_compute(compute) != Compute::f32 || is_complex(output)) return output;
  return DataType::f32;
}

/// With `has_lists`, the operands' addresses are those of lists of pointers.
Result run_gemm(const void* handle, const char* name, const Product& product, const void* alpha,
                const Operand& a, const Operand& b, const void* beta, const Operand& c, int compute,
                s64 batches = 1, bool has_lists = false) {
  return call(handle, [&](const Handle& found) {
    require(!is_narrow_float(a.type));  // Only cuBLASLt takes those.
    require(a.type == b.type, Status::not_supported);
    check_types(compute, a.type, c.type);
    const auto matrix = [&](const Operand& given, s64 rows, s64 columns, Operation operation) {
      Matrix made =
          Matrix::operand(given.type, given.address, rows, columns, given.pitch, operation);
      made.batch_step = given.batch_step;
      made.is_list = has_lists;
      return made;
    };
    const auto [of_a, of_b, m, n, k] = product;
    const DataType factors = factor_type(compute, c.type);
    const Matrix sums = matrix(c, m, n, Operation::none);
    found.submit(name, {found.factor(alpha, factors), matrix(a, m, k, of_a), matrix(b, k, n, of_b),
                        found.factor(beta, factors), sums, sums, batches});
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

/// `shared` has the lists, the types and the compute type.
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

// The compute type of a function that has one element type is that type's own number.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TCSIM_GEMM_HEAD(Size) \
  void *handle, Operation of_a, Operation of_b, Size m, Size n, Size k, const void *alpha

#define TCSIM_GEMM(name, Size, type)                                                             \
  Result name(TCSIM_GEMM_HEAD(Size), u64 a, Size lda, u64 b, Size ldb, const void* beta, u64 c,  \
              Size ldc) {                                                                        \
    return run_gemm(handle, #name, {of_a, of_b, m, n, k}, alpha, {a, type, lda}, {b, type, ldb}, \
                    beta, {c, type, ldc}, static_cast<int>(type));                               \
  }

#define TCSIM_BATCHED_GEMMS(stem, wide, Size, type)                                               \
  Result stem##Batched##wide(TCSIM_GEMM_HEAD(Size), u64 a, Size lda, u64 b, Size ldb,             \
                             const void* beta, u64 c, Size ldc, Size batches) {                   \
    return run_gemm(handle, __func__, {of_a, of_b, m, n, k}, alpha, {a, type, lda},               \
                    {b, type, ldb}, beta, {c, type, ldc}, static_cast<int>(type), batches, true); \
  }                                                                                               \
  Result stem##StridedBatched##wide(TCSIM_GEMM_HEAD(Size), u64 a, Size lda, s64 a_step, u64 b,    \
                                    Size ldb, s64 b_step, const void* beta, u64 c, Size ldc,      \
                                    s64 c_step, Size batches) {                                   \
    return run_gemm(handle, __func__, {of_a, of_b, m, n, k}, alpha, {a, type, lda, a_step},       \
                    {b, type, ldb, b_step}, beta, {c, type, ldc, c_step}, static_cast<int>(type), \
                    batches);                                                                     \
  }

#define TCSIM_MIXED_GEMM(name, Size)                                                           \
  Result name(TCSIM_GEMM_HEAD(Size), u64 a, DataType a_type, Size lda, u64 b, DataType b_type, \
              Size ldb, const void* beta, u64 c, DataType c_type, Size ldc) {                  \
    return run_gemm(handle, #name, {of_a, of_b, m, n, k}, alpha, {a, a_type, lda},             \
                    {b, b_type, ldb}, beta, {c, c_type, ldc}, static_cast<int>(Compute::f32)); \
  }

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
  TCSIM_GEMM(cublasHgemm##wide, Size, DataType::f16)                                               \
  TCSIM_GEMM(cublasSgemm_v2##wide, Size, DataType::f32)                                            \
  TCSIM_GEMM(cublasDgemm_v2##wide, Size, DataType::f64)                                            \
  TCSIM_GEMM(cublasCgemm_v2##wide, Size, DataType::complex_f32)                                    \
  TCSIM_GEMM(cublasZgemm_v2##wide, Size, DataType::complex_f64)                                    \
  TCSIM_GEMM(cublasCgemm3m##wide, Size, DataType::complex_f32)                                     \
  TCSIM_GEMM(cublasZgemm3m##wide, Size, DataType::complex_f64)                                     \
  TCSIM_BATCHED_GEMMS(cublasHgemm, wide, Size, DataType::f16)                                      \
  TCSIM_BATCHED_GEMMS(cublasSgemm, wide, Size, DataType::f32)                                      \
  TCSIM_BATCHED_GEMMS(cublasDgemm, wide, Size, DataType::f64)                                      \
  TCSIM_BATCHED_GEMMS(cublasCgemm, wide, Size, DataType::complex_f32)                              \
  TCSIM_BATCHED_GEMMS(cublasZgemm, wide, Size, DataType::complex_f64)                              \
  TCSIM_MIXED_GEMM(cublasSgemmEx##wide, Size)                                                      \
  TCSIM_MIXED_GEMM(cublasCgemmEx##wide, Size)                                                      \
  TCSIM_GROUPED_GEMM(cublasSgemmGroupedBatched##wide, Size, DataType::f32)                         \
  TCSIM_GROUPED_GEMM(cublasDgemmGroupedBatched##wide, Size, DataType::f64)                         \
  Result cublasGemmEx##wide(TCSIM_GEMM_HEAD(Size), u64 a, DataType a_type, Size lda, u64 b,        \
                            DataType b_type, Size ldb, const void* beta, u64 c, DataType c_type,   \
                            Size ldc, int compute) {                                               \
    return run_gemm(handle, __func__, {of_a, of_b, m, n, k}, alpha, {a, a_type, lda},              \
                    {b, b_type, ldb}, beta, {c, c_type, ldc}, compute);                            \
  }                                                                                                \
  Result cublasGemmBatchedEx##wide(TCSIM_GEMM_HEAD(Size), u64 a, DataType a_type, Size lda, u64 b, \
                                   DataType b_type, Size ldb, const void* beta, u64 c,             \
                                   DataType c_type, Size ldc, Size batches, int compute) {         \
    return run_gemm(handle, __func__, {of_a, of_b, m, n, k}, alpha, {a, a_type, lda},              \
                    {b, b_type, ldb}, beta, {c, c_type, ldc}, compute, batches, true);             \
  }                                                                                                \
  Result cublasGemmStridedBatchedEx##wide(TCSIM_GEMM_HEAD(Size), u64 a, DataType a_type, Size lda, \
                                          s64 a_step, u64 b, DataType b_type, Size ldb,            \
                                          s64 b_step, const void* beta, u64 c, DataType c_type,    \
                                          Size ldc, s64 c_step, Size batches, int compute) {       \
    return run_gemm(handle, __func__, {of_a, of_b, m, n, k}, alpha, {a, a_type, lda, a_step},      \
                    {b, b_type, ldb, b_step}, beta, {c, c_type, ldc, c_step}, compute, batches);   \
  }                                                                                                \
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
