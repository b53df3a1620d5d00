// The columns of the table of rules.
#pragma once

#include <span>
#include <string_view>

#include "tcsim/launch.h"

namespace tcsim::sim {

enum class Level {
  error,    ///< Can give a wrong result, a hang or a fault on a card.
  warning,  ///< Breaks the letter of the ISA in a way that cards tolerate.
  note,     ///< Something was not checked. A note limits the verdict, and is never a Finding.
};

/// What CUDA returns after a launch that breaks a rule. The values are those of cudaError_t.
enum class CardStatus {
  success = 0,
  illegal_address = 700,
  timeout = 702,
  assertion = 710,
  illegal_instruction = 715,
  misaligned_address = 716,
  launch_failed = 719,
};

struct Rule {
  std::string_view id;  ///< Stable, since users' scripts name it. "kind/name", or a note's "name".
  FindingKind kind;
  Level level;
  CardStatus status;
  std::string_view source;  ///< The part of the PTX ISA, or the card's behaviour, that it rests on.
  std::string_view summary;  ///< One line. It is also the message of a finding that gives none.
  std::string_view details;  ///< A paragraph for users.
  std::string_view help;     ///< The advice of a finding that gives none.

  constexpr bool stops_launch() const { return status != CardStatus::success; }
};

std::string_view name(Level level);

/// Every rule, in the order of the reference page.
std::span<const Rule> all_rules();
/// Returns null if no rule has the id.
const Rule* find_rule(std::string_view id);
/// The rules that a user names: by an id, a kind, or a pattern with `*`. Throws InputError, with
/// the nearest ids, if there is none.
std::vector<const Rule*> rules_matching(const std::string& pattern);
/// The rule that a finding was made from.
const Rule& rule_of(const Finding& finding);

/// The finding that stopped a launch, which is its last. Null if none did, as when a limit stopped
/// it.
const Finding* fault_among(const std::vector<Finding>& findings);

}  // namespace tcsim::sim
