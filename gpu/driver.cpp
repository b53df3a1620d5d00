#include "gpu/driver.h"

#include <dlfcn.h>

#include "sim/launch/function_pointers.h"
#include "sim/launch/validate.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a type's name, and a symbol's.
#define DRIVER(function) find<cuda::function>(#function)

namespace tcsim::gpu {
namespace {

constexpr std::string_view kAddressPrefix = "tcsim_address_of_";

std::string driver_release() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (library == nullptr) return "unknown";
  auto* init = reinterpret_cast<cuda::nvmlInit_v2*>(dlsym(library, "nvmlInit_v2"));
  auto* get = reinterpret_cast<cuda::nvmlSystemGetDriverVersion*>(
      dlsym(library, "nvmlSystemGetDriverVersion"));
  std::array<char, 96> text{};
  return init != nullptr && get != nullptr && init() == 0 && get(text.data(), text.size()) == 0
             ? text.data()
             : "unknown";
}

/// The launch's PTX, plus a variable that holds the address of each function that the launch points
/// to. The driver has no call that returns a function's address.
std::string with_function_addresses(const Launch& launch) {
  std::string text(ptx::trim(launch.ptx));
  for (const std::string& name : sim::functions_pointed_to(launch))
    text += fmt::format("\n.visible .global .align 8 .u64 {0}{1} = {1};\n", kAddressPrefix, name);
  return text;
}

}  // namespace

Arch arch_of_card(int major, int minor) {
  const auto chips = ref::chips();
  const auto found = std::find_if(chips.rbegin(), chips.rend(), [&](const ref::Chip& chip) {
    return chip.target.sm / 10 == major && chip.target.sm % 10 <= minor;
  });
  if (found == chips.rend())
    unsupported("the GPU is sm_{}{}, which tcsim has no model of", major, minor);
  return found->arch;
}

template <class Function>
Function* Driver::find(const char* symbol) const {
  void* address = dlsym(library_, symbol);
  if (address == nullptr) unsupported("the NVIDIA driver is too old: it has no {}", symbol);
  return reinterpret_cast<Function*>(address);
}

std::string Driver::error_name(cuda::Result result) const {
  const char* text = nullptr;
  return DRIVER(cuGetErrorName)(result, &text) == cuda::kSuccess ? text
                                                                 : fmt::format("error {}", result);
}

/// Throws if `result` is the sticky error of an earlier kernel, such as a fault in an asynchronous
/// copy that the kernel left in flight.
void Driver::check_for_late_fault(cuda::Result result) const {
  if (!contains(cuda::kKernelFaults, result)) return;
  throw KernelFailed(fmt::format(
      "the last kernel that ran on the GPU faulted after it had ended: {}", error_name(result)));
}

void Driver::check(cuda::Result result, std::string_view what) const {
  check_for_late_fault(result);
  if (result == cuda::kOutOfMemory) unsupported("the GPU has too little memory {}", what);
  if (result != cuda::kSuccess) bad_input("the driver refuses {}: {}", what, error_name(result));
}

Driver::Driver() : library_(dlopen("libcuda.so.1", RTLD_NOW)) {
  if (library_ == nullptr)
    throw NoGpu(fmt::format("no GPU: the NVIDIA driver cannot be loaded ({})", dlerror()));
  const auto require = [&](cuda::Result result) {
    if (result != cuda::kSuccess)
      throw NoGpu(fmt::format("no GPU: the NVIDIA driver says {}", error_name(result)));
  };
  int device = 0;
  cuda::Handle context = nullptr;
  require(DRIVER(cuInit)(0));
  require(DRIVER(cuDeviceGet)(&device, 0));
  require(DRIVER(cuDevicePrimaryCtxRetain)(&context, device));
  require(DRIVER(cuCtxSetCurrent)(context));
  describe_card(device);
}

void Driver::describe_card(int device) {
  std::array<char, 256> text{};
  int major = 0;
  int minor = 0;
  int version = 0;
  for (const cuda::Result result :
       {DRIVER(cuDeviceGetName)(text.data(), text.size(), device),
        DRIVER(cuDeviceGetAttribute)(&major, cuda::kCapabilityMajor, device),
        DRIVER(cuDeviceGetAttribute)(&minor, cuda::kCapabilityMinor, device),
        DRIVER(cuDriverGetVersion)(&version)}) {
    check(result, "to describe the card");
  }
  card_ = {arch_of_card(major, minor), text.data(), driver_release(),
           fmt::format("{}.{}", version / 1000, version % 1000 / 10)};
}

const ptx::Module& Driver::parse(const Launch& launch) {
  if (!parsed_ || launch.ptx != parsed_text_) {
    parsed_.reset();
    parsed_text_ = launch.ptx;
    parsed_ = ptx::parse(parsed_text_, launch.ptx_name);
  }
  parsed_->file = launch.ptx_name;
  return *parsed_;
}

void Driver::compile(const std::string& text, bool optimizes) {
  if (module_ != nullptr) DRIVER(cuModuleUnload)(std::exchange(module_, nullptr));
  std::array<char, 4096> log{};
  std::array options{cuda::kJitErrorLog, cuda::kJitErrorLogSize, cuda::kJitOptimizationLevel};
  std::array<void*, 3> values{log.data(), std::bit_cast<void*>(log.size() - 1), nullptr};
  const cuda::Result result = DRIVER(cuModuleLoadDataEx)(&module_, text.c_str(), optimizes ? 2 : 3,
                                                         options.data(), values.data());
  check_for_late_fault(result);
  if (result == cuda::kUnsupportedPtxVersion)
    unsupported("the PTX is newer than the driver's CUDA {}", card_.toolkit);
  if (result != cuda::kSuccess)
    bad_input("the driver refuses the PTX: {}: {}", error_name(result), log.data());
  loaded_text_ = text;
}

cuda::Handle Driver::load(const Launch& launch, std::string_view kernel) {
  if (const std::string text = with_function_addresses(launch);
      module_ == nullptr || text != loaded_text_) {
    compile(text, parse(launch).fuses);  // The driver has no other way to turn fusion off.
    initial_values_.clear();
    for (const auto& [name, variable] : parse(launch).variables) {
      u64 address = 0;
      std::size_t size = 0;
      // The compiler removes a variable that nothing uses.
      if (variable.space == ptx::Space::shared ||
          DRIVER(cuModuleGetGlobal_v2)(&address, &size, module_, std::string(name).c_str()) !=
              cuda::kSuccess)
        continue;
      std::vector<std::byte>& bytes = initial_values_[address] = std::vector<std::byte>(size);
      check(DRIVER(cuMemcpyDtoH_v2)(bytes.data(), address, size), "a copy from the card");
    }
  }
  for (const auto& [address, bytes] : initial_values_)
    check(DRIVER(cuMemcpyHtoD_v2)(address, bytes.data(), bytes.size()), "a copy to the card");
  cuda::Handle function = nullptr;
  check(DRIVER(cuModuleGetFunction)(&function, module_, std::string(kernel).c_str()),
        "the kernel's name");
  return function;
}

ref::TensorDescriptor Driver::encode(TensorMap map, u64 address) const {
  const auto rank = static_cast<u32>(map.dims.size());
  const auto type =
      static_cast<int>(&ref::find_tensor_type(map.dtype) - ref::tensor_types().data());
  const auto explain = [&, given = map] { ref::encode_tensor_map(given, address, card_.arch); };
  if (map.element_strides.empty()) map.element_strides.assign(rank, 1);
  const auto mode = static_cast<int>(map.im2col.value_or(TensorMap::Im2col{}).mode);
  const u32 corners = mode != 0 ? 1 : rank - 2;
  // The driver is the judge of every map that its arguments can express. Any other map is checked
  // by tcsim's encoder, which also explains the driver's refusals.
  const bool complete =
      map.strides.size() + 1 == rank && map.element_strides.size() == rank &&
      (map.im2col ? map.im2col->lower.size() == corners && map.im2col->upper.size() == corners
                  : map.box.size() == rank);
  if (!complete || !one_of(map.swizzle, {0, 32, 64, 128}) || !one_of(map.interleave, {0, 16, 32}) ||
      map.swizzle_atom != 16 || map.swizzle_flip)
    explain();
  map.strides.push_back(0);  // The driver needs a non-null pointer even at rank 1.
  const auto interleave = static_cast<int>(map.interleave / 16);
  const auto swizzle = static_cast<int>(std::bit_width(map.swizzle / 32) +
                                        (map.swizzle_flip ? 2 : map.swizzle_atom / 16 - 1));
  const int fill = map.fill_with_nan ? 1 : 0;
  alignas(64) ref::TensorDescriptor out;
  cuda::Result result = cuda::kSuccess;
  if (const auto& window = map.im2col; !window) {
    result = DRIVER(cuTensorMapEncodeTiled)(
        &out, type, rank, address, map.dims.data(), map.strides.data(), map.box.data(),
        map.element_strides.data(), interleave, swizzle, 0, fill);
  } else if (mode == 0) {
    result = DRIVER(cuTensorMapEncodeIm2col)(
        &out, type, rank, address, map.dims.data(), map.strides.data(), window->lower.data(),
        window->upper.data(), window->channels, window->pixels, map.element_strides.data(),
        interleave, swizzle, 0, fill);
  } else {
    result = DRIVER(cuTensorMapEncodeIm2colWide)(
        &out, type, rank, address, map.dims.data(), map.strides.data(), window->lower[0],
        window->upper[0], window->channels, window->pixels, map.element_strides.data(), interleave,
        mode - 1, swizzle, 0, fill);
  }
  if (result != cuda::kSuccess) explain();
  check(result, "a tensor map");
  return out;
}

void Driver::start(const Launch& launch, cuda::Handle function, const sim::Resolver& resolver) {
  std::vector<std::vector<std::byte>> arguments(launch.args.size());
  std::vector<void*> parameters(launch.args.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = resolver.argument(launch, i);
    parameters[i] = arguments[i].data();
  }

  check(DRIVER(cuFuncSetAttribute)(function, cuda::kMaxDynamicShared,
                                   static_cast<int>(launch.shared_bytes)),
        "the size of shared memory");
  std::vector<cuda::LaunchAttribute> attributes;
  if (launch.cooperative) attributes.push_back({cuda::kCooperative, {1}});
  if (card_.arch >= Arch::sm_90a)
    check(DRIVER(cuFuncSetAttribute)(function, cuda::kNonPortableCluster, 1), "large clusters");
  if (launch.cluster && sim::volume(*launch.cluster) > 1)
    attributes.push_back({cuda::kClusterDimensions,
                          {(*launch.cluster)[0], (*launch.cluster)[1], (*launch.cluster)[2]}});
  const cuda::LaunchConfig config{launch.grid,         launch.block,
                                  launch.shared_bytes, nullptr,
                                  attributes.data(),   static_cast<unsigned>(attributes.size())};
  check(DRIVER(cuLaunchKernelEx)(&config, function, parameters.data(), nullptr), "the launch");
}

void Driver::run(Launch& launch, const std::function<void()>& on_step) {
  const ptx::Module& module = parse(launch);
  const ptx::Function& kernel = module.kernel(launch.kernel);
  if (!ref::chip(card_.arch).runs(module.target)) {
    unsupported("code for .target {} does not run on this {}", ref::to_string(module.target),
                card_.name);
  }
  sim::validate_buffers(launch);
  sim::validate_arguments(launch, kernel);
  sim::validate_variables(launch, module);
  sim::validated_geometry(launch, kernel, ref::chip(card_.arch), 0);
  cuda::Handle function = load(launch, kernel.name);
  sim::set_function_pointers(launch, [&](const std::string& name) {
    u64 address = 0;
    const std::string variable = std::string(kAddressPrefix) + name;
    check(DRIVER(cuModuleGetGlobal_v2)(&address, nullptr, module_, variable.c_str()),
          "a function's name");
    check(DRIVER(cuMemcpyDtoH_v2)(&address, address, sizeof address), "a copy from the card");
    return address;
  });

  const auto free_all = [&](std::vector<u64>* all) {
    for (const u64 address : *all) DRIVER(cuMemFree_v2)(address);
  };
  std::vector<u64> allocated;
  const std::unique_ptr<std::vector<u64>, decltype(free_all)> owner(&allocated, free_all);
  std::map<std::string, u64> addresses;
  for (const Buffer& buffer : launch.buffers) {
    u64& address = addresses[buffer.name];
    if (!buffer.variable.empty()) {
      check(DRIVER(cuModuleGetGlobal_v2)(&address, nullptr, module_, buffer.variable.c_str()),
            "a variable's name");
      continue;
    }
    check(DRIVER(cuMemAlloc_v2)(&address, std::max<std::size_t>(buffer.data.bytes().size(), 1)),
          "for the buffers");
    allocated.push_back(address);
  }
  const sim::Resolver resolver{
      [&](const std::string& name) { return addresses.at(name); },
      [&](const TensorMap& map, u64 address) { return encode(map, address); }};
  for (Buffer& buffer : launch.buffers) {
    const std::span<std::byte> bytes = buffer.data.bytes();
    resolver.lay_over(bytes, buffer.fields, fmt::format("buffer '{}'", buffer.name));
    check(DRIVER(cuMemcpyHtoD_v2)(addresses[buffer.name], bytes.data(), bytes.size()),
          "a copy to the card");
  }
  on_step();
  start(launch, function, resolver);
  if (const cuda::Result result = DRIVER(cuCtxSynchronize)(); result != cuda::kSuccess) {
    throw KernelFailed(fmt::format("the kernel faulted on the GPU: {}", error_name(result)));
  }
  on_step();
  for (Buffer& buffer : launch.buffers) {
    const std::span<std::byte> bytes = buffer.data.bytes();
    check(DRIVER(cuMemcpyDtoH_v2)(bytes.data(), addresses[buffer.name], bytes.size()),
          "a copy from the card");
  }
}

}  // namespace tcsim::gpu
