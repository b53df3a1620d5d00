#include "sim/products/infer.h"

#include <cstring>
#include <mutex>

#include "sim/isa/build_program.h"
#include "sim/products/record.h"
#include "sim/products/summary.h"

namespace tcsim::sim {
namespace {

/// A launch's first cluster, traced and diagnosed.
class Study {
 public:
  Study(const Dispatch& dispatch, const ir::StaticAddresses& statics, const RunOptions& options)
      : program_(build_program(statics, *dispatch.program.kernel().source, dispatch.program.arch,
                               {.observed = true})),
        observed_{*program_, dispatch.geometry, dispatch.parameters, dispatch.memory},
        trace_(products::record_first_cluster(observed_, options)),
        sheets_(trace_, dispatch.memory),
        contractions_(find_contractions(sheets_, products::kExaminedSteps)),
        wording_(observed_, sheets_, contractions_) {
    for (const products::Contraction& each : contractions_) {
      // The results of a faulty product are numbered wrongly too.
      const bool is_downstream = each.sources[products::Role::a].is_result() ||
                                 each.sources[products::Role::b].is_result();
      const bool has_fault =
          std::ranges::any_of(diagnoses_, [](const auto& earlier) { return !earlier.empty(); });
      diagnoses_.push_back(is_downstream && has_fault ? std::vector<products::Diagnosis>()
                                                      : diagnose(sheets_, each));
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
    for (const products::Contraction& whole : find_contractions(sheets_, ~std::size_t{0})) {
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
  std::unique_ptr<const Program> program_;
  Dispatch observed_;
  products::Trace trace_;
  products::Sheets sheets_;
  std::vector<products::Contraction> contractions_;
  products::Wording wording_;
  std::vector<std::vector<products::Diagnosis>> diagnoses_;
};

void mix(u64& hash, u64 value) { hash = std::rotl((hash ^ value) * 0x9e37'79b9'7f4a'7c15, 29); }

u64 hash_of_code(const Program& program) {
  u64 hash = static_cast<u64>(program.arch);
  for (const ir::Function& function : program.functions) {
    mix(hash, std::hash<std::string_view>()(function.source->name));
    for (const ir::Instruction& instruction : function.instructions) {
      mix(hash, std::hash<std::string_view>()(instruction.text) + instruction.line);
      for (const ir::Operand& operand : instruction.operands) {
        mix(hash, std::hash<std::string_view>()(operand.name));
        mix(hash, operand.value);
      }
    }
  }
  return hash;
}

/// Of the parameters and the block, but not of which buffers they point to.
u64 hash_of_sizes(const Dispatch& dispatch) {
  u64 hash = volume(dispatch.geometry.block) << 8 | volume(dispatch.geometry.cluster);
  for (std::size_t at = 0; at < dispatch.parameters.size(); at += sizeof(u64)) {
    u64 word = 0;
    std::memcpy(&word, &dispatch.parameters[at],
                std::min(sizeof word, dispatch.parameters.size() - at));
    const Allocation* allocation = dispatch.memory.near(word);
    mix(hash, allocation != nullptr && allocation->holds(word, 0) ? 0 : word);
  }
  return hash;
}

}  // namespace

Inference infer_products(const Dispatch& dispatch, const ir::StaticAddresses& statics,
                         const RunOptions& options) {
  return Study(dispatch, statics, options).inference();
}

std::vector<Finding> check_layouts(const Dispatch& dispatch, const ir::StaticAddresses& statics,
                                   const RunOptions& options) {
  constexpr std::size_t kMostSizes = 8;
  static std::mutex mutex;
  static std::map<u64, std::map<u64, std::vector<Finding>>> known;  // By code, and by sizes.
  if (!options.check || !dispatch.program.has(std::mem_fn(&ir::Instruction::is_product))) return {};
  const u64 code = hash_of_code(dispatch.program);
  const u64 sizes = hash_of_sizes(dispatch);
  std::unique_lock lock(mutex);
  if (known[code].contains(sizes)) return known[code][sizes];
  if (known[code].size() >= kMostSizes) return {};
  lock.unlock();
  std::vector<Finding> findings = Study(dispatch, statics, options).findings();
  lock.lock();
  return known[code][sizes] = std::move(findings);
}

void add_layout_findings(std::vector<Finding>& findings, bool finished,
                         const std::vector<Finding>& layouts) {
  findings.insert(findings.end() - (finished ? 0 : 1), layouts.begin(), layouts.end());
}

}  // namespace tcsim::sim
