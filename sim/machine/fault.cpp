#include "sim/machine/fault.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim {

void report(const Actor& actor, RuleId rule, std::string message, std::string help) {
  Cluster& cluster = actor.warp->cluster();
  if (cluster.broken_rules.emplace(actor.op, &*rule).second)
    cluster.report(rule, std::move(message), {site_of(actor)}, std::move(help));
}

void fault(const Actor& actor, RuleId rule, std::string message, std::string help) {
  throw Fault{make_finding(rule, std::move(message), {site_of(actor)}, std::move(help))};
}

std::string describe_lanes(LaneMask lanes) {
  std::string text = std::has_single_bit(lanes) ? "lane " : "lanes ";
  for (u64 rest = lanes; rest != 0;) {
    const int first = std::countr_zero(rest);
    const int end = first + std::countr_one(rest >> first);
    rest &= ~low_bits(end);
    text += end - first == 1 ? fmt::format("{}", first) : fmt::format("{}-{}", first, end - 1);
    if (rest != 0) text += ", ";
  }
  return text;
}

Site site_of(const Actor& actor, std::string note) {
  if (actor.lanes != kAllLanes)
    note = describe_lanes(actor.lanes) + (note.empty() ? "" : ", ") + note;
  return site_of(actor.warp->program(), actor.instruction(), actor.warp->cta().id,
                 actor.warp->index(), std::move(note));
}

Site site_of(const Program& program, const ir::Instruction& instruction, const Dim3& cta, int warp,
             std::string note) {
  return {instruction.line,
          program.module->source_of(instruction.location),
          std::string(instruction.text),
          cta,
          warp,
          std::move(note),
          program.module->inlined_calls(instruction.location),
          program.module->quotable_file_of(instruction.location)};
}

}  // namespace tcsim::sim
