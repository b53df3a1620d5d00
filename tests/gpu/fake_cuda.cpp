// A libcuda.so.1 for testing the harness with no card. It runs kernels in tcsim, and misbehaves as
// a comment in their PTX, or FAKE_CUDA in the environment, tells it to.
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

Array& allocation_at(u64 address) { return allocations.at((address >> kAddressShift) - 1).data; }

bool told(const std::string& word) {
  const char* always = std::getenv("FAKE_CUDA");
  return (always != nullptr && word == always) ||
         current.ptx.find("// " + word) != std::string::npos;
}

void misbehave() {
  if (told("crash")) _exit(1);
  if (told("hang")) sleep(600);
  last_error = told("fault") ? 700 : 0;
  std::byte& first = allocations.back().data.bytes()[0];
  if (told("vary")) first = static_cast<std::byte>(++launches);
  if (told("differ") || (told("fuse") && current.ptx.find("mul.rn") == std::string::npos))
    first ^= std::byte{1};
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) { return told("absent") ? 100 : 0; }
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
  *value = attribute == gpu::cuda::kCapabilityMajor ? 8 : 0;
  return 0;
}

int cuModuleLoadDataEx(Handle* module, const char* image, unsigned /*count*/, int* /*options*/,
                       void** /*values*/) {
  current.ptx = image;
  *module = &current;
  return 0;
}

int cuModuleGetFunction(Handle* /*function*/, Handle /*module*/, const char* name) {
  current.kernel = name;
  return 0;
}

int cuMemAlloc_v2(u64* address, std::size_t bytes) {
  allocations.push_back({std::to_string(allocations.size() + 1), Array({}, {bytes})});
  *address = allocations.size() << kAddressShift;
  return 0;
}

int cuMemFree_v2(u64 /*address*/) {
  allocations.clear();
  return 0;
}

int cuMemcpyHtoD_v2(u64 to, const void* from, std::size_t bytes) {
  std::memcpy(allocation_at(to).bytes().data(), from, bytes);
  return 0;
}

int cuMemcpyDtoH_v2(void* to, u64 from, std::size_t bytes) {
  std::memcpy(to, allocation_at(from).bytes().data(), bytes);
  return 0;
}

int cuLaunchKernelEx(const gpu::cuda::LaunchConfig* config, Handle /*function*/, void** parameters,
                     void** /*extra*/) {
  Launch launch{.ptx = current.ptx,
                .kernel = current.kernel,
                .arch = Arch::sm_80,
                .grid = config->grid,
                .block = config->block,
                .shared_bytes = config->shared_bytes,
                .buffers = allocations};
  const ptx::Module module = ptx::parse(current.ptx, "fake");
  const ptx::Function& kernel = module.kernel(current.kernel);
  for (std::size_t i = 0; i < kernel.parameter_count; ++i) {
    u64 value = 0;
    std::memcpy(&value, parameters[i], kernel.variables[i].bytes());
    Argument& argument = launch.args.emplace_back(Argument::of(value));
    argument.bytes.resize(kernel.variables[i].bytes());
    if (value >> kAddressShift != 0)
      argument = Argument::pointer(std::to_string(value >> kAddressShift));
  }
  allocations = run(launch, {.threads = 1, .check = false}).buffers;
  misbehave();
  return 0;
}

}  // extern "C"
