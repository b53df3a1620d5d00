// Run-time compiling and linking. NVRTC and nvJitLink need no GPU, so the installed libraries do
// the work, and are only made to keep the PTX.
#include "apps/cuda/api/entry.h"
#include "apps/cuda/device.h"
#include "apps/cuda/installed.h"
#include "apps/cuda/ptx_link.h"
#include "base/files.h"

namespace tcsim::cuda {
namespace {

/// Calls `getter`, which is nvrtcGetPTX or nvrtcGetCUBIN, and returns its output. Throws NVRTC's
/// status.
std::string nvrtc_output(void* program, const std::string& getter) {
  const auto libraries = {"libnvrtc.so.13", "libnvrtc.so.12"};
  const auto check = [](int status) { require(status == 0, Status{status}); };
  u64 bytes = 0;
  check(installed<int(void*, u64*)>(libraries, (getter + "Size").c_str())(program, &bytes));
  std::string output(bytes, '\0');
  if (bytes != 0)
    check(installed<int(void*, char*)>(libraries, getter.c_str())(program, output.data()));
  return output;
}

/// What the program gets in place of a cubin: a fat binary that also has the PTX. Every loader
/// accepts a fat binary, and the PTX survives if the program caches the result.
std::string loadable_output(void* program) {
  const std::string cubin = nvrtc_output(program, "nvrtcGetCUBIN");
  const std::string ptx = nvrtc_output(program, "nvrtcGetPTX");
  return cubin.empty() || ptx.size() <= 1 ? cubin : make_fat_binary({ptx, cubin});
}

/// Calls the installed nvJitLink's function of that name. Throws its status.
template <class... Arguments>
void call_jit_link(const char* name, Arguments... arguments) {
  const auto libraries = {"libnvJitLink.so.13", "libnvJitLink.so.12"};
  const int status = installed<int(Arguments...)>(libraries, name)(arguments...);
  require(status == 0, Status{status});
}

/// With line info, the linked cubin keeps its PTX, even if link-time optimisation made that.
Status create_jit_link(const char* name, void* handle, u32 count, const char** given) {
  return bookkeeping([&](Context&) {
    std::vector<const char*> options(given, given + (given != nullptr ? count : 0));
    if (std::ranges::count(options, std::string_view("-lineinfo")) == 0)
      options.push_back("-lineinfo");
    call_jit_link(name, handle, static_cast<u32>(options.size()), options.data());
  });
}

/// A cubin from NVRTC is really a `loadable_output`, so its PTX is linked in its place.
Status add_to_jit_link(const char* name, void* handle, int kind, const char* data, u64 bytes,
                       const char* label) {
  enum : u8 { kCubin = 1, kPtx };
  return bookkeeping([&](Context&) {
    if (kind != kCubin || data == nullptr || !is_fat_binary({data, bytes}))
      return call_jit_link(name, handle, kind, data, bytes, label);
    const std::string ptx = ptx_for(data, chip());
    call_jit_link(name, handle, int{kPtx}, ptx.c_str(), ptx.size(), label);
  });
}

struct LinkState : Registered<LinkState> {
  std::vector<std::string> modules;
  std::string linked;
};

LinkState& link_state(const void* handle) {
  return LinkState::from(handle, Status::invalid_handle);
}

template <class Body>
Status linker(Body body) {
  return driver([&](Context&) {
    try {
      body();
    } catch (const InputError& error) {
      note(error.what());
      throw Status::invalid_ptx;
    }
  });
}

}  // namespace

extern "C" {

Status nvrtcGetCUBINSize(void* program, u64* bytes) {
  return bookkeeping([&](Context&) { give(bytes, loadable_output(program).size()); });
}
Status nvrtcGetCUBIN(void* program, char* image) {
  return bookkeeping([&](Context&) { std::ranges::copy(loadable_output(program), image); });
}

// nvJitLink's header calls each function by a name that has the toolkit's version.
#define TCSIM_JIT_LINK(create, add)                                                    \
  Status create(void* handle, u32 count, const char** options) {                       \
    return create_jit_link(#create, handle, count, options);                           \
  }                                                                                    \
  Status add(void* handle, int kind, const char* data, u64 bytes, const char* label) { \
    return add_to_jit_link(#add, handle, kind, data, bytes, label);                    \
  }
#define TCSIM_JIT_LINK_OF(minor)                                              \
  TCSIM_JIT_LINK(__nvJitLinkCreate_12_##minor, __nvJitLinkAddData_12_##minor) \
  TCSIM_JIT_LINK(__nvJitLinkCreate_13_##minor, __nvJitLinkAddData_13_##minor)
TCSIM_JIT_LINK(nvJitLinkCreate, nvJitLinkAddData)
TCSIM_JIT_LINK_OF(0)
TCSIM_JIT_LINK_OF(1)
TCSIM_JIT_LINK_OF(2)
TCSIM_JIT_LINK_OF(3)
TCSIM_JIT_LINK_OF(4)
TCSIM_JIT_LINK_OF(5)
TCSIM_JIT_LINK_OF(6)
TCSIM_JIT_LINK_OF(7)
TCSIM_JIT_LINK_OF(8)
TCSIM_JIT_LINK_OF(9)

Status cuLinkCreate_v2(unsigned /*count*/, void* /*options*/, void* /*values*/, LinkState** state) {
  return linker([&] {
    require_context();
    require(state != nullptr);
    *state = new LinkState;
  });
}
Status cuLinkAddData_v2(void* state, int kind, const char* data, u64 bytes) {
  return linker([&] {
    constexpr int kFatBinary = 2;
    require(data != nullptr);
    if (kind > kFatBinary)
      unsupported("cuLinkAddData takes only cubins, PTX and fat binaries here");
    require(is_whole_image({data, bytes}), Status::invalid_image);
    link_state(state).modules.push_back(ptx_for(std::string(data, bytes).c_str(), chip()));
  });
}
Status cuLinkAddFile_v2(void* state, int kind, const char* path) try {
  if (path == nullptr) return Status::invalid_value;
  // Kernels that do not launch others need nothing from the device's runtime.
  if (std::string_view(path).ends_with("libcudadevrt.a")) return Status::success;
  const std::string data = io::read_file(path);
  return cuLinkAddData_v2(state, kind, data.data(), data.size());
} catch (const InputError&) {
  return Status::file_not_found;
}
/// The linked image is PTX text, which the module loaders accept.
Status cuLinkComplete(void* handle, void** image, u64* bytes) {
  return linker([&] {
    LinkState& state = link_state(handle);
    state.linked = link_ptx(state.modules);
    give(image, state.linked.data());
    give_if_asked(bytes, state.linked.size() + 1);
  });
}
Status cuLinkDestroy(void* state) {
  return linker([&] { delete &link_state(state); });
}

}  // extern "C"
}  // namespace tcsim::cuda
