// Findings about the instruction that some lanes are running.
#pragma once

#include "sim/machine/events.h"
#include "sim/rules/finding_set.h"
#include "sim/rules/rule_id.h"

namespace tcsim::sim {

/// Thrown for a finding after which the launch cannot go on.
struct Fault {
  Finding finding;
};

/// Reports that the actor breaks a rule. The rule's row says whether the launch stops, and stands
/// in for an empty `message` or `help`. Without checks, only rules that stop the launch are
/// reported.
void report(const Actor& actor, RuleId rule, std::string message = "", std::string help = "");
/// report() for a rule that stops the launch, where the caller relies on not going on.
[[noreturn]] void fault(const Actor& actor, RuleId rule, std::string message = "",
                        std::string help = "");

/// "lanes 0-15, 31"
std::string describe_lanes(LaneMask lanes);
Site site_of(const Actor& actor, std::string note = "");
Site site_of(const Program& program, const ir::Instruction& instruction, const Dim3& cta, int warp,
             std::string note = "");

}  // namespace tcsim::sim
