#include "apps/cuda/fatbin.h"

#include <fmt/ranges.h>
#include <lz4.h>
#include <zstd.h>
#include <cstring>
#include <optional>

#include "apps/cuda/log.h"

namespace tcsim::cuda {
namespace {

constexpr u32 kWrapperMagic = 0x4662'43b1;
constexpr u32 kFatMagic = 0xba55'ed50;
constexpr u32 kElfMagic = 0x464c'457f;

struct Wrapper {
  u32 magic;
  u32 version;  ///< 2 after a device link.
  const char* data;
};

struct FatHeader {
  u32 magic;
  u16 version;
  u16 header_bytes;
  u64 bytes;
};

struct Entry {
  static constexpr u16 kPtx = 1;
  static constexpr u64 kLz4 = 1 << 13;
  static constexpr u64 kZstd = 1 << 15;
  static constexpr u64 kChipAlone = 1 << 20;
  static constexpr u64 kFamilyAlone = 1 << 21;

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
    return {static_cast<int>(sm), (flags & kChipAlone) != 0     ? 'a'
                                  : (flags & kFamilyAlone) != 0 ? 'f'
                                                                : '\0'};
  }
  /// Of the images that a chip runs, the greatest suits it best.
  std::pair<u32, int> rank() const {
    return {sm, target().suffix == 'a' ? 2 : target().suffix == 'f' ? 1 : 0};
  }
};

template <class T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

std::string text_of(const char* place) {
  const auto entry = read<Entry>(place);
  const char* payload = place + entry.header_bytes;
  if ((entry.flags & (Entry::kLz4 | Entry::kZstd)) == 0) return {payload, entry.padded_bytes};
  std::string text(entry.plain_bytes, '\0');
  const bool whole =
      (entry.flags & Entry::kZstd) != 0
          ? ZSTD_isError(
                ZSTD_decompress(text.data(), text.size(), payload, entry.compressed_bytes)) == 0
          : LZ4_decompress_safe(payload, text.data(), static_cast<int>(entry.compressed_bytes),
                                static_cast<int>(text.size())) >= 0;
  if (!whole) bad_input("the fat binary's compressed PTX is damaged");
  return text;
}

std::string build_flag(const ref::Chip& chip) {
  return fmt::format("build it with -gencode arch=compute_{0},code=compute_{0}",
                     chip.name.substr(3));
}

std::string best_ptx(const char* fat, const ref::Chip& chip) {
  const auto header = read<FatHeader>(fat);
  const char* best = nullptr;
  std::pair<u32, int> best_cubin;
  std::vector<std::string> present;
  for (u64 at = 0; at < header.bytes;) {
    const char* place = fat + header.header_bytes + at;
    const auto entry = read<Entry>(place);
    if (entry.header_bytes < sizeof entry || entry.padded_bytes > header.bytes - at)
      bad_input("the fat binary is damaged");
    at += entry.header_bytes + entry.padded_bytes;
    const bool is_ptx = entry.kind == Entry::kPtx;
    present.push_back(
        fmt::format("{} for {}", is_ptx ? "PTX" : "machine code", ref::to_string(entry.target())));
    if (!chip.runs(entry.target())) continue;
    if (is_ptx && (best == nullptr || entry.rank() > read<Entry>(best).rank())) best = place;
    if (!is_ptx && std::cmp_equal(entry.sm / 10, chip.target.sm / 10))
      best_cubin = std::max(best_cubin, entry.rank());
  }
  if (best == nullptr)
    unsupported("the program has no PTX that {} runs, only {}; {}", chip.name,
                fmt::join(present, ", "), build_flag(chip));
  if (const auto entry = read<Entry>(best); best_cubin > entry.rank()) {
    note(fmt::format(
        "a card would take machine code that is newer than the {} PTX which runs here; {}",
        ref::to_string(entry.target()), build_flag(chip)));
  }
  return text_of(best);
}

}  // namespace

std::string ptx_for(const void* image, const ref::Chip& chip) {
  const auto* bytes = static_cast<const char*>(image);
  switch (strnlen(bytes, sizeof(u32)) < sizeof(u32) ? 0 : read<u32>(image)) {
    case kWrapperMagic:
      if (read<Wrapper>(image).version != 1)
        unsupported(
            "a device link leaves only machine code; build the program without -rdc or -dc");
      return best_ptx(read<Wrapper>(image).data, chip);
    case kFatMagic:
      return best_ptx(bytes, chip);
    case kElfMagic:
      unsupported(
          "the program loads a cubin, which is machine code; load PTX, or a fat binary with PTX in "
          "it");
    default:
      return bytes;
  }
}

}  // namespace tcsim::cuda
