#include "sim/products/infer.h"

#include "sim/products/declared.h"
#include "sim/products/record.h"
#include "sim/products/summary.h"

namespace tcsim::sim {
namespace {

using products::Contraction;
using products::Role;

/// The MMAs of each sum that a run examines. The others repeat the same code.
constexpr std::size_t kExaminedSteps = 40;
/// How many clusters are tried between the first and the last, if neither of those has a product.
constexpr u64 kMostProbes = 7;

/// Whether a factor is only zeros, as beyond a ragged edge or in a state's first step, while the
/// other factor elsewhere has a real partner.
bool is_padding(const Contraction& product, std::span<const Contraction> all, bool is_first) {
  const auto has_factors = [](const Contraction& each) {
    return each.sources[Role::a] && each.sources[Role::b];
  };
  const auto is_real_twin = [&](const Contraction& other) {
    return has_factors(other) && (other.sources[Role::a] == product.sources[Role::a] ||
                                  other.sources[Role::b] == product.sources[Role::b]);
  };
  return !has_factors(product) && product.breaks.empty() &&
         (!is_first || std::ranges::any_of(all, is_real_twin));
}

/// Examines some clusters of a launch, and keeps the worst verdict on each product.
class Analysis {
 public:
  Analysis(const Dispatch& dispatch, const ClusterRun& run, const Expectations& expected,
           bool describes)
      : dispatch_(dispatch), run_(run), expected_(expected), describes_(describes) {}

  Inference run() && {
    products::require_named_arrays(expected_);
    const std::span<const u64> sample = dispatch_.sample;
    const u64 count = sample.empty() ? volume(dispatch_.geometry.clusters()) : sample.size();
    const auto cluster_at = [&](u64 index) { return sample.empty() ? index : sample[index]; };
    const auto visit = [&](u64 cluster) {
      if (visited_.insert(cluster).second) examine(record(cluster));
    };
    const u64 last = cluster_at(count - 1);
    visited_.insert(cluster_at(0));
    {
      const products::Trace first = record(cluster_at(0));
      examine(first);
      if (count > 1 && !needs_last_ && repeats_trace(first, run_, last)) visited_.insert(last);
    }
    visit(last);
    for (u64 probe = 0; probe < kMostProbes && out_.products.empty(); ++probe)
      visit(cluster_at(probe == 0 ? std::min<u64>(1, count - 1) : count * probe / kMostProbes));
    add_notes();
    return std::move(out_);
  }

 private:
  products::Trace record(u64 cluster, const products::Reuse& reuse = {}) const {
    return products::record_cluster(dispatch_.program, run_, cluster, reuse);
  }

  void examine(const products::Trace& trace, bool knows_reuse = false) {
    const bool takes_all = describes_ || !expected_.products.empty();
    products::AddressTables tables(trace, dispatch_.memory, expected_,
                                   takes_all ? ~std::size_t{0} : kExaminedSteps);
    const std::vector<Contraction> contractions = find_contractions(tables);
    const auto may_follow_scale = [](const Contraction& each) {
      return !each.breaks.empty() && (each.has_flag(Role::a, products::kMerged) ||
                                      each.has_flag(Role::b, products::kMerged));
    };
    if (!knows_reuse && !trace.reuse.empty() && std::ranges::any_of(contractions, may_follow_scale))
      return examine(record(trace.cluster, trace.reuse), true);

    runs_mma_ |= !trace.accumulators.empty();
    if (!trace.cut.empty()) {
      out_.notes.push_back(fmt::format("{} was not followed to its end, because {}.",
                                       title(trace.cluster), trace.cut));
    }
    const products::Wording wording(dispatch_, tables, contractions);
    const bool is_first = out_.products.empty();
    const u64 clusters = volume(dispatch_.geometry.clusters());
    bool has_fault = false;
    for (const Contraction& each : contractions) {
      if (is_padding(each, contractions, is_first)) continue;
      // The results of a faulty product are numbered wrongly too.
      const bool inherits_fault =
          has_fault && (each.sources[Role::a].is_result() || each.sources[Role::b].is_result());
      const std::optional<products::Loss> loss =
          find_loss(tables, each, contractions, clusters == 1);
      const auto diagnoses =
          inherits_fault || loss ? std::vector<products::Diagnosis>() : diagnose(tables, each);
      std::vector<Finding> findings;
      findings.reserve(diagnoses.size());
      for (const products::Diagnosis& diagnosis : diagnoses)
        findings.push_back(wording.finding(each, diagnosis, diagnoses.size() > 1));
      if (loss && loss->is_at_end_of_k && trace.cluster + 1 != clusters) {
        needs_last_ = true;
      } else if (loss) {
        findings.push_back(wording.finding(each, *loss));
      }
      has_fault |= !findings.empty();
      const ProductVerdict verdict = verdict_on(wording, each, findings);
      compared_.insert(verdict.declared);
      ProductSummary* place = place_for(each, verdict, is_first);
      if (place == nullptr) continue;
      *place = describes_ ? summarise(wording, each, diagnoses) : ProductSummary();
      place->verdict = verdict;
      if (!is_first) place->notes.push_back(fmt::format("This is in {}.", title(trace.cluster)));
      std::ranges::move(findings, std::back_inserter(out_.findings));
    }
  }

  /// Where a product goes in the result. One of a later cluster counts only for a worse verdict.
  ProductSummary* place_for(const Contraction& product, const ProductVerdict& verdict,
                            bool is_first) {
    std::size_t index = std::ranges::find(sources_, product.sources) - sources_.begin();
    if (is_first) index = sources_.size();
    const auto known = index < sources_.size() ? out_.products[index].verdict.level
                                               : ProductVerdict::Level::proved;
    if (!is_first && verdict.level <= known) return nullptr;
    if (index < sources_.size()) return &out_.products[index];
    sources_.push_back(product.sources);
    return &out_.products.emplace_back();
  }

  std::string title(u64 cluster) const {
    const Geometry& geometry = dispatch_.geometry;
    return fmt::format("{} {}", volume(geometry.cluster) > 1 ? "cluster" : "CTA",
                       to_string(unflatten(cluster, geometry.clusters())));
  }

  void add_notes() {
    const u64 clusters = volume(dispatch_.geometry.clusters());
    if (visited_.size() < clusters) {
      out_.notes.push_back(fmt::format(
          "{} of {} {} were examined, the first and the last among them.", visited_.size(),
          clusters, volume(dispatch_.geometry.cluster) > 1 ? "clusters" : "CTAs"));
    }
    if (out_.products.empty()) {
      out_.notes.emplace_back(
          runs_mma_ ? "Cannot tell: no MMA's result is stored, reduced or multiplied."
          : dispatch_.program.has(std::mem_fn(&ir::Instruction::is_product))
              ? "Cannot tell: what was examined does not reach the kernel's MMAs."
              : "Cannot tell: it runs no tensor-core instruction.");
    }
    for (const DeclaredProduct& product : expected_.products) {
      // Another kernel of a program may compute the product. The program's verdict asks whether any
      // did.
      if (!compared_.contains(product.text) && expected_.named.is_complete)
        out_.unchecked.push_back(make_note("unproved", fmt::format("'{}'", product.text)));
    }
  }

  const Dispatch& dispatch_;
  const ClusterRun& run_;
  const Expectations& expected_;
  bool describes_;
  bool runs_mma_ = false;
  /// Whether the last cluster must be traced even if its accesses are like the first one's.
  bool needs_last_ = !expected_.products.empty();
  std::set<u64> visited_;
  std::vector<products::ByRole<products::Source>> sources_;  ///< Of each product in `out_`.
  std::set<std::string> compared_;
  Inference out_;
};

}  // namespace

Inference infer_products(const Dispatch& dispatch, const ClusterRun& run,
                         const Expectations& expected) {
  return Analysis(dispatch, run, expected, true).run();
}

Report judge_products(const Dispatch& dispatch, const ClusterRun& run,
                      const Expectations& expected) {
  Inference all = Analysis(dispatch, run, expected, false).run();
  Report report;
  report.findings = std::move(all.findings);
  report.unchecked = std::move(all.unchecked);
  for (const ProductSummary& product : all.products) report.products.push_back(product.verdict);
  return report;
}

}  // namespace tcsim::sim
