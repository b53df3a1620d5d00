#include "sim/session/session.h"

#include <cstring>

#include "ref/arithmetic/arithmetic.h"
#include "sim/rules/finding_set.h"
#include "sim/rules/rule.h"
#include "sim/session/checked_run.h"

namespace tcsim::sim {
namespace {

/// A hash of the launch's geometry and parameters, but not of which buffers they point to.
u64 hash_of_sizes(const Dispatch& dispatch) {
  u64 hash = 0;
  const auto mix = [&](u64 value) { hash = std::rotl((hash ^ value) * 0x9e37'79b9'7f4a'7c15, 29); };
  const Geometry& geometry = dispatch.geometry;
  for (const Dim3& dims : {geometry.grid, geometry.block, geometry.cluster})
    std::ranges::for_each(dims, mix);
  for (std::size_t at = 0; at < dispatch.parameters.size(); at += sizeof(u64)) {
    u64 word = 0;
    std::memcpy(&word, &dispatch.parameters[at],
                std::min(sizeof word, dispatch.parameters.size() - at));
    const Allocation* allocation = dispatch.memory.near(word);
    mix(allocation != nullptr && allocation->holds(word, 0) ? 0 : word);
  }
  return hash;
}

/// Product inference traces the first cluster by itself, with no regard to other streams.
FirstClusterRun first_cluster_of(Dispatch dispatch, const RunOptions& options) {
  dispatch.order = nullptr;
  return [dispatch, &options](const ListenerFactory& listeners) {
    return Replay(dispatch,
                  {.step_budget = options.step_budget, .on_progress = options.on_progress})
        .run({.first_cluster_alone = true}, listeners);
  };
}

Report report_of(const Program& program, Outcome outcome) {
  Report report{program.arch,    std::move(outcome.findings), {}, {}, 0, outcome.steps,
                outcome.finished};
  report.unchecked = std::move(outcome.unchecked);
  for (const EvidenceUse& use : program.evidence) {
    if (use.used) report.evidence.push_back(use.evidence);
  }
  for (const ref::Variant& variant : outcome.variants)
    report.evidence.push_back(ref::evidence_of(variant, program.arch));
  return report;
}

}  // namespace

Module& Session::load(std::string ptx, const ModuleOptions& options) {
  auto module = std::make_unique<Module>(std::move(ptx), options, memory);
  const ptx::Module* key = &module->parsed;
  return *(modules_[key] = std::move(module));
}

LaunchResult Session::launch(const Dispatch& dispatch, const RunOptions& options,
                             const LaunchObserver& observer) {
  const std::vector<Finding> layouts = check_layouts(dispatch, options);
  Replay replay(dispatch, options);
  // Undoing a launch that takes turns with other work would undo that work's writes too.
  if (!options.check || !replay.can_repeat()) replay.keep();
  auto [outcome, checks] = options.check ? run_checked(replay, observer.listeners,
                                                       module_of(dispatch.program).harmful_races)
                                         : CheckedRun{replay.run({}, observer.listeners), nullptr};
  if (observer.on_end) observer.on_end(outcome.finished);
  replay.keep();
  if (checks) {
    std::ranges::move(checks->unchecked(), std::back_inserter(outcome.unchecked));
    Footprint footprint = checks->commit();
    if (dispatch.order != nullptr) dispatch.order->footprint = std::move(footprint);
  }
  // The fault that stopped a launch stays its last finding.
  outcome.findings.insert(
      outcome.findings.end() - (fault_among(outcome.findings) != nullptr ? 1 : 0), layouts.begin(),
      layouts.end());
  std::string printed = std::move(outcome.printed);
  return {report_of(dispatch.program, std::move(outcome)), std::move(printed)};
}

Dispatch Session::observed(const Dispatch& dispatch) {
  const Program& program = dispatch.program;
  return {module_of(program).program(*program.kernel().source, program.arch, true),
          dispatch.geometry, dispatch.parameters, dispatch.memory, dispatch.order};
}

Inference Session::infer_products(const Dispatch& dispatch, const RunOptions& options) {
  const Dispatch traced = observed(dispatch);
  return sim::infer_products(traced, first_cluster_of(traced, options));
}

bool Session::is_new(const Finding& finding, std::string_view kernel) {
  return finding_identities_.insert(identity_of(finding, kernel)).second;
}

bool Session::is_worth_printing(const Finding& finding) {
  return finding.severity == Severity::error || finding.kind == FindingKind::layout ||
         warning_patterns_.insert(pattern_of(finding)).second;
}

std::vector<Finding> Session::check_layouts(const Dispatch& dispatch, const RunOptions& options) {
  if (!options.check || !dispatch.program.has(std::mem_fn(&ir::Instruction::is_product))) return {};
  auto& known = module_of(dispatch.program).layout_findings;
  const std::pair key(&dispatch.program, hash_of_sizes(dispatch));
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const Dispatch traced = observed(dispatch);
  return known[key] = find_wrong_layouts(traced, first_cluster_of(traced, options));
}

}  // namespace tcsim::sim
