// cuBLAS's handles, versions and statuses.
#include "apps/cuda/blas/entry.h"

namespace tcsim::cuda::blas {
namespace {

constexpr std::array kVersion{13, 1, 0};
constexpr int kVersionNumber = 130100;

template <class T>
Result set_field(const void* handle, T Handle::*field, std::type_identity_t<T> value) {
  return call(handle, [&](Handle& found) { found.*field = value; });
}

template <class T>
Result get_field(const void* handle, T Handle::*field, T* value) {
  return call(handle, [&](Handle& found) { give(value, found.*field); });
}

/// The name and the meaning of a cublasStatus_t.
std::pair<const char*, const char*> describe_result(int result) {
  switch (Result{result}) {
    case Result::success:
      return {"CUBLAS_STATUS_SUCCESS", "success"};
    case Result::not_initialized:
      return {"CUBLAS_STATUS_NOT_INITIALIZED", "the handle is not valid"};
    case Result::out_of_memory:
      return {"CUBLAS_STATUS_ALLOC_FAILED", "out of memory"};
    case Result::invalid_value:
      return {"CUBLAS_STATUS_INVALID_VALUE", "invalid argument"};
    case Result::execution_failed:
      return {"CUBLAS_STATUS_EXECUTION_FAILED", "the work could not run on the device"};
    case Result::not_supported:
      return {"CUBLAS_STATUS_NOT_SUPPORTED", "the operation is not supported"};
    default:
      return {"CUBLAS_STATUS_INTERNAL_ERROR", "unknown error"};
  }
}

}  // namespace

Result call(const std::function<void(Context&)>& body) {
  const RuntimeCall binds_context;
  switch (driver(body)) {
    case Status::success:
      return Result::success;
    case Status::not_initialized:
    case Status::invalid_handle:
      return Result::not_initialized;
    case Status::out_of_memory:
      return Result::out_of_memory;
    case Status::invalid_value:
    case Status::invalid_pitch:
      return Result::invalid_value;
    case Status::not_supported:
      return Result::not_supported;
    default:
      return Result::execution_failed;
  }
}

Result call(const void* handle, const std::function<void(Handle&)>& body) {
  return call([&](Context&) { body(Handle::from(handle, Status::invalid_handle)); });
}

void submit(Context& context, const void* stream, const std::string& name, const Matmul& job) {
  job.check(name);
  log_note("cuBLAS is a stand-in: its bits are a card's unless the card splits K");
  context.streams.submit(stream, Task{name, [job](Accesses& accesses) { job.run(accesses); }});
}

Factor Handle::factor(const void* given, DataType type) const {
  if (pointer_mode == 0) return {number_at(given, type)};
  return {0, Matrix::vector(type, reinterpret_cast<u64>(given), 1)};
}

extern "C" {

Result cublasCreate_v2(Handle** handle) {
  return call([&](Context&) {
    require(handle != nullptr);
    *handle = new Handle;
  });
}
Result cublasDestroy_v2(void* handle) {
  return call([&](Context& context) {
    delete &Handle::from(handle, Status::invalid_handle);
    context.streams.await_all();
  });
}
Result cublasLtCreate(Handle** handle) { return cublasCreate_v2(handle); }
Result cublasLtDestroy(void* handle) { return cublasDestroy_v2(handle); }

Result cublasSetStream_v2(void* handle, const void* stream) {
  return set_field(handle, &Handle::stream, stream);
}
Result cublasGetStream_v2(void* handle, const void** stream) {
  return get_field(handle, &Handle::stream, stream);
}
Result cublasSetPointerMode_v2(void* handle, int mode) {
  return one_of(mode, {0, 1}) ? set_field(handle, &Handle::pointer_mode, mode)
                              : Result::invalid_value;
}
Result cublasGetPointerMode_v2(void* handle, int* mode) {
  return get_field(handle, &Handle::pointer_mode, mode);
}

Result cublasSetMathMode(void* handle, int mode) {
  constexpr int kNoReducedPrecision = 16;
  constexpr unsigned kModes = 0b1111;
  const auto plain = static_cast<unsigned>(mode & ~kNoReducedPrecision);
  return plain <= kModes ? set_field(handle, &Handle::math_mode, mode) : Result::invalid_value;
}
Result cublasGetMathMode(void* handle, int* mode) {
  return get_field(handle, &Handle::math_mode, mode);
}

// The remaining settings only steer cuBLAS's choice of a kernel, so they have no effect here.
Result cublasSetAtomicsMode(void* handle, int mode) {
  return set_field(handle, &Handle::atomics_mode, mode);
}
Result cublasGetAtomicsMode(void* handle, int* mode) {
  return get_field(handle, &Handle::atomics_mode, mode);
}
Result cublasSetSmCountTarget(void* handle, int count) {
  return set_field(handle, &Handle::multiprocessors, count);
}
Result cublasGetSmCountTarget(void* handle, int* count) {
  return get_field(handle, &Handle::multiprocessors, count);
}
Result cublasSetEmulationStrategy(void* handle, int strategy) {
  return set_field(handle, &Handle::emulation, strategy);
}
Result cublasGetEmulationStrategy(void* handle, int* strategy) {
  return get_field(handle, &Handle::emulation, strategy);
}
Result cublasSetWorkspace_v2(void* handle) {
  return call(handle, [](Handle&) {});
}
Result cublasLoggerConfigure() { return Result::success; }
Result cublasLtLoggerSetLevel() { return Result::success; }
Result cublasLtLoggerForceDisable() { return Result::success; }
Result cublasLtHeuristicsCacheSetCapacity() { return Result::success; }

Result cublasGetVersion_v2(void* /*handle*/, int* version) {
  return call([&](Context&) { give(version, kVersionNumber); });
}
Result cublasGetProperty(unsigned part, int* value) {
  return call([&](Context&) {
    require(part < kVersion.size());
    give(value, kVersion.at(part));
  });
}
Result cublasLtGetProperty(unsigned part, int* value) { return cublasGetProperty(part, value); }
u64 cublasLtGetVersion() { return kVersionNumber; }
u64 cublasGetCudartVersion() { return 1000 * kVersion[0]; }
u64 cublasLtGetCudartVersion() { return cublasGetCudartVersion(); }

const char* cublasGetStatusName(int result) { return describe_result(result).first; }
const char* cublasGetStatusString(int result) { return describe_result(result).second; }
const char* cublasLtGetStatusName(int result) { return cublasGetStatusName(result); }
const char* cublasLtGetStatusString(int result) { return cublasGetStatusString(result); }

}  // extern "C"
}  // namespace tcsim::cuda::blas
