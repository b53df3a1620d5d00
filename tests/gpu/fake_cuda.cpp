// A fake libcuda.so.1, for testing the GPU harness without a GPU. It runs kernels in tcsim, and
// misbehaves on request: by a comment in the kernel's PTX, such as "// hang", or by the environment
// variable FAKE_CUDA. It also stands in for CUPTI.
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>

#include "gpu/cuda_api.h"
#include "sim/ptx/module.h"

namespace {

using namespace tcsim;
using gpu::cuda::Handle;

constexpr int kAddressShift = 32;
Launch current;
std::vector<Buffer> allocations;
int last_error = 0;
int launches = 0;
bool is_optimized = true;

/// The leading fields of CUpti_CallbackData.
struct Call {
  int has_returned;
  const char* function;
  const void* arguments;
  const int* result;
  const char* kernel;
};
using Subscriber = void (*)(void* user, int domain, unsigned id, const Call* call);
Subscriber subscriber = nullptr;

/// Runs `body` as the driver call `function`, with a CUPTI callback before and after it.
int traced(const char* function, std::initializer_list<const void*> arguments,
           const std::function<void()>& body) {
  const int result = 0;
  Call call{0, function, arguments.begin(), &result, current.kernel.c_str()};
  if (subscriber != nullptr) subscriber(nullptr, 1, 0, &call);
  body();
  call.has_returned = 1;
  if (subscriber != nullptr) subscriber(nullptr, 1, 0, &call);
  return result;
}

std::byte* bytes_at(u64 address) {
  return allocations.at((address >> kAddressShift) - 1).data.bytes().data() +
         (address & low_bits(kAddressShift));
}

bool is_requested(const std::string& word) {
  const char* always = std::getenv("FAKE_CUDA");
  return (always != nullptr && word == always) ||
         current.ptx.find("// " + word) != std::string::npos;
}

void misbehave(u64 last_pointer) {
  if (is_requested("crash")) _exit(1);
  if (is_requested("hang")) sleep(600);
  last_error = is_requested("fault") ? 700 : 0;
  std::byte& first = *bytes_at(last_pointer);
  if (is_requested("lose")) *reinterpret_cast<float*>(&first) -= 0.5F;
  if (is_requested("vary")) first = static_cast<std::byte>(++launches);
  if (is_requested("differ") || (is_requested("miscompile") && is_optimized) ||
      (is_requested("fuse") && current.ptx.find("mul.rn") == std::string::npos))
    first ^= std::byte{1};
}

void run_kernel(const gpu::cuda::LaunchConfig& config, void** parameters) {
  Launch launch{.ptx = current.ptx,
                .kernel = current.kernel,
                .arch = Arch::sm_80,
                .grid = config.grid,
                .block = config.block,
                .shared_bytes = config.shared_bytes,
                .buffers = allocations};
  const ptx::Module module = ptx::parse(current.ptx, "fake");
  const ptx::Function& kernel = module.kernel(current.kernel);
  u64 last_pointer = 0;
  for (std::size_t i = 0; i < kernel.parameter_count; ++i) {
    u64 value = 0;
    std::memcpy(&value, parameters[i], kernel.variables[i].bytes());
    Argument& argument = launch.args.emplace_back(Argument::of(value));
    argument.bytes.resize(kernel.variables[i].bytes());
    if (value >> kAddressShift == 0) continue;
    argument = Argument::pointer(std::to_string(value >> kAddressShift), static_cast<u32>(value));
    last_pointer = value;
  }
  // The warps of a "reorder" run in another order than the model's.
  const u64 seed = is_requested("reorder") ? ++launches : 0;
  allocations = run(launch, {.threads = 1, .check = false, .seed = seed}).buffers;
  misbehave(last_pointer);
}

}  // namespace

extern "C" {

int cuptiSubscribe(Handle* /*handle*/, Subscriber callback, void* /*user*/) {
  constexpr int kMultipleSubscribers = 39;
  if (is_requested("profiled")) return kMultipleSubscribers;
  subscriber = callback;
  return 0;
}
int cuptiEnableDomain(unsigned /*enable*/, Handle /*handle*/, int /*domain*/) { return 0; }

int cuInit(unsigned /*flags*/) {
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH"))
    reinterpret_cast<int (*)()>(dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
  return is_requested("absent") ? 100 : 0;
}

int cuDeviceGet(int* device, int /*ordinal*/) { return *device = 0; }
int cuDevicePrimaryCtxRetain(Handle* /*context*/, int /*device*/) { return 0; }
int cuCtxSetCurrent(Handle /*context*/) { return 0; }
int cuCtxSynchronize() { return last_error; }
int cuFuncSetAttribute(Handle /*function*/, int /*attribute*/, int /*value*/) { return 0; }
int cuModuleUnload(Handle /*module*/) { return 0; }

int cuGetErrorName(int error, const char** name) {
  *name = error == 100 ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_ILLEGAL_ADDRESS";
  return 0;
}

int cuDriverGetVersion(int* version) {
  *version = 12080;
  return 0;
}

int cuDeviceGetName(char* name, int length, int /*device*/) {
  std::snprintf(name, length, "Fake card");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  *value = attribute == gpu::cuda::kCapabilityMajor   ? 8
           : attribute == gpu::cuda::kMultiprocessors ? 108
                                                      : 0;
  return 0;
}

int cuModuleLoadDataEx(Handle* module, const char* image, unsigned count, int* options,
                       void** values) {
  is_optimized = !contains(std::span(options, count), gpu::cuda::kJitOptimizationLevel);
  return traced("cuModuleLoadDataEx",
                {module, image, std::bit_cast<void*>(u64{count}), options, values}, [&] {
                  current.ptx = image;
                  *module = &current;
                });
}

int cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  current.kernel = name;
  return traced("cuModuleGetFunction", {function, module}, [&] { *function = &current.kernel; });
}

int cuMemAlloc_v2(u64* address, std::size_t bytes) {
  return traced("cuMemAlloc_v2", {address, std::bit_cast<void*>(bytes)}, [&] {
    allocations.push_back({std::to_string(allocations.size() + 1), Array({}, {bytes})});
    *address = allocations.size() << kAddressShift;
  });
}

int cuMemFree_v2(u64 address) {
  return traced("cuMemFree_v2", {std::bit_cast<void*>(address)}, [] { allocations.clear(); });
}

int cuMemcpyHtoD_v2(u64 to, const void* from, std::size_t bytes) {
  std::memcpy(bytes_at(to), from, bytes);
  return 0;
}

int cuMemcpyDtoH_v2(void* to, u64 from, std::size_t bytes) {
  std::memcpy(to, bytes_at(from), bytes);
  return 0;
}

int cuMemcpy(void* to, u64 from, std::size_t bytes) { return cuMemcpyDtoH_v2(to, from, bytes); }

int cuLaunchKernelEx(const gpu::cuda::LaunchConfig* config, Handle function, void** parameters,
                     void** extra) {
  return traced("cuLaunchKernelEx", {config, function, parameters, extra},
                [&] { run_kernel(*config, parameters); });
}

}  // extern "C"
