// The names of error codes, and each thread's last error.
#include "apps/cuda/api/entry.h"

namespace tcsim::cuda {
namespace {

struct ErrorName {
  int code;
  const char* in_runtime;
  const char* in_driver;
  const char* meaning;
};

constexpr auto kErrors = std::to_array<ErrorName>({
    {0, "cudaSuccess", "CUDA_SUCCESS", "no error"},
    {1, "cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {2, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {3, "cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED", "CUDA is not initialised"},
    {9, "cudaErrorInvalidConfiguration", nullptr, "the launch configuration is not valid"},
    {12, "cudaErrorInvalidPitchValue", nullptr, "the pitch is not valid"},
    {13, "cudaErrorInvalidSymbol", nullptr, "there is no such device symbol"},
    {21, "cudaErrorInvalidMemcpyDirection", nullptr, "the direction of the copy is not valid"},
    {52, "cudaErrorMissingConfiguration", nullptr, "the launch has no configuration"},
    {98, "cudaErrorInvalidDeviceFunction", nullptr, "there is no such device function"},
    {100, "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE", "there is no device"},
    {101, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE", "there is no such device"},
    {200, "cudaErrorInvalidKernelImage", "CUDA_ERROR_INVALID_IMAGE",
     "the device code is not valid"},
    {201, "cudaErrorDeviceUninitialized", "CUDA_ERROR_INVALID_CONTEXT",
     "this thread has no current context"},
    {209, "cudaErrorNoKernelImageForDevice", "CUDA_ERROR_NO_BINARY_FOR_GPU",
     "there is no code for this device"},
    {215, "cudaErrorUnsupportedLimit", "CUDA_ERROR_UNSUPPORTED_LIMIT", "there is no such limit"},
    {218, "cudaErrorInvalidPtx", "CUDA_ERROR_INVALID_PTX", "the PTX is not valid"},
    {301, "cudaErrorFileNotFound", "CUDA_ERROR_FILE_NOT_FOUND", "there is no such file"},
    {400, "cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE", "the handle is not valid"},
    {401, "cudaErrorIllegalState", "CUDA_ERROR_ILLEGAL_STATE",
     "the call is not allowed in this state"},
    {500, "cudaErrorSymbolNotFound", "CUDA_ERROR_NOT_FOUND", "there is no symbol of that name"},
    {600, "cudaErrorNotReady", "CUDA_ERROR_NOT_READY", "the work is not done yet"},
    {700, "cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS",
     "a kernel made an illegal memory access"},
    {701, "cudaErrorLaunchOutOfResources", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
     "the launch needs too many resources"},
    {702, "cudaErrorLaunchTimeout", "CUDA_ERROR_LAUNCH_TIMEOUT", "a kernel hung"},
    {710, "cudaErrorAssert", "CUDA_ERROR_ASSERT", "an assertion failed in a kernel"},
    {712, "cudaErrorHostMemoryAlreadyRegistered", "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
     "the memory is already registered"},
    {713, "cudaErrorHostMemoryNotRegistered", "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
     "the memory is not registered"},
    {715, "cudaErrorIllegalInstruction", "CUDA_ERROR_ILLEGAL_INSTRUCTION",
     "a kernel ran an illegal instruction"},
    {716, "cudaErrorMisalignedAddress", "CUDA_ERROR_MISALIGNED_ADDRESS",
     "a kernel used a misaligned address"},
    {719, "cudaErrorLaunchFailure", "CUDA_ERROR_LAUNCH_FAILED", "a kernel trapped"},
    {720, "cudaErrorCooperativeLaunchTooLarge", "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",
     "the cooperative grid does not fit on the device"},
    {800, "cudaErrorNotPermitted", "CUDA_ERROR_NOT_PERMITTED", "a host function may not call CUDA"},
    {801, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED", "the operation is not supported"},
    {900, "cudaErrorStreamCaptureUnsupported", "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
     "the call is not allowed in a stream capture"},
    {901, "cudaErrorStreamCaptureInvalidated", "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
     "an earlier error has invalidated the stream capture"},
    {902, "cudaErrorStreamCaptureMerge", "CUDA_ERROR_STREAM_CAPTURE_MERGE",
     "the call would merge two stream captures"},
    {903, "cudaErrorStreamCaptureUnmatched", "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED",
     "the capture did not begin in this stream"},
    {904, "cudaErrorStreamCaptureUnjoined", "CUDA_ERROR_STREAM_CAPTURE_UNJOINED",
     "a stream of the capture has not been joined"},
    {905, "cudaErrorStreamCaptureIsolation", "CUDA_ERROR_STREAM_CAPTURE_ISOLATION",
     "the capture would depend on work outside it"},
    {906, "cudaErrorStreamCaptureImplicit", "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT",
     "the legacy stream would depend on a capture"},
    {907, "cudaErrorCapturedEvent", "CUDA_ERROR_CAPTURED_EVENT",
     "the event was last recorded in a capture"},
    {908, "cudaErrorStreamCaptureWrongThread", "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD",
     "the capture began in another thread"},
    {910, "cudaErrorGraphExecUpdateFailure", "CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE",
     "the graph has changed too much for an update"},
    {912, "cudaErrorInvalidClusterSize", "CUDA_ERROR_INVALID_CLUSTER_SIZE",
     "the cluster size is not valid"},
    {999, "cudaErrorUnknown", "CUDA_ERROR_UNKNOWN", "unknown error"},
});

ErrorName find_error(int code) {
  const auto* found = std::find_if(kErrors.begin(), kErrors.end(),
                                   [&](const ErrorName& error) { return error.code == code; });
  constexpr const char* kUnknown = "unrecognized error code";
  return found != kErrors.end() ? *found : ErrorName{code, kUnknown, nullptr, kUnknown};
}

Status give_text(const char** to, const ErrorName& error, const char* text) {
  return bookkeeping([&](Context&) {
    give(to, error.in_driver != nullptr ? text : nullptr);
    require(*to != nullptr);
  });
}

}  // namespace

extern "C" {

Status cudaPeekAtLastError() {
  if (this_thread.last_error != Status::success) settle_refusals(true);
  return this_thread.last_error;
}
Status cudaGetLastError() {
  const Status status = cudaPeekAtLastError();
  this_thread.last_error = Status::success;
  if (status == Status::illegal_address) {
    query([](Context& context) {
      if (!context.is_fault_sticky) context.fault = Status::success;
    });
  }
  return status;
}
const char* cudaGetErrorName(int code) { return find_error(code).in_runtime; }
const char* cudaGetErrorString(int code) { return find_error(code).meaning; }
Status cuGetErrorName(int code, const char** name) {
  return give_text(name, find_error(code), find_error(code).in_driver);
}
Status cuGetErrorString(int code, const char** text) {
  return give_text(text, find_error(code), find_error(code).meaning);
}

}  // extern "C"
}  // namespace tcsim::cuda
