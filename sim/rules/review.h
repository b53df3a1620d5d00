// The one place where a policy and a baseline are applied to findings, for every front end.
//
// Findings cross from process to process, so a Review works on them as JSON: a finding of a report,
// with its `kernel`, its `text` and a `context` that reports leave out. The process that launches a
// kernel has a Review to decide what to print or raise. The process that gives the verdict applies
// its own Review again, since only that one sees every finding that counts against the baseline.
#pragma once

#include "sim/rules/baseline.h"
#include "sim/rules/policy.h"

namespace tcsim::sim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PolicyOptions, entries, folder, settings, warnings, baseline,
                                   update_baseline, expect)

/// The `context` of a finding: its `identity` and `pattern` as finding_set.h defines them, and the
/// `frames` of each site with their whole paths.
nlohmann::ordered_json context_of(const Finding& finding, std::string_view kernel);

/// A report or an entry, without what only a Review needs.
nlohmann::ordered_json published(nlohmann::ordered_json report);

Fingerprint fingerprint_of(const nlohmann::ordered_json& finding);

/// Whether a list of findings has an error.
bool has_error(const nlohmann::ordered_json& findings);

/// What a run's last line adds: "; 1 layout warning; 3 findings allowed". `report` has been through
/// a Review.
std::string reservations(const nlohmann::ordered_json& report);

class Review {
 public:
  using Json = nlohmann::ordered_json;

  Review() = default;
  /// Reads the settings and the baseline. Throws InputError.
  explicit Review(const PolicyOptions& options);

  /// Judges the report of a launch, or any other ledger entry. Each finding ends in one of three
  /// lists: `findings`, with its final severity; `allowed`, with `allowed_by`; or `hidden`, under
  /// `--warnings off`. The items of `unchecked` that are not allowed are copied to `limits`.
  /// In a finding's context, `repeat` marks one that this Review has seen before, `quiet` a warning
  /// that is only counted, and `overruled` one that an earlier Review's baseline took.
  void apply(Json& entry);
  bool allows(const Rule& note, std::string_view kernel = "") const;

  /// Updates the baseline if that was asked for, and returns the lines for the end of the run.
  /// Unless the run `is_whole`, it may have missed known findings, so no entry is stale.
  std::vector<std::string> conclude(bool is_whole);

  const Policy& policy() const { return policy_; }
  /// The `findings`, `allowed` and `hidden` so far, each once. `conclude` adds `stale`.
  const Json& totals() const { return totals_; }
  /// An object to add to a report: `stale`, if `conclude` has looked for stale entries.
  Json stale() const {
    return totals_.contains("stale") ? Json{{"stale", totals_["stale"]}} : Json::object();
  }
  /// The qualified names of the kernels that ran.
  const std::set<std::string>& kernels() const { return kernels_; }

 private:
  /// Returns the name of the list that the finding belongs in.
  const char* judge(Json& finding);
  bool is_known(Json& finding);
  void list_stale(std::vector<std::string>& lines);

  Policy policy_;
  Baseline baseline_;
  Json totals_{{"findings", Json::array()}, {"allowed", Json::array()}, {"hidden", Json::array()}};
  std::set<std::string> seen_;
  std::set<std::string> kernels_;
};

}  // namespace tcsim::sim
