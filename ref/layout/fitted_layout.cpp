#include "ref/layout/fitted_layout.h"

#include <fmt/format.h>

#include <functional>

namespace tcsim::ref {
namespace {

struct FittedMode {
  std::vector<s64> sizes;
  std::vector<s64> strides;
};

/// `offset(0)` must be 0.
std::optional<FittedMode> fit_mode(s64 count, const std::function<s64(s64)>& offset) {
  FittedMode mode;
  for (s64 step = 1; step < count; step *= mode.sizes.back()) {
    s64 size = 2;
    while (size * step < count && offset(size * step) == size * offset(step)) ++size;
    for (s64 index = step; index < std::min(count, size * step); ++index) {
      if (offset(index) != offset(index % step) + index / step * offset(step)) return std::nullopt;
    }
    mode.sizes.push_back(size);
    mode.strides.push_back(offset(step));
  }
  return mode.sizes.empty() ? FittedMode{{1}, {0}} : mode;
}

std::string tuple_text(const std::vector<s64>& numbers) {
  const std::string text = fmt::format("{}", fmt::join(numbers, ","));
  return numbers.size() == 1 ? text : '(' + text + ')';
}

/// Triton's linear layouts: each bit of the row and of the column flips some bits of the offset.
std::optional<std::string> fit_bases(std::span<const s64> offsets, std::size_t columns) {
  if (!std::has_single_bit(columns)) return std::nullopt;
  std::array<std::vector<s64>, 2> bases;
  for (std::size_t index = 1; index < offsets.size(); ++index) {
    const std::size_t lowest = index & (0 - index);
    if ((offsets[index] ^ offsets[index - lowest]) != (offsets[lowest] ^ offsets[0]))
      return std::nullopt;
    if (index == lowest) bases.at(index < columns ? 1 : 0).push_back(offsets[index] ^ offsets[0]);
  }
  return fmt::format("the XOR of [{}] and [{}]", fmt::join(bases[0], ","),
                     fmt::join(bases[1], ","));
}

}  // namespace

std::optional<std::string> fit_layout(std::span<const s64> offsets, std::size_t rows) {
  if (offsets.empty() || offsets.size() % rows != 0) return std::nullopt;
  const auto columns = static_cast<s64>(offsets.size() / rows);
  std::optional<std::string> best;
  std::size_t fewest_digits = ~std::size_t{0};
  const auto try_swizzle = [&](int bits, int base, int shift) {
    const auto plain = [&](s64 index) {
      const s64 offset = offsets[index];
      return offset ^ (offset >> shift & static_cast<s64>(low_bits(bits) << base));
    };
    const s64 first = plain(0);
    for (s64 i = 0; i < std::ssize(offsets); ++i) {
      if (plain(i) + first != plain(i - i % columns) + plain(i % columns)) return;
    }
    const auto down =
        fit_mode(static_cast<s64>(rows), [&](s64 i) { return plain(i * columns) - first; });
    const auto right = fit_mode(columns, [&](s64 i) { return plain(i) - first; });
    if (!down || !right || down->sizes.size() + right->sizes.size() >= fewest_digits) return;
    fewest_digits = down->sizes.size() + right->sizes.size();
    best = bits == 0 ? "" : fmt::format("Sw<{},{},{}> o ", bits, base, shift);
    if (const u64 phase = first & low_bits(base + shift + bits); phase != 0)
      *best += fmt::format("{} o ", phase);
    *best += fmt::format("({},{}):({},{})", tuple_text(down->sizes), tuple_text(right->sizes),
                         tuple_text(down->strides), tuple_text(right->strides));
  };
  try_swizzle(0, 0, 0);
  for (int bits = 1; bits <= 3 && fewest_digits > 2; ++bits) {
    for (int base = 0; base <= 6; ++base) {
      for (int shift = bits; shift <= 8; ++shift) try_swizzle(bits, base, shift);
    }
  }
  return best ? best : fit_bases(offsets, columns);
}

}  // namespace tcsim::ref
