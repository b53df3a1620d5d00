// What the entry points of cuBLAS and cuBLASLt share.
#pragma once

#include "apps/cuda/api/entry.h"
#include "apps/cuda/blas/support.h"

namespace tcsim::cuda::blas {

/// A cublasStatus_t.
enum class Result {
  success = 0,
  not_initialized = 1,
  out_of_memory = 3,
  invalid_value = 7,
  execution_failed = 13,
  not_supported = 15,
};

Result call(const std::function<void(Context&)>& body);

/// Validates a product, and submits it to the stream.
void submit(Context& context, const void* stream, const std::string& name, const Matmul& job);

/// A cublasHandle_t.
struct Handle : Registered<Handle> {
  /// Alpha or beta, from host or device memory as the pointer mode says.
  Factor factor(const void* given, DataType type) const;
  void submit(const std::string& name, const Matmul& job) const {
    blas::submit(Context::get(), stream, name, job);
  }

  const void* stream = nullptr;
  int pointer_mode = 0;  ///< A cublasPointerMode_t: 1 if scalars are in device memory.
  int math_mode = 0;
  int atomics_mode = 0;
  int multiprocessors = 0;
  int emulation = 0;
};

Result call(const void* handle, const std::function<void(Handle&)>& body);

}  // namespace tcsim::cuda::blas
