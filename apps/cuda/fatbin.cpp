#include "apps/cuda/fatbin.h"

#include <fmt/ranges.h>
#include <lz4.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zstd.h>

#include <cstring>

#include "apps/cuda/elf_file.h"
#include "apps/cuda/line_table.h"
#include "apps/cuda/ptx_link.h"
#include "apps/cuda/ptx_store.h"
#include "base/files.h"
#include "sim/ptx/module.h"

namespace tcsim::cuda {
namespace {

constexpr u32 kWrapperMagic = 0x4662'43b1;
constexpr u32 kFatMagic = 0xba55'ed50;
constexpr u32 kElfMagic = 0x464c'457f;
/// The limit on one decompressed entry.
constexpr u64 kMostEntryBytes = 1 << 30;

/// What nvcc's start-up code passes to __cudaRegisterFatBinary.
struct Wrapper {
  u32 magic;
  u32 version;  ///< 2 after a device link.
  const char* data;
  const char* const* linked;  ///< After a device link, a null-terminated list of its inputs.
};

struct FatHeader {
  u32 magic;
  u16 version;
  u16 header_bytes;
  u64 bytes;
};

/// The header of one piece of code in a fat binary.
struct Entry {
  static constexpr u16 kPtx = 1;
  static constexpr u16 kCubin = 2;
  static constexpr u64 kLinux64 = 0x11;
  static constexpr u64 kLz4 = 1 << 13;
  static constexpr u64 kZstd = 1 << 15;
  static constexpr u64 kArchSpecific = 1 << 20;
  static constexpr u64 kFamilySpecific = 1 << 21;

  u16 kind;
  u16 version;
  u32 header_bytes;
  u64 padded_bytes;
  u32 compressed_bytes;
  std::array<u32, 2> other;
  u32 sm;
  u64 name;
  u64 flags;
  u64 reserved;
  u64 plain_bytes;

  ref::Target target() const {
    return {static_cast<int>(sm), (flags & kArchSpecific) != 0     ? 'a'
                                  : (flags & kFamilySpecific) != 0 ? 'f'
                                                                   : '\0'};
  }
  /// Among the entries that a chip can run, the driver takes the one of the highest rank.
  std::pair<u32, int> rank() const {
    return {sm, target().suffix == 'a' ? 2 : target().suffix == 'f' ? 1 : 0};
  }
};

/// Whether an aligned word can be read. Given an invalid request, rt_sigprocmask still reads its
/// argument first, and fails with EFAULT where a load would have raised SIGSEGV.
bool is_readable(u64 address) {
  return address != 0 &&
         (syscall(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(u64)) == 0 || errno != EFAULT);
}

/// CUDA takes an image by its address alone, so a damaged size may lead past the program's memory.
std::string_view readable(const void* start, u64 size) {
  constexpr u64 kPage = 4096;
  const auto first = std::bit_cast<u64>(start);
  for (u64 page = first / kPage * kPage; page <= first || page - first < size; page += kPage) {
    if (!is_readable(page))
      bad_input("the device code is damaged: its {} bytes are not all in memory", size);
  }
  return {static_cast<const char*>(start), size};
}

template <class T>
T read(const void* start) {
  return unaligned<T>(readable(start, sizeof(T)).data());
}

/// The first four bytes of an image, or 0 for PTX text that is shorter.
u32 magic_of(const char* image) {
  return strnlen(readable(image, 1).data(), sizeof(u32)) < sizeof(u32) ? 0 : unaligned<u32>(image);
}

/// The size of a whole fat binary. A damaged header cannot make the sum wrap around.
u64 size_of(const FatHeader& header) {
  return std::max(header.bytes, header.bytes + header.header_bytes);
}

/// An entry's header and its code, which may be compressed.
struct Piece {
  Entry entry{};
  std::string_view stored{};
  std::string_view options{};  ///< The rest of the header, which for PTX has those of ptxas.

  std::string code() const {
    if ((entry.flags & (Entry::kLz4 | Entry::kZstd)) == 0) return std::string(stored);
    if (entry.compressed_bytes > std::min<u64>(stored.size(), kMostEntryBytes) ||
        entry.plain_bytes > kMostEntryBytes)
      bad_input("the fat binary is damaged, or has over 1 GiB of code for one chip");
    // The buffer is left uninitialised, so that a damaged size costs no time and no memory.
    const auto plain =
        std::make_unique_for_overwrite<char[]>(entry.plain_bytes);  // NOLINT(*-c-arrays)
    const u64 size =
        (entry.flags & Entry::kZstd) != 0
            ? ZSTD_decompress(plain.get(), entry.plain_bytes, stored.data(), entry.compressed_bytes)
            : static_cast<u64>(LZ4_decompress_safe(stored.data(), plain.get(),
                                                   static_cast<int>(entry.compressed_bytes),
                                                   static_cast<int>(entry.plain_bytes)));
    // Both libraries return an error as a negative number.
    if (size > entry.plain_bytes) bad_input("the fat binary's compressed code is damaged");
    return {plain.get(), size};
  }
};

/// Marks PTX as unfused if the options of ptxas, among other text and NULs, say so.
void apply_options(std::string_view options, std::string& ptx) {
  std::string words = fmt::format(" {} ", options);
  std::ranges::replace_if(
      words, [](char c) { return c == '\0' || c == '='; }, ' ');
  for (const char* option : {" -O0 ", " -O 0 ", "-opt-level 0 ", " -g ", "-fmad false "}) {
    if (!ptx.empty() && words.find(option) != std::string::npos) {
      ptx.erase(ptx.find_last_not_of('\0') + 1).append(ptx::kUnfused);
      return;
    }
  }
}

std::string_view options_of(std::string_view cubin) {
  return ElfFile(cubin).section(".note.nv.tkinfo");
}

std::string how_to_build(const ref::Chip& chip) {
  return fmt::format(
      "put `tcsim build --` before its build command, or add -gencode "
      "arch=compute_{0},code=compute_{0}",
      chip.name.substr(3));
}

/// With -lineinfo or -G, a cubin keeps each module's PTX for the debugger, without comments and
/// line info, and with a NUL after each line. Returns the PTX that was saved when the cubin was
/// made, or else that PTX, or else an empty string.
std::string ptx_kept_in(std::string_view cubin) {
  if (std::error_code absent; is_regular_file(stored_ptx_of(cubin), absent))
    return io::read_file(stored_ptx_of(cubin));
  const ElfFile file(cubin);
  std::vector<std::string> modules;
  u64 total = 0;
  for (const auto& [name, bytes] : file.sections()) {
    if (!name.starts_with(".nv_debug_ptx_txt")) continue;
    total += bytes.size();
    if (total > cubin.size()) bad_input("the cubin is damaged: its sections overlap");
    std::ranges::replace(modules.emplace_back(bytes), '\0', '\n');
  }
  if (modules.size() == 1) modules[0] = with_source_lines(modules[0], file);
  return modules.empty() ? "" : link_ptx(modules);
}

/// The PTX and the cubin of a fat binary that suit a chip best. Either may be empty.
struct Choice {
  Choice(const char* fat, const ref::Chip& chip) {
    std::vector<Piece> texts;
    const auto header = read<FatHeader>(fat);
    for (std::string_view rest = readable(fat, size_of(header)).substr(header.header_bytes);
         !rest.empty();) {
      const auto entry = rest.size() < sizeof(Entry) ? Entry{} : unaligned<Entry>(rest.data());
      if (entry.header_bytes < sizeof entry || entry.header_bytes > rest.size() ||
          entry.padded_bytes > rest.size() - entry.header_bytes)
        bad_input("the fat binary is damaged: an entry does not fit in it");
      const Piece piece{entry, rest.substr(entry.header_bytes, entry.padded_bytes),
                        rest.substr(sizeof entry, entry.header_bytes - sizeof entry)};
      rest.remove_prefix(entry.header_bytes + entry.padded_bytes);
      const bool is_ptx = entry.kind == Entry::kPtx;
      const bool is_cubin = entry.kind == Entry::kCubin;
      present.push_back(fmt::format("{} for {}",
                                    is_ptx     ? "PTX"
                                    : is_cubin ? "machine code"
                                               : "LTO IR",
                                    ref::to_string(entry.target())));
      const bool of_this_generation = std::cmp_equal(entry.sm / 10, chip.target.sm / 10);
      if (!chip.runs(entry.target()) || !(is_ptx || (is_cubin && of_this_generation))) continue;
      if (is_ptx) texts.push_back(piece);
      if (is_cubin && entry.rank() > cubin.entry.rank()) cubin = piece;
    }
    // A card takes machine code before any PTX, and that was not made from newer PTX.
    for (const Piece& text : texts) {
      has_ptx = true;
      if (!cubin.stored.empty() && text.entry.rank() > cubin.entry.rank()) continue;
      if (text.entry.rank() > ptx.entry.rank()) ptx = text;
    }
  }

  Piece ptx;
  Piece cubin;
  bool has_ptx = false;              ///< Whether the chip could run any of the PTX.
  std::vector<std::string> present;  ///< A description of every entry, for messages.
};

DeviceCode from_fat_binary(const char* fat, const ref::Chip& chip) {
  const Choice choice(fat, chip);
  DeviceCode code{"", choice.cubin.code()};
  const bool cubin_is_newer = choice.cubin.entry.rank() > choice.ptx.entry.rank();
  if (cubin_is_newer) code.ptx = ptx_kept_in(code.cubin);
  if (!code.ptx.empty()) {
    apply_options(options_of(code.cubin), code.ptx);
    return code;
  }
  if (choice.ptx.stored.empty() && choice.has_ptx) {
    unsupported(
        "a card would take the machine code for {}, but the program has only the PTX of newer "
        "code; put `tcsim build --` before its build command",
        ref::to_string(choice.cubin.entry.target()));
  }
  if (choice.ptx.stored.empty())
    unsupported("the program has no PTX that {} runs, only {}; {}", chip.name,
                fmt::join(choice.present, ", "), how_to_build(chip));
  code.ptx = choice.ptx.code();
  apply_options(choice.ptx.options, code.ptx);
  if (cubin_is_newer) {
    code.caveat = fmt::format(
        "a card would take machine code that is newer than the {} PTX which runs here; {}",
        ref::to_string(choice.ptx.entry.target()), how_to_build(chip));
  }
  return code;
}

DeviceCode from_device_link(const Wrapper& wrapper, const ref::Chip& chip) {
  DeviceCode code;
  std::vector<std::string> modules;
  for (const char* const* fat = wrapper.linked; read<const char*>(fat) != nullptr; ++fat) {
    // The device runtime of dynamic parallelism has no PTX. Only a kernel that calls it is refused.
    if (const Choice choice(*fat, chip);
        choice.ptx.stored.empty() &&
        choice.cubin.code().find(".text.__cudaCDP2LaunchDevice") != std::string::npos)
      continue;
    DeviceCode part = from_fat_binary(*fat, chip);
    modules.push_back(std::move(part.ptx));
    if (!part.caveat.empty()) code.caveat = part.caveat;
  }
  if (modules.empty()) return from_fat_binary(wrapper.data, chip);
  code.ptx = link_ptx(modules);
  code.cubin = Choice(wrapper.data, chip).cubin.code();
  return code;
}

DeviceCode from_cubin(std::string_view cubin) {
  DeviceCode code{ptx_kept_in(cubin), std::string(cubin)};
  if (code.ptx.empty()) {
    unsupported(
        "the program loads a cubin, which is machine code; compile that with -lineinfo, which "
        "keeps its PTX; or, if the program compiled it in an earlier run without tcsim, clear the "
        "program's cache");
  }
  apply_options(options_of(cubin), code.ptx);
  return code;
}

template <class T>
void append_bytes(std::string& to, const T& value) {
  to.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

bool forbids_fusion(unsigned count, const int* options, void* const* values) {
  constexpr int kOptimizationLevel = 7;
  constexpr int kDebugInfo = 11;
  for (unsigned i = 0; options != nullptr && values != nullptr && i < count; ++i) {
    const auto value = static_cast<u32>(std::bit_cast<u64>(values[i]));
    if (options[i] == (value == 0 ? kOptimizationLevel : kDebugInfo)) return true;
  }
  return false;
}

bool is_ptx_text(const void* image) {
  return !one_of(magic_of(static_cast<const char*>(image)), {kWrapperMagic, kFatMagic, kElfMagic});
}

bool is_fat_binary(std::string_view file) {
  return file.size() >= sizeof(u32) && unaligned<u32>(file.data()) == kFatMagic;
}

bool is_whole_image(std::string_view file) {
  switch (file.size() < sizeof(u32) ? 0 : unaligned<u32>(file.data())) {
    case kWrapperMagic:
      return false;  // A wrapper holds pointers, which mean nothing in a file.
    case kFatMagic:
      return file.size() >= sizeof(FatHeader) &&
             size_of(unaligned<FatHeader>(file.data())) <= file.size();
    case kElfMagic:
      return file.size() >= sizeof(Elf64_Ehdr) &&
             ElfFile::size_of(unaligned<Elf64_Ehdr>(file.data())) <= file.size();
    default:
      return true;
  }
}

std::string_view image_bytes(const char* image) {
  switch (magic_of(image)) {
    case kWrapperMagic:
      return {};
    case kFatMagic:
      return readable(image, size_of(read<FatHeader>(image)));
    case kElfMagic:
      return readable(image, ElfFile::size_of(read<Elf64_Ehdr>(image)));
    default:
      return image;
  }
}

DeviceCode device_code(const void* image, const ref::Chip& chip) {
  const auto* bytes = static_cast<const char*>(image);
  switch (magic_of(bytes)) {
    case kWrapperMagic: {
      const auto wrapper = read<Wrapper>(image);
      return wrapper.version == 2 ? from_device_link(wrapper, chip)
                                  : from_fat_binary(wrapper.data, chip);
    }
    case kFatMagic:
      return from_fat_binary(bytes, chip);
    case kElfMagic:
      return from_cubin(image_bytes(bytes));
    default:
      return {bytes};
  }
}

std::string make_fat_binary(const DeviceCode& code) {
  const ref::Target target = target_of(code.ptx);
  std::string entries;
  for (auto [kind, payload] : {std::pair(Entry::kCubin, code.cubin), {Entry::kPtx, code.ptx}}) {
    payload.resize(round_up<u64>(payload.size() + 1, 8));
    Entry entry{};
    entry.kind = kind;
    entry.version = 0x101;
    entry.header_bytes = sizeof entry;
    entry.padded_bytes = payload.size();
    entry.sm = target.sm;
    entry.flags = Entry::kLinux64 | (target.suffix == 'a' ? Entry::kArchSpecific : 0) |
                  (target.suffix == 'f' ? Entry::kFamilySpecific : 0);
    append_bytes(entries, entry);
    entries += payload;
  }
  std::string fat;
  append_bytes(fat, FatHeader{kFatMagic, 1, sizeof(FatHeader), entries.size()});
  return fat + entries;
}

}  // namespace tcsim::cuda
