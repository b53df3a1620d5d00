#include "ref/mma/compression.h"

#include <limits>

namespace tcsim::ref {
namespace {

/// A number that is larger for an element that the selection prefers.
s64 preference(const Selection& selection, u32 bits) {
  const FormatInfo& format = info(selection.format);
  s64 rank = 0;
  if (format.is_float()) {
    if (format.is_nan(bits)) return std::numeric_limits<s64>::max();
    rank = static_cast<s64>(format.magnitude(bits));
    if (!selection.by_magnitude && (bits & format.sign_bit()) != 0) rank = -1 - rank;
  } else {
    rank = integer_value(selection.format, bits);
    if (selection.by_magnitude) rank = std::abs(rank);
  }
  return selection.smallest ? -rank : rank;
}

}  // namespace

Selection Selection::decode(u32 descriptor, int bits) {
  using enum Format;
  if (descriptor >> 5 != 0) bad_input("its reserved bits (5-31) are not 0");
  const std::vector formats =
      bits == 16 ? std::vector{f16, bf16} : std::vector{u8, s8, e5m2, e4m3, e3m2, e2m3};
  const u32 code = descriptor >> 2;
  if (code >= formats.size())
    bad_input("its type (bits 2-4) is {}, which is no type of {} bits", code, bits);
  return {formats[code], (descriptor & 2) != 0, (descriptor & 1) != 0};
}

std::array<int, 2> Selection::choose(const std::array<u32, 4>& elements) const {
  std::array<s64, 4> ranks{};
  std::ranges::transform(elements, ranks.begin(),
                         [&](u32 bits) { return preference(*this, bits); });
  std::array<int, 2> kept{};
  for (int& index : kept) {
    index = static_cast<int>(std::ranges::max_element(ranks) - ranks.begin());
    ranks.at(index) = std::numeric_limits<s64>::min();
  }
  return {std::min(kept[0], kept[1]), std::max(kept[0], kept[1])};
}

}  // namespace tcsim::ref
