// Modifiers that several memory instructions share.
#pragma once

#include "sim/isa/decoder.h"
#include "sim/machine/events.h"

namespace tcsim::sim {

constexpr std::string_view kPrefetchSizes = "L2::64B L2::128B L2::256B";

/// Takes a scope, or membar's name for one, and records it.
inline void take_scope(Decoder& d, std::optional<Scope> otherwise,
                       std::string_view choices = "cta cluster gpu sys") {
  const std::string_view word = otherwise ? d.take_any(choices) : d.take_one(choices);
  d.record().memory.scope = word == "cta"       ? Scope::cta
                            : word == "cluster" ? Scope::cluster
                            : word == "sys"     ? Scope::system
                            : word.empty()      ? otherwise.value_or(Scope::gpu)
                                                : Scope::gpu;
}

/// Takes one of the given orderings, and records it.
inline Ordering take_ordering(Decoder& d, std::string_view choices, Ordering otherwise) {
  const std::string_view word = d.take_any(choices);
  return d.record().memory.order = word.empty()        ? otherwise
                                   : word == "weak"    ? Ordering::weak
                                   : word == "acquire" ? Ordering::acquire
                                   : word == "release" ? Ordering::release
                                   : word == "acq_rel" ? Ordering::acquire_release
                                   : word == "sc"      ? Ordering::sequential
                                                       : Ordering::relaxed;
}

/// Takes an ordering and, unless the access is weak, a scope. `scope` is the instruction's default.
inline Ordering take_ordering(Decoder& d, std::string_view choices, Ordering otherwise,
                              Scope scope) {
  const Ordering order = take_ordering(d, choices, otherwise);
  if (order != Ordering::weak) take_scope(d, scope);
  return order;
}

/// The N of a wait_group.
inline u32 take_group_count(Decoder& d) {
  const auto count = static_cast<u32>(d.immediate(0, 0, std::numeric_limits<s32>::max()));
  d.record().form = ir::GroupWait{count};
  return count;
}

/// A cache policy is the last operand, and changes no value. Returns whether there is one.
inline bool take_cache_policy(Decoder& d, std::size_t operands_before) {
  if (!d.take("L2::cache_hint") || d.operand_count() <= operands_before) return false;
  d.source(d.operand_count() - 1, ptx::kB64);
  return true;
}

}  // namespace tcsim::sim
