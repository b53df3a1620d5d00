#include "sim/ptx/type.h"

#include <unordered_map>

namespace tcsim::ptx {
namespace {

std::unordered_map<std::string, Type> all_types() {
  using enum Type::Kind;
  using enum Format;
  std::unordered_map<std::string, Type> types{{"pred", kPredicate},
                                              {"b128", {untyped, 128}},
                                              {"u16x2", {unsigned_integer, 32, 2}},
                                              {"s16x2", {signed_integer, 32, 2}},
                                              {"u8x4", {unsigned_integer, 32, 4}},
                                              {"s8x4", {signed_integer, 32, 4}},
                                              {"e2m1p4x4", {floating, 32, 4, e2m1}},
                                              {"ue5m3x2", {floating, 16, 2, ue5m3}},
                                              {"s2f6x2", {signed_integer, 16, 2}}};
  for (const int bits : {2, 4, 8, 16, 32, 64}) {
    if (bits >= 8) types[fmt::format("b{}", bits)] = {untyped, bits};
    types[fmt::format("u{}", bits)] = {unsigned_integer, bits};
    types[fmt::format("s{}", bits)] = {signed_integer, bits};
  }
  for (const Format format : {f64, f32, tf32, bf16, f16, ue8m0}) {
    types[std::string(name(format))] = {floating, bit_width(format), 1, format};
  }
  for (const Format format : {f32, bf16, f16, e5m2, e4m3, e3m2, e2m3, e2m1, ue8m0}) {
    const int room = static_cast<int>(std::bit_ceil<unsigned>(bit_width(format)));
    types[fmt::format("{}x2", name(format))] = {floating, 2 * room, 2, format};
    if (room <= 8) types[fmt::format("{}x4", name(format))] = {floating, 4 * room, 4, format};
  }
  return types;
}

}  // namespace

std::optional<Type> find_type(std::string_view name) {
  static const std::unordered_map<std::string, Type> types = all_types();
  const auto found = types.find(std::string(name));
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

std::string_view name(Space space) {
  constexpr std::array<std::string_view, 8> kNames{"generic",         "reg",   "global", "shared",
                                                   "shared::cluster", "local", "const",  "param"};
  return kNames.at(static_cast<std::size_t>(space));
}

}  // namespace tcsim::ptx
