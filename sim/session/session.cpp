#include "sim/session/session.h"

#include <cstring>

#include "ref/arithmetic/arithmetic.h"
#include "sim/check/miscompiles.h"
#include "sim/check/wrapped_offsets.h"
#include "sim/rules/finding_set.h"
#include "sim/rules/kernel_name.h"
#include "sim/rules/rule.h"
#include "sim/rules/rule_id.h"
#include "sim/session/write_recorder.h"

namespace tcsim::sim {
namespace {

bool has_products(const Program& program) {
  return program.has(std::mem_fn(&ir::Instruction::is_product));
}

/// A hash of the launch's geometry and parameters, but not of which buffers they point to.
u64 hash_of_sizes(const Dispatch& dispatch) {
  u64 hash = 0;
  const auto mix = [&](u64 value) { hash = mix_hash(hash, value); };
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

/// Product inference traces one cluster at a time, with no regard to other streams.
ClusterRun lone_clusters_of(Dispatch dispatch, const RunOptions& options) {
  dispatch.order = nullptr;
  return [dispatch, &options](u64 cluster, const ListenerFactory& listeners) {
    return Replay(dispatch,
                  {.step_budget = options.step_budget, .on_progress = options.on_progress})
        .run({.lone_cluster = cluster}, listeners);
  };
}

/// The errors of a launch are in the order in which they happened, so a fault that stops the launch
/// after another error most often follows from it.
void mark_consequence(std::vector<Finding>& findings) {
  if (fault_among(findings) == nullptr || findings.size() == 1 ||
      findings[0].severity != Severity::error)
    return;
  mark_as_consequence(findings.back(), findings[0]);
}

/// Marks what a checked launch wrote as written, but for the results of undefined values. Decides
/// the held findings of the allocations that it accessed, and may hold one of its own.
Footprint commit(CheckedRun& run, const Program& program, UndefinedResults& undefined,
                 LaunchResult& result) {
  std::vector<Finding>& findings = run.outcome.findings;
  const bool depends_on_unwritten =
      run.checks->has_read_poison &&
      (!run.outcome.unchecked.empty() ||
       std::ranges::count(findings, FindingKind::uninitialized, &Finding::kind) != 0);
  const std::string kernel(program.kernel().source->name);
  for (const Allocation* allocation : run.checks->allocations_read()) {
    std::ranges::move(undefined.causes_in(*allocation, 0, allocation->bytes.size()),
                      std::back_inserter(depends_on_unwritten ? result.confirmed : result.settled));
  }
  for (Finding& finding : findings) {
    if (finding.kind == FindingKind::uninitialized && !result.confirmed.empty())
      mark_as_consequence(finding, result.confirmed[0].finding);
  }
  Footprint footprint = run.checks->commit();
  if (run.undefined_results && result.confirmed.empty() &&
      undefined.can_follow(*run.undefined_results)) {
    result.held = {kernel, std::move(findings[0])};
    findings.erase(findings.begin());
    undefined.add(*result.held, *run.undefined_results);
  }
  return footprint;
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
  LaunchCache::Entry* const cached =
      observer.listeners || observer.on_end ? nullptr : cache_.find(dispatch, options);
  if (cached != nullptr) {
    if (const Report* report = cache_.reuse(*cached, dispatch, undefined_results))
      return {*report, ""};
  }
  const Report layouts = check_products(dispatch, options);
  const std::vector<Finding> wraps = check_offsets(dispatch, options);
  Replay replay(dispatch, options);
  // Undoing a launch that takes turns with other work would undo that work's writes too.
  if (!options.check || !replay.can_repeat()) replay.keep();
  CheckedRun run = options.check ? run_checked(replay, observer.listeners,
                                               module_of(dispatch.program).harmful_races)
                                 : CheckedRun{replay.run({}, observer.listeners), nullptr};
  Outcome& outcome = run.outcome;
  if (observer.on_end) observer.on_end(outcome.finished);
  replay.keep();
  LaunchResult result;
  if (run.checks) {
    Footprint footprint = commit(run, dispatch.program, undefined_results, result);
    if (dispatch.order != nullptr) dispatch.order->footprint = std::move(footprint);
  }
  outcome.findings.insert(outcome.findings.begin(), wraps.begin(), wraps.end());
  mark_consequence(outcome.findings);
  // The fault that stopped a launch stays its last finding.
  outcome.findings.insert(
      outcome.findings.end() - (fault_among(outcome.findings) != nullptr ? 1 : 0),
      layouts.findings.begin(), layouts.findings.end());
  std::ranges::copy(layouts.unchecked, std::back_inserter(outcome.unchecked));
  result.printed = std::move(outcome.printed);
  result.report = report_of(dispatch.program, std::move(outcome));
  result.report.products = layouts.products;
  if (cached != nullptr && result.printed.empty()) cache_.add(*cached, replay, run, result.report);
  return result;
}

LaunchResult Session::launch_unchecked(const Dispatch& dispatch, const RunOptions& options,
                                       const LaunchObserver& observer) {
  if (!options.check || can_use_flags(dispatch.program)) return launch(dispatch, options, observer);
  RunOptions unchecked = options;
  unchecked.check = false;
  WriteRecorder recorder(memory);
  LaunchResult result =
      launch(dispatch, unchecked,
             {combine_listeners({recorder.listeners(), observer.listeners}), observer.on_end});
  // The kernel may have masked the undefined results that it read.
  for (const Allocation* allocation : recorder.allocations_read) {
    std::ranges::move(undefined_results.causes_in(*allocation, 0, allocation->bytes.size()),
                      std::back_inserter(result.settled));
  }
  for (const auto& [address, touched] : recorder.footprint.allocations) {
    const std::shared_ptr<ByteSet>& initialized = memory.near(address)->initialized;
    for (const AccessClass use : {AccessClass::write, AccessClass::coherent_write}) {
      if (initialized) initialized->add(touched[use]);
    }
  }
  if (dispatch.order != nullptr) dispatch.order->footprint = std::move(recorder.footprint);
  result.report.unchecked.push_back(
      make_note("skipped-checks", "all but the faults that stop a GPU"));
  return result;
}

Dispatch Session::observed(const Dispatch& dispatch) {
  const Program& program = dispatch.program;
  return {module_of(program).program(*program.kernel().source, program.arch, true),
          dispatch.geometry,
          dispatch.parameters,
          dispatch.memory,
          dispatch.order,
          dispatch.sample};
}

Inference Session::infer_products(const Dispatch& dispatch, const RunOptions& options) {
  const Dispatch traced = observed(dispatch);
  return sim::infer_products(traced, lone_clusters_of(traced, options),
                             expectations_of(dispatch, options));
}

std::vector<std::string> Session::new_remarks(const Program& program, std::string_view name) {
  const Program::Exercised& exercised = program.exercised;
  std::vector<std::string> remarks;
  if (exercised.a_tile && !exercised.a_second_tile &&
      !std::exchange(has_remarked_on_tiles_, true)) {
    remarks.push_back(
        fmt::format("in a launch of {}, no CTA took a second tile, so the hand-over between tiles "
                    "did not run; if the grid follows the number of SMs, try --sms 2",
                    name));
  }
  if (program.kernel().loads_stages_in_loop && exercised.a_stage && !exercised.a_stage_again &&
      !std::exchange(has_remarked_on_stages_, true)) {
    remarks.push_back(
        fmt::format("in a launch of {}, no pipeline stage was filled twice, so the release of "
                    "stages did not run; try a larger K, or --sms 2 for a persistent kernel",
                    name));
  }
  return remarks;
}

std::vector<Finding> Session::check_offsets(Dispatch dispatch, const RunOptions& options) {
  constexpr u64 kMostClusters = 256;
  constexpr u64 kMostSteps = 1 << 24;
  if (!options.check || !has_huge_buffer(dispatch)) return {};
  dispatch.order = nullptr;
  const u64 clusters = volume(dispatch.geometry.clusters());
  FindingSet findings;
  // The last cluster most often has the highest offsets.
  Replay(observed(dispatch), {.threads = 1, .step_budget = kMostSteps})
      .run({.lone_cluster = clusters > kMostClusters ? std::optional(clusters - 1) : std::nullopt},
           [&](Cluster&) { return make_wrap_checker(findings); });
  return findings.take();
}

Expectations Session::expectations_of(const Dispatch& dispatch, const RunOptions& options) const {
  if (options.expect.empty()) return {};
  Expectations all{{}, name_arrays(dispatch)};
  for (const std::string& text : options.expect) {
    DeclaredProduct product(text);
    // With no kernel named, a program's declaration is not meant for its kernels that have no MMA.
    if (product.kernel.empty()
            ? all.named.is_complete || has_products(dispatch.program)
            : matches_kernel(product.kernel, dispatch.program.kernel().source->name))
      all.products.push_back(std::move(product));
  }
  return all;
}

Report Session::check_products(const Dispatch& dispatch, const RunOptions& options) {
  if (!options.check) return {};
  const Expectations expectations = expectations_of(dispatch, options);
  if (expectations.products.empty() && !has_products(dispatch.program)) return {};
  u64 hash = hash_of_sizes(dispatch);
  for (const DeclaredProduct& product : expectations.products)
    hash = mix_hash(hash, std::hash<std::string>()(product.text));
  auto& known = module_of(dispatch.program).layout_reports;
  const std::pair key(&dispatch.program, hash);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const Dispatch traced = observed(dispatch);
  Report report = judge_products(traced, lone_clusters_of(traced, options), expectations);
  std::ranges::move(find_miscompiles(dispatch.program), std::back_inserter(report.findings));
  return known[key] = std::move(report);
}

}  // namespace tcsim::sim
