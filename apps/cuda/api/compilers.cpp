// Run-time compiling and linking. NVRTC needs no GPU, so the installed library does the compiling.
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
