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

std::vector<std::byte> read_parameters(const Remote& remote, const sim::Program& program) {
  std::vector<std::byte> bytes(program.parameter_bytes);
  for (std::size_t i = 0; const sim::Parameter& parameter : program.parameters)
    remote.read_argument(i++, parameter.offset,
                         std::span(bytes).subspan(parameter.offset, parameter.bytes));
  return bytes;
}

/// The regions to mirror. Parameters may point to memory that no call of the program allocated,
/// such as a graph's or another module's variable. The model has the module's own variables.
std::vector<Region> complete(std::vector<Region> regions, const Remote& remote,
                             const sim::Dispatch& dispatch) {
  for (std::size_t at = 0; at + sizeof(u64) <= dispatch.parameters.size(); at += sizeof(u64)) {
    u64 word = 0;
    std::memcpy(&word, &dispatch.parameters[at], sizeof word);
    const auto holds = [&](const Region& region) { return word - region.address <= region.bytes; };
    if (word >> 32 == 0 || word >> 48 != 0 || std::ranges::any_of(regions, holds)) continue;
    if (const std::optional<Region> found = remote.allocation(word)) {
      std::erase_if(regions, [&](const Region& part) {
        return part.address - found->address < found->bytes;
      });
      regions.push_back(*found);
    }
  }
  std::erase_if(regions, [&](const Region& region) {
    return std::ranges::any_of(std::array{u64{0}, region.bytes - 1}, [&](u64 offset) {
      const sim::Allocation* known = dispatch.memory.near(region.address + offset);
      return known != nullptr && known->address < region.address + region.bytes &&
             region.address < known->address + known->bytes.size();
    });
  });
  return regions;
}

}  // namespace

StoppedLaunch::StoppedLaunch(const Remote& remote, Image& image, const Notice& notice,
                             std::string_view kernel)
    : remote_(remote),
      image_(image),
      program_(image.program(kernel)),
      parameters_(read_parameters(remote, program_)),
      dispatch_{program_, geometry_of(notice, program_), parameters_, image.session.memory},
      regions_(remote.settle()),
      variables_(remote, image),
      mirror_(remote, complete(regions_, remote, dispatch_), image.session.memory) {
  image.session.memory.heap = {};
}

void StoppedLaunch::rewind() {
  mirror_.rewind();
  variables_.rewind();
  image_.session.memory.heap = {};
}

sim::Capture StoppedLaunch::capture(const RunOptions& options) {
  rewind();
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

void StoppedLaunch::explain_differences(const sim::Capture& capture, const Writes& writes,
                                        const RunOptions& options, Difference& difference) {
  Results results{capture.launch.buffers, capture.addresses, {}, {}};
  std::map<u64, u64> starts_by_end;
  Report counts;
  for (std::size_t i = 0; const Buffer& buffer : results.buffers) {
    const u64 address = capture.addresses[i++];
    const sim::Allocation& allocation = *image_.session.memory.near(address);
    const std::span<std::byte> model = results.model.emplace_back(buffer.data).bytes();
    std::copy_n(allocation.bytes.data() + (address - allocation.address), model.size(),
                model.begin());
    writes.mask(address, model,
                results.card.emplace_back(buffer.expect.value_or(buffer.data)).bytes());
    sim::count_compared(buffer, counts);
    starts_by_end[address + model.size()] = address;
  }
  difference.report.address_words = counts.address_words;
  compare_results(
      results,
      [&] {
        rewind();
        return dispatch_;
      },
      options, difference);
  if (difference.verdict != Difference::Verdict::same || !sample_.empty()) return;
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

Comparison StoppedLaunch::compare(const RunOptions& options, u64 ctas) {
  using enum Difference::Verdict;
  dispatch_.sample = sample_ = sample_clusters(dispatch_, options, ctas);
  rewind();
  Writes writes(dispatch_);
  Difference result{same, "",
                    image_.session.launch(dispatch_, options, {writes.listeners()}).report};
  result.clusters = sim::volume(dispatch_.geometry.clusters());
  result.clusters_simulated = sample_.empty() ? result.clusters : sample_.size();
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
  result.report.bytes_compared = writes.bytes();
  const bool differs = variables_.differ() ||
                       std::ranges::any_of(mirror_.differences(), [&](const sim::Extent& run) {
                         return sample_.empty() || writes.has_any(run.first, run.end - run.first);
                       });
  if (!differs && report.ok()) return {std::move(result)};

  sim::Capture traced = capture(options);
  expect_the_cards_bytes(traced);
  if (differs) explain_differences(traced, writes, options, result);
  if (result.agrees() && report.ok()) return {std::move(result)};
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
