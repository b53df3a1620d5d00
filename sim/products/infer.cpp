#include "sim/products/infer.h"

#include "sim/products/record.h"
#include "sim/products/summary.h"

namespace tcsim::sim {
namespace {

/// A launch's first cluster, traced and diagnosed.
class Analysis {
 public:
  Analysis(const Dispatch& dispatch, const FirstClusterRun& run)
      : observed_(dispatch),
        trace_(products::record_first_cluster(dispatch.program, run)),
        tables_(trace_, dispatch.memory),
        contractions_(find_contractions(tables_, products::kExaminedSteps)),
        wording_(observed_, tables_, contractions_) {
    for (const products::Contraction& each : contractions_) {
      // The results of a faulty product are numbered wrongly too.
      const bool is_downstream = each.sources[products::Role::a].is_result() ||
                                 each.sources[products::Role::b].is_result();
      const bool has_fault =
          std::ranges::any_of(diagnoses_, [](const auto& earlier) { return !earlier.empty(); });
      diagnoses_.push_back(is_downstream && has_fault ? std::vector<products::Diagnosis>()
                                                      : diagnose(tables_, each));
    }
  }

  std::vector<Finding> findings() const {
    std::vector<Finding> all;
    for (const std::vector<products::Diagnosis>& some : diagnoses_) {
      for (const products::Diagnosis& diagnosis : some)
        all.push_back(wording_.finding(diagnosis, some.size() > 1));
    }
    return all;
  }

  Inference inference() {
    Inference all{{}, findings(), {}};
    for (const products::Contraction& whole : find_contractions(tables_, ~std::size_t{0})) {
      const auto same = std::ranges::find_if(contractions_, [&](const products::Contraction& each) {
        return each.chains[0].steps[0] == whole.chains[0].steps[0];
      });
      all.products.push_back(summarise(wording_, whole,
                                       same == contractions_.end()
                                           ? std::span<const products::Diagnosis>()
                                           : diagnoses_[same - contractions_.begin()]));
    }
    if (const u64 clusters = volume(observed_.geometry.clusters()); clusters > 1) {
      all.notes.push_back(
          fmt::format("This is the first of {} {}. The others, which have other tiles, batches or "
                      "parts of K, were not examined.",
                      clusters, volume(observed_.geometry.cluster) > 1 ? "clusters" : "CTAs"));
    }
    if (!trace_.cut.empty())
      all.notes.push_back(fmt::format("It was not followed to its end, because {}.", trace_.cut));
    if (all.products.empty()) {
      all.notes.emplace_back(
          trace_.accumulators.empty()
              ? "Cannot tell: it runs no tensor-core instruction."
              : "Cannot tell: no MMA's result is stored, reduced or multiplied.");
    }
    return all;
  }

 private:
  Dispatch observed_;
  products::Trace trace_;
  products::AddressTables tables_;
  std::vector<products::Contraction> contractions_;
  products::Wording wording_;
  std::vector<std::vector<products::Diagnosis>> diagnoses_;
};

}  // namespace

Inference infer_products(const Dispatch& dispatch, const FirstClusterRun& run) {
  return Analysis(dispatch, run).inference();
}

std::vector<Finding> find_wrong_layouts(const Dispatch& dispatch, const FirstClusterRun& run) {
  return Analysis(dispatch, run).findings();
}

}  // namespace tcsim::sim
