#include "apps/cuda/resources.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "apps/cuda/elf_file.h"
#include "apps/cuda/ptx_store.h"
#include "base/files.h"
#include "sim/ptx/lexer.h"

namespace tcsim::cuda {
namespace {

// The register file has four partitions, each for its own warps. Registers are allocated in eights.
constexpr int kFileParts = 4;
constexpr int kRegistersPerLane = 512;
constexpr int kRegisterStep = 8;

/// The header of an entry in .nv.info. For a function's attribute, a symbol and a value follow.
struct InfoEntry {
  static constexpr u8 kSized = 4;
  static constexpr u8 kFrameBytes = 0x11;
  static constexpr u8 kStackBytes = 0x12;
  static constexpr u8 kRegisters = 0x2f;

  u8 format;
  u8 attribute;
  u16 bytes;
};

/// Runs a command with its output sent to a file, and with an empty environment, so that tcsim's
/// stand-in libraries are not preloaded into it.
void run_quietly(std::vector<std::string> command, const std::filesystem::path& log) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  if (posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), &arguments.back()) ==
      0) {
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  posix_spawn_file_actions_destroy(&actions);
}

/// What tells the ptxas on the PATH from any other, or nothing if there is none.
std::string identity_of_ptxas() {
  const char* const search = std::getenv("PATH");
  for (const std::string_view folder : split(search != nullptr ? search : "", ':')) {
    const std::filesystem::path file = std::filesystem::path(folder) / "ptxas";
    struct stat status {};
    if (stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        access(file.c_str(), X_OK) == 0)
      return fmt::format("{} {} {}.{}", file.string(), status.st_size, status.st_mtim.tv_sec,
                         status.st_mtim.tv_nsec);
  }
  return "";
}

std::string checksum_of(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>{}(bytes));
}

/// A file of the cache holds a checksum and a cubin. One that is missing or damaged gives nothing.
std::string read_cached(const std::filesystem::path& file) try {
  const std::string bytes = io::read_file(file);
  const std::string cubin = bytes.substr(std::min(bytes.size(), checksum_of("").size()));
  return bytes.starts_with(checksum_of(cubin)) ? cubin : "";
} catch (const InputError&) {
  return "";
}

void write_cached(const std::filesystem::path& file, const std::string& cubin) try {
  io::write_file(file, checksum_of(cubin) + cubin);
} catch (const InputError&) {  // With no room for a cache, ptxas runs each time.
}

}  // namespace

std::optional<Resources> resources_in_cubin(std::string_view cubin, std::string_view kernel) {
  if (cubin.empty()) return std::nullopt;
  const ElfFile file(cubin);
  Resources found;
  for (std::string_view rest = file.section(".nv.info"); rest.size() >= sizeof(InfoEntry);) {
    const auto entry = unaligned<InfoEntry>(rest.data());
    const std::string_view payload =
        rest.substr(sizeof entry, entry.format == InfoEntry::kSized ? entry.bytes : 0);
    rest.remove_prefix(sizeof entry + payload.size());
    if (payload.size() != 2 * sizeof(u32) ||
        !one_of(entry.attribute,
                {InfoEntry::kRegisters, InfoEntry::kFrameBytes, InfoEntry::kStackBytes}))
      continue;
    const auto [symbol, value] = unaligned<std::array<u32, 2>>(payload.data());
    if (file.symbol(symbol).name != kernel) continue;
    if (entry.attribute == InfoEntry::kRegisters) {
      if (value > 255) bad_input("the cubin is damaged: it gives a thread {} registers", value);
      found.registers = static_cast<int>(value);
    } else if (value != ~u32{0}) {  // All ones marks the unknown stack size of a recursive kernel.
      found.local_bytes = std::max(found.local_bytes, value);
    }
  }
  return found.registers != 0 ? std::optional(found) : std::nullopt;
}

Assembly assemble(std::string_view ptx, std::string_view kernels, const ref::Chip& chip,
                  const std::filesystem::path& folder) {
  const std::filesystem::path cached =
      cache_folder() / "ptxas" /
      fmt::format("{}-{}-{}", checksum_of(ptx), ptx.size(),
                  checksum_of(fmt::format("{} {} {}", identity_of_ptxas(), chip.name, kernels)));
  if (std::string cubin = read_cached(cached); !cubin.empty()) return {std::move(cubin), ""};
  const auto file = [&](std::string_view kind) {
    return folder / fmt::format("{}.{}", getpid(), kind);
  };
  const auto take = [&](std::string_view kind) {
    std::string bytes = exists(file(kind)) ? io::read_file(file(kind)) : "";
    remove(file(kind));
    return bytes;
  };
  io::write_file(file("ptx"), ptx::trim(ptx));
  std::vector<std::string> command{"ptxas", fmt::format("-arch={}", chip.name), file("ptx"), "-o",
                                   file("cubin")};
  if (!kernels.empty()) command.insert(command.end(), {"-e", std::string(kernels)});
  run_quietly(command, file("log"));
  remove(file("ptx"));
  Assembly assembly{take("cubin"), ""};
  const std::string log = take("log");
  if (!assembly.cubin.empty()) {
    write_cached(cached, assembly.cubin);
    return assembly;
  }
  // The driver has no limit of 48 KB on static shared memory, and may be newer than this ptxas.
  for (const std::string_view excuse :
       {"Unsupported .version", "not defined for option", "too much shared data"}) {
    if (log.find(excuse) != std::string::npos) return assembly;
  }
  if (const std::size_t at = log.find(" : "); at != std::string::npos)
    assembly.refusal = log.substr(at + 3, log.find('\n', at) - at - 3);
  return assembly;
}

int warps_that_fit(int registers) {
  return kFileParts * (kRegistersPerLane / round_up(registers, kRegisterStep));
}

}  // namespace tcsim::cuda
