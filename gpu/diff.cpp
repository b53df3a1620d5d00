#include "gpu/diff.h"

#include "sim/launch/compare.h"
#include "sim/ptx/lexer.h"
#include "sim/ptx/module.h"
#include "sim/session/session.h"

namespace tcsim::gpu {
namespace {

std::vector<Mismatch> compare_all(const Launch& launch, const std::vector<Array>& expected,
                                  const std::vector<Array>& actual) {
  std::vector<Mismatch> mismatches;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (launch.buffers[i].scratch) continue;
    if (auto mismatch = sim::compare(launch.buffers[i], expected[i], actual[i], launch.buffers))
      mismatches.push_back(*std::move(mismatch));
  }
  return mismatches;
}

struct Repeats {
  std::vector<Array> first;
  std::vector<Mismatch> disagreement;
  std::string explanation;
};

Repeats run_repeatedly(Gpu& gpu, const Launch& launch, int runs) {
  Repeats repeats{gpu.run(launch), {}, {}};
  for (int run = 2; run <= runs && repeats.disagreement.empty(); ++run) {
    repeats.disagreement = compare_all(launch, repeats.first, gpu.run(launch));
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

bool sums_floats_atomically(const sim::Program& program) {
  return std::ranges::any_of(program.ops, [](const sim::Op& op) {
    return op.instruction->memory.access == ir::AccessKind::atomic &&
           std::ranges::any_of(op.instruction->types, &ptx::Type::is_float);
  });
}

std::vector<Array> arrays_of(std::vector<Buffer> buffers) {
  std::vector<Array> arrays;
  arrays.reserve(buffers.size());
  for (Buffer& buffer : buffers) arrays.push_back(std::move(buffer.data));
  return arrays;
}

void explain_mismatch(Gpu& gpu, const Launch& launch, const RunOptions& options,
                      Difference& result) {
  result.verdict = Difference::Verdict::different;
  result.explanation = "the model and the GPU differ";
  sim::Session session;
  sim::Module& module = session.load(launch.ptx);
  const sim::Program& program = module.program(module.parsed.kernel(launch.kernel), *launch.arch);
  const std::string_view text = ptx::trim(module.text);
  if (std::string changed = forbid_fusion(text, program); changed != text) {
    Launch unfused = launch;
    unfused.ptx = std::move(changed);
    RunResult model = run(unfused, {options.threads, false, options.seed, options.step_budget});
    if (compare_all(unfused, gpu.run(unfused), arrays_of(std::move(model.buffers))).empty()) {
      result.verdict = Difference::Verdict::fusion;
      result.explanation =
          "mul-add fusion is the cause: with it ruled out, the GPU gives the model's bytes. "
          "Compile with -fmad=false, or write fma";
      return;
    }
    result.explanation += ", and they still do with mul-add fusion ruled out";
  }
  for (const Evidence& evidence : result.report.evidence) {
    if (evidence.level == EvidenceLevel::approximate)
      result.explanation += fmt::format("; the model of {} is approximate", evidence.instruction);
  }
  if (sums_floats_atomically(program))
    result.explanation +=
        "; the kernel sums floats with atomics, whose order may explain the difference";
}

}  // namespace

std::string_view name(Difference::Verdict verdict) {
  constexpr std::array<std::string_view, 6> kNames{
      "same", "gpu-failed", "not-deterministic", "model-stopped", "fusion", "different"};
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

Difference diff(Gpu& gpu, Launch launch, int runs, const RunOptions& options) {
  using enum Difference::Verdict;
  launch.arch = gpu.card().arch;
  for (Buffer& buffer : launch.buffers) buffer.expect.reset();
  Difference result;
  Repeats card;
  try {
    card = run_repeatedly(gpu, launch, runs);
  } catch (const KernelFailed& failure) {
    return {gpu_failed, failure.what(), run(std::move(launch), options).report};
  }
  RunResult model = run(launch, options);
  result.report = std::move(model.report);
  if (!card.disagreement.empty()) {
    result.report.mismatches = std::move(card.disagreement);
    return {not_deterministic, card.explanation + mention_of_races(result.report),
            std::move(result.report)};
  }
  if (!result.report.finished)
    return {model_stopped, "the GPU ran the kernel to its end, but a finding stopped the model",
            std::move(result.report)};

  for (const Buffer& buffer : model.buffers) {
    if (!buffer.scratch) sim::count_compared(buffer, result.report);
  }
  result.report.mismatches = compare_all(launch, card.first, arrays_of(std::move(model.buffers)));
  if (result.report.mismatches.empty()) return result;
  explain_mismatch(gpu, launch, options, result);
  if (result.verdict == different) result.explanation += mention_of_races(result.report);
  return result;
}

}  // namespace tcsim::gpu
