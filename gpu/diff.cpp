#include "gpu/diff.h"

#include "gpu/atomic_order.h"
#include "gpu/sampling.h"
#include "sim/launch/compare.h"
#include "sim/launch/loaded_launch.h"
#include "sim/ptx/lexer.h"
#include "sim/ptx/module.h"
#include "sim/session/session.h"

namespace tcsim::gpu {
namespace {

std::vector<Mismatch> compare_all(const std::vector<Buffer>& buffers,
                                  const std::vector<Array>& expected,
                                  const std::vector<Array>& actual) {
  std::vector<Mismatch> mismatches;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (buffers[i].scratch) continue;
    if (auto mismatch = sim::compare(buffers[i], expected[i], actual[i], buffers))
      mismatches.push_back(*std::move(mismatch));
  }
  return mismatches;
}

struct Repeats {
  std::vector<Array> first;
  std::vector<Array> last;
  std::vector<Mismatch> disagreement;
  std::string explanation;
};

Repeats run_repeatedly(Gpu& gpu, const Launch& launch, int runs) {
  Repeats repeats{gpu.run(launch), {}, {}, {}};
  for (int run = 2; run <= runs && repeats.disagreement.empty(); ++run) {
    repeats.last = gpu.run(launch);
    repeats.disagreement = compare_all(launch.buffers, repeats.first, repeats.last);
    if (repeats.disagreement.empty()) continue;
    repeats.explanation = fmt::format(
        "the kernel is not deterministic: the GPU's runs 1 and {} differ in '{}'. Look for a race, "
        "for float atomics, or for memory that is never written",
        run, repeats.disagreement[0].buffer);
  }
  return repeats;
}

bool may_fuse(const ir::Instruction& instruction) {
  using enum ir::Operation;
  return one_of(instruction.operation, {multiply, add, subtract}) && !instruction.rounding &&
         std::ranges::any_of(instruction.types, &ptx::Type::is_float);
}

/// Gives `.rn` to each float mul, add and sub with no rounding: the same sums, but never fused.
std::string forbid_fusion(std::string_view ptx, const sim::Program& program) {
  std::map<std::string_view, std::size_t> mnemonic_lengths;
  for (const ir::Function& function : program.functions) {
    for (const ir::Instruction& instruction : function.instructions) {
      if (may_fuse(instruction)) mnemonic_lengths[instruction.text] = instruction.mnemonic.size();
    }
  }
  std::string result;
  const char* copied = ptx.data();
  for (ptx::Lexer lexer(ptx, "PTX"); !lexer.at(ptx::Token::Kind::end);) {
    const ptx::Token token = lexer.take();
    if (token.kind != ptx::Token::Kind::word) continue;
    std::string opcode(token.text);
    while (lexer.at(ptx::Token::Kind::directive)) opcode += lexer.take().text;
    if (!mnemonic_lengths.contains(opcode)) continue;
    const char* after_mnemonic = token.text.data() + mnemonic_lengths[opcode];
    result.append(std::exchange(copied, after_mnemonic), after_mnemonic).append(".rn");
  }
  return result.append(copied, ptx.end());
}

bool reads_clock(const ir::Instruction& instruction) {
  return instruction.reads_hidden_state &&
         one_of(instruction.operation, {ir::Operation::move, ir::Operation::convert});
}

/// One run of a launch on the model, against which any of the card's runs can be judged.
class ModelRun {
 public:
  ModelRun(const Launch& launch, const RunOptions& options, u64 ctas)
      : launch_(launch),
        options_(options),
        after_(launch),
        loaded_(after_),
        sample_(sample_clusters(loaded_.dispatch(), options, ctas)),
        writes_(sampled(loaded_)) {
    Report& report = result_.report;
    report =
        loaded_.session()
            .launch(sampled(loaded_), options, {sample_.empty() ? nullptr : writes_.listeners()})
            .report;
    loaded_.read_variables();
    result_.clusters = sim::volume(loaded_.dispatch().geometry.clusters());
    result_.clusters_simulated = sample_.empty() ? result_.clusters : sample_.size();
    for (const Buffer& buffer : after_.buffers) {
      if (report.finished && !buffer.scratch) sim::count_compared(buffer, report);
    }
    if (report.finished && !sample_.empty()) report.bytes_compared = writes_.bytes();
  }

  Difference with_verdict(Difference::Verdict verdict, std::string explanation) const {
    Difference result = result_;
    result.verdict = verdict;
    result.explanation = std::move(explanation);
    return result;
  }

  Difference judge(std::vector<Array> card) const {
    if (!result_.report.finished) {
      return with_verdict(Difference::Verdict::model_stopped,
                          "the GPU ran the kernel to its end, but a finding stopped the model");
    }
    Results results{launch_.buffers, {}, {}, std::move(card)};
    for (std::size_t i = 0; i < after_.buffers.size(); ++i) {
      results.addresses.push_back(loaded_.address_of_buffer(i));
      results.model.push_back(after_.buffers[i].data);
      writes_.mask(results.addresses[i], results.model[i].bytes(), results.card[i].bytes());
    }
    Launch fresh;
    std::optional<sim::LoadedLaunch> again;
    const auto at_start = [&] {
      again.emplace(fresh = launch_);
      for (std::size_t i = 0; i < fresh.buffers.size(); ++i)
        results.addresses[i] = again->address_of_buffer(i);
      return sampled(*again);
    };
    Difference result = result_;
    compare_results(results, at_start, options_, result);
    return result;
  }

  const sim::Program& program() const { return loaded_.dispatch().program; }

 private:
  sim::Dispatch sampled(const sim::LoadedLaunch& loaded) const {
    sim::Dispatch dispatch = loaded.dispatch();
    dispatch.sample = sample_;
    return dispatch;
  }

  const Launch& launch_;
  RunOptions options_;
  Launch after_;
  sim::LoadedLaunch loaded_;
  std::vector<u64> sample_;
  Writes writes_;
  Difference result_;
};

/// Asks both sides again, with less and less left to the compiler.
void explain_mismatch(Gpu& gpu, Launch launch, const sim::Program& program,
                      const RunOptions& options, u64 ctas, Difference& result) {
  const auto agrees_with = [&](std::string text) {
    launch.ptx = std::move(text);
    const RunOptions plain{options.threads, false, options.seed, options.step_budget};
    return ModelRun(launch, plain, ctas).judge(gpu.run(launch)).agrees();
  };
  const std::string text(ptx::trim(launch.ptx));
  if (const std::string changed = forbid_fusion(text, program);
      program.module->fuses && changed != text) {
    if (agrees_with(changed)) {
      result.verdict = Difference::Verdict::fusion;
      result.explanation =
          "mul-add fusion is the cause: with it ruled out, the GPU gives the model's bytes. "
          "Compile with -fmad=false, or write fma";
      return;
    }
    result.explanation += ", and they still do with mul-add fusion ruled out";
  }
  const bool has_errors =
      std::ranges::count(result.report.findings, Severity::error, &Finding::severity) != 0;
  if (program.module->fuses && !has_errors && mention_of_races(result.report).empty() &&
      agrees_with(text + std::string(ptx::kUnfused))) {
    result.verdict = Difference::Verdict::compiler;
    result.explanation =
        fmt::format("ptxas {} is the suspect: the model and the GPU differ, but agree at -O0",
                    gpu.card().toolkit);
    return;
  }
  for (const Evidence& evidence : result.report.evidence) {
    if (evidence.level == EvidenceLevel::approximate)
      result.explanation += fmt::format("; the model of {} is approximate", evidence.instruction);
  }
  result.explanation += mention_of_races(result.report);
}

}  // namespace

std::string_view name(Difference::Verdict verdict) {
  constexpr std::array<std::string_view, 9> kNames{
      "same",          "reordered", "not-comparable", "gpu-failed", "not-deterministic",
      "model-stopped", "fusion",    "compiler",       "different"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::string mention_of_races(const Report& report) {
  const auto race = std::ranges::find(report.findings, FindingKind::race, &Finding::kind);
  return race == report.findings.end()
             ? ""
             : "; the model found a race, which may explain the difference";
}

Launch record(Gpu& gpu, Launch launch, int runs) {
  Repeats repeats = run_repeatedly(gpu, launch, runs);
  if (!repeats.disagreement.empty()) throw KernelFailed(repeats.explanation);
  for (std::size_t i = 0; i < launch.buffers.size(); ++i) {
    Buffer& buffer = launch.buffers[i];
    if (!buffer.scratch &&
        (buffer.expect || sim::compare(buffer, repeats.first[i], buffer.data, {})))
      buffer.expect = std::move(repeats.first[i]);
  }
  launch.arch = gpu.card().arch;
  for (const auto& [key, value] : gpu.card().origin()) launch.origin[key] = value;
  return launch;
}

void compare_results(const Results& results, const std::function<sim::Dispatch()>& at_start,
                     const RunOptions& options, Difference& difference) {
  using enum Difference::Verdict;
  Report& report = difference.report;
  report.mismatches = compare_all(results.buffers, results.card, results.model);
  if (report.mismatches.empty()) return;
  const sim::Dispatch dispatch = at_start();
  std::vector<Output> outputs;
  for (std::size_t i = 0; i < results.buffers.size(); ++i) {
    const std::span<const std::byte> model = results.model[i].bytes();
    const std::span<const std::byte> card = results.card[i].bytes();
    if (results.buffers[i].scratch || model.empty()) continue;
    outputs.push_back({results.addresses[i], model, {card.begin(), card.end()}});
    for (const auto& [at, bytes] : sim::address_bytes(results.buffers[i]))
      std::copy_n(&model[at], bytes, &outputs.back().card[at]);
  }
  const bool has_errors =
      std::ranges::count(report.findings, Severity::error, &Finding::severity) != 0;
  difference.verdict = has_errors ? different : judge_order(dispatch, options, std::move(outputs));
  difference.explanation = difference.verdict == reordered
                               ? "the results differ only as the order of atomics allows"
                           : difference.verdict == not_comparable
                               ? fmt::format("not comparable: '{}' depends on the order of atomics",
                                             report.mismatches[0].buffer)
                               : "the model and the GPU differ";
  if (difference.verdict != different) report.mismatches.clear();
}

Difference diff(Gpu& gpu, Launch launch, int runs, const RunOptions& options, u64 ctas) {
  using enum Difference::Verdict;
  launch.arch = gpu.card().arch;
  for (Buffer& buffer : launch.buffers) buffer.expect.reset();
  Repeats card;
  try {
    card = run_repeatedly(gpu, launch, runs);
  } catch (const KernelFailed& failure) {
    return ModelRun(launch, options, ctas).with_verdict(gpu_failed, failure.what());
  }
  const ModelRun model(launch, options, ctas);
  Difference result = model.judge(std::move(card.first));
  if (card.disagreement.empty()) {
    if (result.verdict == different)
      explain_mismatch(gpu, launch, model.program(), options, ctas, result);
    return result;
  }
  // The card may disagree with itself only as the order of atomics allows.
  Difference other = model.judge(std::move(card.last));
  const Difference::Verdict worse = std::max(result.verdict, other.verdict);
  if (one_of(worse, {reordered, not_comparable})) return worse == other.verdict ? other : result;
  if (model.program().has(reads_clock) && result.report.finished)
    return model.with_verdict(
        not_comparable, "not comparable: the kernel reads a clock, and the GPU's runs differ");
  result =
      model.with_verdict(not_deterministic, card.explanation + mention_of_races(result.report));
  result.report.mismatches = std::move(card.disagreement);
  return result;
}

}  // namespace tcsim::gpu
