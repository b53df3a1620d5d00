#include "sim/run.h"

#include "ref/arithmetic.h"
#include "sim/check/unwritten.h"
#include "sim/compare.h"
#include "sim/executable.h"

namespace tcsim {
namespace sim {
namespace {

void compare_buffers(const std::vector<Buffer>& buffers, Report& report) {
  for (const Buffer& buffer : buffers) {
    if (!buffer.expect) continue;
    report.bytes_compared += buffer.data.bytes().size();
    if (auto mismatch = compare(buffer.name, *buffer.expect, buffer.data, buffers))
      report.mismatches.push_back(*std::move(mismatch));
  }
}

}  // namespace

std::vector<std::byte> Resolver::argument(const Launch& launch, std::size_t index) const {
  std::vector<std::byte> bytes = launch.args[index].bytes;
  const auto address = [&](const Pointer& pointer) {
    return address_of(pointer.buffer) + pointer.offset;
  };
  for (const Argument::Field& field : launch.args[index].fields) {
    const auto lay_over = [&](const auto& value) {
      std::memcpy(&bytes[field.at], &value, sizeof value);
    };
    if (const auto* map = std::get_if<TensorMap>(&field.value)) {
      with_context(
          [&] { return fmt::format("args[{}]: the driver refuses this tensor map", index); },
          [&] { lay_over(encode(*map, address(map->address)).bytes); });
    } else {
      lay_over(address(std::get<Pointer>(field.value)));
    }
  }
  return bytes;
}

Report report_of(const Program& program, Outcome outcome) {
Report report{program.arch, std::move(outcome.findings), {}, {}, 0, outcome.steps, outcome.finished};
for (const Reliance& reliance : program.reliances) {
if (reliance.used) report.evidence.push_back(reliance.evidence);
}
for (const ref::Variant& variant : outcome.variants) report.evidence.push_back(ref::evidence_of(variant, program.arch));
return report;
}

RunResult run(Launch launch, const RunOptions& options, const Hooks& hooks) {
Executable executable(launch, {hooks.edit_model});
const bool may_rerun = options.check && executable.has_shared_memory();
const Launch original = may_rerun ? launch : Launch{};
Outcome outcome = executable.execute(launch, options, hooks.make_listener);
if (may_rerun) {
confirm_suspicions(outcome, [&](const Poison& poison) {
Launch again = original;
const Outcome other = executable.execute(again, {options.threads, true, options.seed, options.step_budget}, {}, poison);
const auto same = [](const Buffer& a, const Buffer& b) { return a.scratch || a.data == b.data; };
return !other.finished || !std::equal(again.buffers.begin(), again.buffers.end(), launch.buffers.begin(), same);
});
}
RunResult result{{}, std::move(launch.buffers), std::move(outcome.printed)};
result.report = report_of(executable.program(), std::move(outcome));
if (result.report.finished) compare_buffers(result.buffers, result.report);
return result;
}

}  // namespace sim

RunResult run(Launch launch, const RunOptions& options) {
  return sim::run(std::move(launch), options, {});
}

const Array& RunResult::buffer(std::string_view name) const {
  for (const Buffer& candidate : buffers) {
    if (candidate.name == name) return candidate.data;
  }
  bad_input("the launch has no buffer '{}'", name);
}

}  // namespace tcsim
