#pragma once

#include <string>

#include "base/base.h"

namespace tcsim {

/// Formats ascending numbers as ranges, such as "0-15, 31". After `most` ranges, "..." follows.
template <class Numbers>
std::string describe_ranges(const Numbers& numbers, std::size_t most = 8) {
  std::string text;
  for (auto first = numbers.begin(); first != numbers.end(); --most) {
    if (most == 0) return text + ", ...";
    auto last = std::adjacent_find(first, numbers.end(), [](auto a, auto b) { return b != a + 1; });
    if (last == numbers.end()) --last;
    text += fmt::format("{}{}", text.empty() ? "" : ", ", *first);
    if (last != first) text += fmt::format("-{}", *last);
    first = ++last;
  }
  return text;
}

}  // namespace tcsim
