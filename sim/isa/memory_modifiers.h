// Modifiers that several memory instructions share.
#pragma once

#include "sim/machine/events.h"
#include "sim/program/decoder.h"

namespace tcsim::sim {

constexpr std::string_view kScopes = "cta cluster gpu sys";
constexpr std::string_view kPrefetchSizes = "L2::64B L2::128B L2::256B";

/// Takes one of the given orderings, and a scope. Every scope is kept as if it were .sys.
inline Ordering take_ordering(Decoder& d, std::string_view choices, Ordering otherwise) {
  const std::string_view word = d.take_any(choices);
  if (word == "weak" || (word.empty() && otherwise == Ordering::weak)) return Ordering::weak;
  d.take_any(kScopes);
  if (word.empty()) return otherwise;
  if (word == "acquire") return Ordering::acquire;
  if (word == "release") return Ordering::release;
  return word == "acq_rel" ? Ordering::acquire_release : Ordering::relaxed;
}

/// The N of a wait_group.
inline u32 take_group_count(Decoder& d) {
  return static_cast<u32>(d.immediate(0, 0, std::numeric_limits<s32>::max()));
}

/// A cache policy is the last operand, and changes no value. Returns whether there is one.
inline bool take_cache_policy(Decoder& d, std::size_t operands_before) {
  if (!d.take("L2::cache_hint") || d.operand_count() <= operands_before) return false;
  d.source(d.operand_count() - 1, ptx::kB64);
  return true;
}

}  // namespace tcsim::sim
