#include "sim/check/miscompiles.h"

#include "ref/catalogue/variant.h"
#include "sim/machine/fault.h"
#include "sim/rules/finding_set.h"
#include "sim/rules/rule_id.h"

namespace tcsim::sim {
namespace {

bool shares_fp8_sum(const ir::Instruction& instruction) {
  const auto* const* variant = std::get_if<const ref::Variant*>(&instruction.form);
  if (instruction.operation != Operation::mma || variant == nullptr ||
      (*variant)->d != Format::f16 || !one_of((*variant)->a, {Format::e4m3, Format::e5m2}))
    return false;
  const ir::Operand& first_of_d = instruction.operand(0).front();
  return first_of_d.is_register() && instruction.operand(3).back().slot == first_of_d.slot;
}

/// Whether ptxas goes wrong depends on how it splits the address, so every such copy is suspect.
bool is_hinted_copy(const ir::Instruction& instruction) {
  return instruction.text.starts_with("cp.async.c") &&
         instruction.text.find("L2::cache_hint") != std::string_view::npos;
}

}  // namespace

std::vector<Finding> find_miscompiles(const Program& program) {
  const int sm = ref::chip(program.arch).target.sm;
  if (sm < 90) return {};
  FindingSet findings;
  for (const ir::Function& function : program.functions) {
    for (const ir::Instruction& instruction : function.instructions) {
      const auto add = [&](RuleId rule) {
        findings.add(make_finding(rule, "", {site_of(program, instruction, {}, 0)}));
      };
      // From sm_120 on, the chips have an fp8 mma.sync of their own.
      if (sm < 120 && shares_fp8_sum(instruction)) add("compiler/fp8-shared-sum");
      if (is_hinted_copy(instruction)) add("compiler/cp-async-cache-hint");
    }
  }
  return findings.take();
}

}  // namespace tcsim::sim
