#pragma once

#include <concepts>

namespace tcsim {

/// `condition ? a : b` with no branch, so that a loop over lanes vectorises.
template <std::unsigned_integral Word>
constexpr Word choose(bool condition, Word a, Word b) {
  return b ^ ((a ^ b) & (0 - static_cast<Word>(condition)));
}

}  // namespace tcsim
