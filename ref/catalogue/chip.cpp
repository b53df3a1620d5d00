#include "ref/catalogue/chip.h"

#include <array>
#include <charconv>

namespace tcsim {
namespace ref {
namespace {

constexpr u32 kKiB = 1024;
constexpr std::array<Chip, 13> kChips{{
    {Arch::sm_70, "sm_70", "V100", {70}, 80, 2048, 32, 96 * kKiB},
    {Arch::sm_75, "sm_75", "T4", {75}, 40, 1024, 16, 64 * kKiB},
    {Arch::sm_80, "sm_80", "A100", {80}, 108, 2048, 32, 163 * kKiB},
    {Arch::sm_86, "sm_86", "A40", {86}, 84, 1536, 16, 99 * kKiB},
    {Arch::sm_87, "sm_87", "Jetson AGX Orin", {87}, 16, 1536, 16, 163 * kKiB},
    {Arch::sm_89, "sm_89", "L40S", {89}, 142, 1536, 24, 99 * kKiB},
    {Arch::sm_90a, "sm_90a", "H100", {90, 'a'}, 132, 2048, 32, 227 * kKiB},
    {Arch::sm_100a, "sm_100a", "B200", {100, 'a'}, 148, 2048, 32, 227 * kKiB},
    {Arch::sm_103a, "sm_103a", "B300", {103, 'a'}, 148, 2048, 32, 227 * kKiB},
    {Arch::sm_107a, "sm_107a", "Rubin", {107, 'a'}, 212, 1024, 16, 327 * kKiB},
    {Arch::sm_110a, "sm_110a", "Jetson AGX Thor", {110, 'a'}, 20, 1536, 24, 227 * kKiB},
    {Arch::sm_120a, "sm_120a", "RTX 5090", {120, 'a'}, 170, 1536, 24, 99 * kKiB},
    {Arch::sm_121a, "sm_121a", "GB10", {121, 'a'}, 48, 1536, 24, 99 * kKiB},
}};

/// More cards with each chip, as parse_arch compares their names.
constexpr std::array<std::pair<Arch, std::string_view>, 12> kOtherCards{{
    {Arch::sm_70, "titanv"},
    {Arch::sm_75, "rtx2060 rtx2070 rtx2080 rtx2080ti"},
    {Arch::sm_80, "a30 a800"},
    {Arch::sm_86, "a2 a10 a10g a16 a6000 rtxa6000 rtx3060 rtx3070 rtx3080 rtx3090"},
    {Arch::sm_87, "orin"},
    {Arch::sm_89, "l4 l20 l40 rtx6000ada rtx4060 rtx4070 rtx4080 rtx4090"},
    {Arch::sm_90a, "h20 h200 h800 gh200"},
    {Arch::sm_100a, "b100 gb200"},
    {Arch::sm_103a, "gb300"},
    {Arch::sm_107a, "r100 r200 vr200 gr100 verarubin"},
    {Arch::sm_110a, "thor"},
    {Arch::sm_120a, "rtxpro6000 rtx5060 rtx5070 rtx5080"},
}};

}  // namespace

Target parse_target(std::string_view text) {
  Target target;
  if (text.starts_with("sm_")) {
    const char* end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data() + 3, end, target.sm);
    const std::string_view suffix(rest, end);
    if (error == std::errc{} && target.sm >= 10 && one_of(suffix, {"", "a", "f"})) {
      if (!suffix.empty()) target.suffix = suffix[0];
      if (target.sm == 101) target.sm = 110;
      return target;
    }
  }
  bad_input("'{}' is not a target such as sm_80 or sm_90a", text);
}

std::string to_string(Target target) {
  return fmt::format("sm_{}{}", target.sm, std::string(target.suffix != 0 ? 1 : 0, target.suffix));
}

bool Availability::includes(Target target) const {
  return first <= target.sm && target.sm <= last && !contains(except, target.sm) &&
         (suffixes.empty() || contains(suffixes, target.suffix));
}

std::string Availability::describe() const {
  if (suffixes.empty()) return fmt::format("sm_{} or later", first);
  if (first == last) return fmt::format("sm_{}a", first);
  std::string text = fmt::format("sm_{}a to sm_{}a", first, last);
  for (const int sm : except) {
    if (sm != 0) text += fmt::format(" {} sm_{}a", sm == except[0] ? "except" : "and", sm);
  }
  return text;
}

bool Chip::runs(Target code) const {
  if (code.suffix == 'a') return code.sm == target.sm;
  if (code.suffix == 'f' && code.sm / 10 != target.sm / 10) return false;
  return code.sm <= target.sm;
}

std::span<const Chip> chips() { return kChips; }

const Chip& chip(Arch arch) { return kChips.at(static_cast<std::size_t>(arch)); }

Arch default_arch(Target target) {
  for (const Chip& chip : kChips) {
    if (chip.runs(target)) return chip.arch;
  }
  unsupported("none of the chips that tcsim simulates runs {} code", to_string(target));
}

}  // namespace ref

std::string_view name(Arch arch) { return ref::chip(arch).name; }

Arch parse_arch(std::string_view text) {
  // Only letters and digits count, so "RTX 5090", "rtx-5090" and "RTX5090" are one name.
  const auto key_of = [](std::string_view spelled) {
    std::string key;
    for (const u8 c : spelled) {
      if (std::isalnum(c) != 0) key += static_cast<char>(std::tolower(c));
    }
    return key.starts_with("nvidia") ? key.substr(6) : key;
  };
  const std::string key = key_of(text);
  std::string names;
  for (const ref::Chip& chip : ref::chips()) {
    const auto is = [&](char suffix) {
      return key == key_of(ref::to_string(ref::Target{chip.target.sm, suffix}));
    };
    if (is(chip.target.suffix) || is(0) || (chip.target.sm >= 100 && is('f')) ||
        key == key_of(chip.card))
      return chip.arch;
    names += fmt::format("{}{} ({})", names.empty() ? "" : ", ", chip.name, chip.card);
  }
  for (const auto& [arch, cards] : ref::kOtherCards) {
    if (contains(split(cards, ' '), key)) return arch;
  }
  bad_input("unknown arch '{}': it must be one of {}, or another card with one of those chips",
            text, names);
}

}  // namespace tcsim
