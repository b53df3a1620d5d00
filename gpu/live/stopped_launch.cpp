#include "gpu/live/stopped_launch.h"

#include "sim/launch/compare.h"
#include "sim/launch/validate.h"
#include "sim/rules/rule_id.h"

namespace tcsim::gpu::live {
namespace {

sim::Geometry geometry_of(const Notice& notice, const sim::Program& program) try {
  Launch shape{.ptx = "",
               .grid = notice.grid,
               .block = notice.block,
               .shared_bytes = notice.shared_bytes,
               .cooperative = notice.cooperative != 0};
  if (notice.cluster != Dim3{}) shape.cluster = notice.cluster;
  ref::Chip card = ref::chip(program.arch);
  card.multiprocessors = notice.multiprocessors;
  return sim::validated_geometry(shape, *program.kernel().source, card,
                                 program.static_shared_bytes());
} catch (const InputError& error) {
  throw KernelFailed(fmt::format("the launch is refused: {}", error.what()));
}

/// The card's addresses of functions and of blocks from malloc mean nothing to the model.
bool may_use_foreign_addresses(const sim::Program& program) {
  return program.module->find_function("malloc") != nullptr ||
         program.module->find_function("free") != nullptr ||
         std::ranges::any_of(program.ops, [](const sim::Op& op) {
           const auto* call = std::get_if<ir::Call>(&op.instruction->form);
           return call != nullptr && call->callee == nullptr;
         });
}

bool stops_at_unknown_address(const Report& report) {
  if (report.finished || report.findings.empty()) return false;
  const Finding& fault = report.findings.back();
  return sim::breaks(fault, "out-of-bounds/no-buffer") ||
         sim::breaks(fault, "out-of-bounds/call-target") ||
         sim::breaks(fault, "protocol/invalid-free");
}

}  // namespace

StoppedLaunch::StoppedLaunch(const Remote& remote, Image& image, const Notice& notice,
                             std::string_view kernel)
    : remote_(remote),
      image_(image),
      program_(image.program(kernel)),
      parameters_(program_.parameter_bytes),
      dispatch_{program_, geometry_of(notice, program_), parameters_, image.session.memory},
      mirror_(remote, remote.settle(), image.session.memory),
      variables_(remote, image) {
  for (std::size_t i = 0; const sim::Parameter& parameter : program_.parameters)
    remote.read_argument(i++, parameter.offset,
                         std::span(parameters_).subspan(parameter.offset, parameter.bytes));
  image.session.memory.heap = {};
}

sim::Capture StoppedLaunch::capture(const RunOptions& options) {
  mirror_.rewind();
  variables_.rewind();
  image_.session.memory.heap = {};
  return sim::run_and_capture(
      {image_.session, dispatch_,
       [&](const sim::Allocation& allocation) { return mirror_.initial(allocation); },
       image_.parameter_names},
      {.threads = options.threads,
       .check = false,
       .seed = options.seed,
       .step_budget = options.step_budget});
}

std::string StoppedLaunch::run_on_card() {
  if (!mirror_.failure().empty())
    unsupported("the launch's memory cannot be read: {}", mirror_.failure());
  const auto [refusal, fault] = remote_.launch();
  if (!refusal.empty()) throw KernelFailed("the driver refuses the launch: " + refusal);
  return fault;
}

void StoppedLaunch::expect_the_cards_bytes(sim::Capture& capture) const {
  for (std::size_t i = 0; Buffer & buffer : capture.launch.buffers) {
    Array card = buffer.data;
    if (buffer.variable.empty()) {
      remote_.read(capture.addresses[i], card.bytes());
    } else {
      std::ranges::copy(variables_.on_card(buffer.variable), card.bytes().begin());
    }
    if (capture.written[i++] || card != buffer.data) buffer.expect = std::move(card);
  }
}

void StoppedLaunch::explain_differences(const sim::Capture& capture, Difference& difference) const {
  const std::vector<Buffer>& buffers = capture.launch.buffers;
  Report& report = difference.report;
  report.bytes_compared = 0;
  std::map<u64, u64> starts_by_end;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = buffers[i];
    const sim::Allocation& allocation = *image_.session.memory.near(capture.addresses[i]);
    Array model = buffer.data;
    std::copy_n(allocation.bytes.data() + (capture.addresses[i] - allocation.address),
                model.bytes().size(), model.bytes().begin());
    sim::count_compared(buffer, report);
    if (auto mismatch =
            sim::compare(buffer, buffer.expect ? *buffer.expect : buffer.data, model, buffers))
      report.mismatches.push_back(*std::move(mismatch));
    starts_by_end[capture.addresses[i] + model.bytes().size()] = capture.addresses[i];
  }
  if (!report.mismatches.empty()) {
    difference.verdict = Difference::Verdict::different;
    difference.explanation = "the model and the GPU differ";
    return;
  }
  for (const sim::Extent& extent : mirror_.differences()) {
    u64 at = extent.first;
    for (auto next = starts_by_end.upper_bound(at);
         next != starts_by_end.end() && next->second <= at; ++next)
      at = next->first;
    if (at >= extent.end) continue;
    difference.verdict = Difference::Verdict::different;
    difference.explanation = fmt::format(
        "the model and the GPU differ: the GPU changed the memory at {:#x}, which the model does "
        "not touch",
        at);
    return;
  }
}

Comparison StoppedLaunch::compare(const RunOptions& options) {
  using enum Difference::Verdict;
  Difference result{same, "", image_.session.launch(dispatch_, options).report};
  if (const std::string fault = run_on_card(); !fault.empty()) {
    result.verdict = gpu_failed;
    result.explanation = "the kernel faulted on the GPU: " + fault;
    return {std::move(result), capture(options).launch};
  }
  const Report& report = result.report;
  if (!report.finished) {
    if (stops_at_unknown_address(report) && may_use_foreign_addresses(program_))
      throw Skipped("pointers to functions or to the device heap that were made earlier");
    result.verdict = model_stopped;
    result.explanation = "the GPU ran the kernel to its end, but a finding stopped the model";
    return {std::move(result), capture(options).launch};
  }
  result.report.bytes_compared = mirror_.bytes_fetched();
  const bool differs = variables_.differ() || !mirror_.differences().empty();
  if (!differs && report.ok()) return {std::move(result)};

  sim::Capture traced = capture(options);
  expect_the_cards_bytes(traced);
  if (differs) explain_differences(traced, result);
  if (result.verdict == same && report.ok()) return {std::move(result)};
  return {std::move(result), std::move(traced.launch)};
}

Launch StoppedLaunch::record(const RunOptions& options) {
  sim::Capture traced = capture(options);
  if (stops_at_unknown_address(traced.result.report) && may_use_foreign_addresses(program_))
    throw Skipped("pointers to functions or to the device heap that were made earlier");
  if (run_on_card().empty()) expect_the_cards_bytes(traced);
  return std::move(traced.launch);
}

}  // namespace tcsim::gpu::live
