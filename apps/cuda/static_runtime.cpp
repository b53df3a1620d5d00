// nvcc links the CUDA runtime statically unless told otherwise, and that runtime reaches the driver
// through private tables. So its public functions are made to jump to the stand-in's. The symbol
// table of the program or library says where they are.
//
// The patching must be done before the file's constructors register its kernels. The C library's
// start-up code gives the moment: each file's _init calls the profiler's hook __gmon_start__, if
// some library defines it.
//
// The same redirection serves a real libcudart.so that a process has loaded by its path or ahead of
// the stand-in, and CuTe DSL's runtime library, which exports a wrapper _cudaX for each function
// that it uses of a stripped static runtime.
#include "apps/cuda/static_runtime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "apps/cuda/elf_file.h"
#include "apps/cuda/log.h"

namespace tcsim::cuda {
namespace {

constexpr u64 kJumpBytes = 13;
constexpr u64 kFunctionAlignment = 16;

class MappedFile {
 public:
  explicit MappedFile(const char* path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
    const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (start != MAP_FAILED) bytes = {static_cast<const char*>(start), size};
    close(file);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { munmap(const_cast<char*>(bytes.data()), bytes.size()); }

  std::string_view bytes;  ///< Empty if the file cannot be read.
};

bool is_driver_function(std::string_view name) {
  return name.size() > 2 && name.starts_with("cu") && std::isupper(name[2]) != 0;
}

std::vector<ElfFile::Symbol> cuda_functions(const ElfFile& file) {
  std::vector<ElfFile::Symbol> found;
  for (std::size_t index = 0; index < file.symbol_count(); ++index) {
    const ElfFile::Symbol symbol = file.symbol(index);
    const auto begins = [&](std::string_view prefix) { return symbol.name.starts_with(prefix); };
    if (symbol.is_defined_function &&
        (is_driver_function(symbol.name) ||
         std::ranges::any_of(std::array{"cuda", "__cuda", "_cu", "cublas"}, begins)))
      found.push_back(symbol);
  }
  return found;
}

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/')); }

/// If `function` is a CuTe DSL wrapper that is a single jump, returns the jump's target, which
/// other code calls directly. Otherwise returns `function`.
ElfFile::Symbol wrapped(ElfFile::Symbol function, u64 base) {
  constexpr u8 kJump = 0xe9;
  constexpr u64 kNearJumpBytes = 5;
  const auto* code = std::bit_cast<const u8*>(base + function.value);
  if (function.name.starts_with("_cu") && function.size == kNearJumpBytes && code[0] == kJump)
    function.value += kNearJumpBytes + unaligned<s32>(code + 1);
  return function;
}

/// A runtime that is not found here, as in a stripped file, ends up calling cuGetExportTable, which
/// gives up and says how to build the program.
void redirect_runtime_in(const link_map& object) try {
  Dl_info own{};
  dladdr(reinterpret_cast<const void*>(&write_jump), &own);
  const std::string_view folder = folder_of(own.dli_fname);
  std::error_code no_file;
  if (std::filesystem::equivalent(folder_of(object.l_name), folder, no_file)) return;
  const MappedFile mapped(*object.l_name == '\0' ? "/proc/self/exe" : object.l_name);
  if (mapped.bytes.empty() || unaligned<Elf64_Ehdr>(mapped.bytes.data()).e_machine != EM_X86_64)
    return;
  const std::vector<ElfFile::Symbol> functions = cuda_functions(ElfFile(mapped.bytes));
  const auto has = [&](std::string_view name) {
    return std::ranges::count(functions, name, &ElfFile::Symbol::name) != 0;
  };
  // CUDA 12 removed cudaBindTexture, so a runtime that has it is too old to replace.
  if (functions.empty() || has("cudaBindTexture")) return;
  // Stubs from Implib.so, such as XLA's, load the right version of the stand-in by themselves.
  if (has("_cudart_tramp_resolve")) return;
  const std::string shell =
      fmt::format("{}/libcudart.so.{}", folder, has("cudaGetDeviceProperties_v2") ? 12 : 13);
  void* stand_in = dlopen(shell.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (stand_in == nullptr) return;
  for (const ElfFile::Symbol& function : functions) {
    const std::string name(function.name);
    const void* target = dlsym(stand_in, name.c_str());
    if (target == nullptr && name.starts_with("_cu")) target = dlsym(stand_in, &name[1]);
    const ElfFile::Symbol code = wrapped(function, object.l_addr);
    // A short function that is aligned has the padding up to the next function.
    const bool has_room = code.size >= kJumpBytes || code.value % kFunctionAlignment == 0;
    // Outside a runtime, a function that is too short is a stub that loads the stand-in's.
    if (target == nullptr || (!has_room && !has("__cudaRegisterFatBinary"))) continue;
    if (has_room && write_jump(object.l_addr + code.value, target)) continue;
    give_up(
        fmt::format("cannot redirect {} in the static CUDA runtime of {}: {}; link it with "
                    "-cudart shared",
                    name, *object.l_name == '\0' ? "the program" : object.l_name,
                    has_room ? std::strerror(errno) : "the function is too short"));
    return;
  }
} catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the loader needs no sections.
}

}  // namespace

#ifdef TCSIM_ASAN
extern "C" void __asan_init();
#endif

bool write_jump(u64 address, const void* target) {
  std::array<u8, kJumpBytes> jump{0x49, 0xbb, 0, 0,    0,    0,   0,
                                  0,    0,    0, 0x41, 0xff, 0xe3};  // mov r11; jmp r11
  std::memcpy(&jump[2], static_cast<const void*>(&target), sizeof target);
  const u64 offset = address % getpagesize();
  void* page = std::bit_cast<void*>(address - offset);
  if (mprotect(page, offset + jump.size(), PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return false;
  std::memcpy(std::bit_cast<void*>(address), jump.data(), jump.size());
  return mprotect(page, offset + jump.size(), PROT_READ | PROT_EXEC) == 0;
}

void redirect_loaded_runtimes() {
  for (const link_map* object = _r_debug.r_map; object != nullptr; object = object->l_next)
    redirect_runtime_in(*object);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl37-c,
// cert-dcl51-cpp)
extern "C" [[gnu::no_sanitize_address]] void __gmon_start__() {
#ifdef TCSIM_ASAN  // The first library calls this before ASan's runtime has started by itself.
  __asan_init();
#endif
  const int saved = errno;
  Dl_info found{};
  link_map* caller = nullptr;
  if (dladdr1(__builtin_return_address(0), &found, reinterpret_cast<void**>(&caller),
              RTLD_DL_LINKMAP) != 0)
    redirect_runtime_in(*caller);
  errno = saved;
}

}  // namespace tcsim::cuda
