// Two accesses that lack some order, and the finding that says so.
#pragma once

#include <optional>

#include "sim/check/shadow.h"

namespace tcsim::sim {

/// The order that two conflicting accesses lack, from the least serious gap to the most.
enum class OrderGap : u8 {
  none,
  no_tcgen05_fence,
  only_in_practice,
  narrow_scope,
  no_proxy_fence,
  no_tensor_map_fence,
  non_coherent_load,
  unordered,
};

struct Race {
  OrderGap gap = OrderGap::none;
  AccessRecord earlier;  ///< The earlier access, with only the lanes that race.
  Actor actor;           ///< The later access, with only the lanes that race.
  AccessKind kind = AccessKind::read;
  bool is_strong = false;
  u64 address = 0;
  u64 bytes = 0;
  bool is_relaxed_path = false;  ///< Whether the threads communicate, but only by relaxed accesses.
  const Op* commit = nullptr;    ///< The op that committed the earlier access's group, if any.
  PageMask overlap{};            ///< The bytes that race, in the page of `address`.
  bool is_awaited =
      false;  ///< Whether the warp that issued the earlier operation has waited for it.
};

Finding describe_race(const Race& race);

}  // namespace tcsim::sim
