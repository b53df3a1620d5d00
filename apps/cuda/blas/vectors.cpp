// The routines of cuBLAS that test programs call around a GEMM: copies, sums, gemv and norms.
#include "apps/cuda/api/parameters.h"
#include "apps/cuda/blas/entry.h"

namespace tcsim::cuda::blas {
namespace {

/// Copies `runs` runs of `length` elements. Without a `stream`, the copy is synchronous.
Result copy_runs(s64 length, s64 runs, s64 bytes, u64 from, s64 from_step, u64 to, s64 to_step,
                 std::optional<const void*> stream = {}) {
  return call([&](Context& context) {
    require(length >= 0 && runs >= 0 && bytes > 0 && from_step > 0 && to_step > 0);
    const auto size = [&](s64 elements) { return static_cast<u64>(elements * bytes); };
    submit_copy(
        context,
        {{to, size(to_step)}, {from, size(from_step)}, size(length), static_cast<u64>(runs)},
        stream.value_or(nullptr), !stream);
  });
}

/// y = alpha x + beta y, where a null alpha is 1.
Result add_vector(const void* handle, const char* name, const void* alpha, const Matrix& x,
                  Number beta, const Matrix& y) {
  return call(handle, [&](const Handle& found) {
    Matmul job{alpha != nullptr ? found.factor(alpha, x.type) : Factor{1}, x, {}, {beta}, y, y};
    job.skips_zero_terms = beta != 0.0;  // scal multiplies even by zero, and axpy does not.
    if (x.rows() > 0) found.submit(name, job);
  });
}

/// Stores `finish(x . y)` in host or device memory, as the pointer mode says.
Result reduce(const void* handle, const char* name, const Matrix& x, const Matrix& y, void* result,
              double (*finish)(double)) {
  return call(handle, [&](const Handle& found) {
    require(result != nullptr);
    const bool to_host = found.pointer_mode == 0;
    Streams& streams = Context::get().streams;
    if (to_host) streams.forbid_capture(found.stream);
    streams.submit(
        found.stream,
        Task{name, [=](Accesses& accesses) {
               Values row = x.load(accesses);
               std::swap(row.rows, row.columns);
               Values sum = row * y.load(accesses);
               sum.real[0] = finish(sum.real[0]);
               if (to_host) return put_number(result, x.type, sum.real[0]);
               Matrix::vector(x.type, reinterpret_cast<u64>(result), 1).store(accesses, sum);
             }});
    if (to_host) streams.await(found.stream);
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TCSIM_VECTOR_ROUTINES(stem, type)                                                          \
  Result stem##gemv_v2(void* handle, Operation of_a, int m, int n, const void* alpha, u64 a,       \
                       int lda, u64 x, int x_step, const void* beta, u64 y, int y_step) {          \
    return call(handle, [&](const Handle& found) {                                                 \
      require(x_step != 0 && y_step != 0);                                                         \
      if (m == 0 || n == 0) return;                                                                \
      const Matrix matrix{type, a, m, n, lda, of_a};                                               \
      const Matrix sum = Matrix::vector(type, y, matrix.rows(), y_step);                           \
      found.submit(#stem "gemv", {found.factor(alpha, type), matrix,                               \
                                  Matrix::vector(type, x, matrix.columns(), x_step),               \
                                  found.factor(beta, type), sum, sum});                            \
    });                                                                                            \
  }                                                                                                \
  Result stem##geam(void* handle, Operation of_a, Operation of_b, int m, int n, const void* alpha, \
                    u64 a, int lda, const void* beta, u64 b, int ldb, u64 c, int ldc) {            \
    return call(handle, [&](const Handle& found) {                                                 \
      require((c != a || (of_a == Operation::none && lda == ldc)) &&                               \
              (c != b || (of_b == Operation::none && ldb == ldc)));                                \
      found.submit(#stem "geam", {found.factor(alpha, type),                                       \
                                  Matrix::operand(type, a, m, n, lda, of_a),                       \
                                  {},                                                              \
                                  found.factor(beta, type),                                        \
                                  Matrix::operand(type, b, m, n, ldb, of_b),                       \
                                  Matrix::operand(type, c, m, n, ldc)});                           \
    });                                                                                            \
  }                                                                                                \
  Result stem##axpy_v2(void* handle, int n, const void* alpha, u64 x, int x_step, u64 y,           \
                       int y_step) {                                                               \
    return add_vector(handle, #stem "axpy", alpha, Matrix::vector(type, x, n, x_step), 1,          \
                      Matrix::vector(type, y, n, y_step));                                         \
  }                                                                                                \
  Result stem##scal_v2(void* handle, int n, const void* alpha, u64 x, int step) {                  \
    const Matrix scaled = Matrix::vector(type, x, step > 0 ? n : 0, step);                         \
    return add_vector(handle, #stem "scal", alpha, scaled, 0, scaled);                             \
  }                                                                                                \
  Result stem##copy_v2(void* handle, int n, u64 x, int x_step, u64 y, int y_step) {                \
    return add_vector(handle, #stem "copy", nullptr, Matrix::vector(type, x, n, x_step), 0,        \
                      Matrix::vector(type, y, n, y_step));                                         \
  }                                                                                                \
  Result stem##dot_v2(void* handle, int n, u64 x, int x_step, u64 y, int y_step, void* result) {   \
    n = std::max(n, 0);                                                                            \
    return reduce(handle, #stem "dot", Matrix::vector(type, x, n, x_step),                         \
                  Matrix::vector(type, y, n, y_step), result, [](double sum) { return sum; });     \
  }                                                                                                \
  Result stem##nrm2_v2(void* handle, int n, u64 x, int step, void* result) {                       \
    const Matrix measured = Matrix::vector(type, x, step > 0 ? std::max(n, 0) : 0, step);          \
    return reduce(handle, #stem "nrm2", measured, measured, result,                                \
                  [](double sum) { return std::sqrt(sum); });                                      \
  }

#define TCSIM_COPIES(stem)                                                                    \
  Result stem##Vector(int n, int bytes, u64 from, int from_step, u64 to, int to_step) {       \
    return copy_runs(1, n, bytes, from, from_step, to, to_step);                              \
  }                                                                                           \
  Result stem##VectorAsync(int n, int bytes, u64 from, int from_step, u64 to, int to_step,    \
                           void* stream) {                                                    \
    return copy_runs(1, n, bytes, from, from_step, to, to_step, stream);                      \
  }                                                                                           \
  Result stem##Matrix(int rows, int columns, int bytes, u64 from, int from_step, u64 to,      \
                      int to_step) {                                                          \
    return copy_runs(rows, columns, bytes, from, from_step, to, to_step);                     \
  }                                                                                           \
  Result stem##MatrixAsync(int rows, int columns, int bytes, u64 from, int from_step, u64 to, \
                           int to_step, void* stream) {                                       \
    return copy_runs(rows, columns, bytes, from, from_step, to, to_step, stream);             \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
TCSIM_VECTOR_ROUTINES(cublasS, DataType::f32)
TCSIM_VECTOR_ROUTINES(cublasD, DataType::f64)
TCSIM_COPIES(cublasSet)
TCSIM_COPIES(cublasGet)
}

}  // namespace tcsim::cuda::blas
