#pragma once

#include "base/base.h"

namespace tcsim {

/// Adds a value to a running hash.
constexpr u64 mix_hash(u64 hash, u64 value) {
  return std::rotl((hash ^ value) * 0x9e37'79b9'7f4a'7c15, 29);
}

}  // namespace tcsim
