// The commands `why`, `explain` and `compare`, and `view` for a launch.
#include "apps/cli/outputs.h"
#include "apps/render/explanation.h"
#include "apps/render/inference.h"
#include "apps/render/page.h"
#include "base/files.h"
#include "base/terminal.h"
#include "ref/number/elements.h"
#include "sim/launch/compare.h"
#include "sim/launch/compare_arrays.h"
#include "sim/launch/element_type.h"
#include "sim/launch/loaded_launch.h"

namespace tcsim::cli {
namespace {

/// The output elements to follow back: those that the user named, or else the first `most` wrong
/// elements, or else the first element that the kernel changed.
std::vector<sim::Element> elements_of(const WhyFlags& flags, const Launch& launch,
                                      const RunResult& result, std::size_t most) {
  std::vector<sim::Element> elements;
  for (const std::string& text : flags.elements)
    elements.push_back(sim::Element::parse(text, launch));
  for (const bool wrong_only : {true, false}) {
    for (std::size_t buffer = 0; elements.empty() && buffer < launch.buffers.size(); ++buffer) {
      const Buffer& before = launch.buffers[buffer];
      if ((wrong_only && !before.expect) || before.scratch ||
          before.data.dtype().size > sizeof(u64))
        continue;
      const auto other = (wrong_only ? *before.expect : before.data).bytes();
      const std::size_t size = before.data.dtype().size;
      std::vector<bool> holds_address(before.data.size());
      for (const auto& [at, bytes] : sim::address_bytes(before)) {
        for (std::size_t byte = at; byte < at + bytes; ++byte) holds_address[byte / size] = true;
      }
      for (std::size_t i = 0; i < before.data.size() && elements.size() < (wrong_only ? most : 1);
           ++i) {
        if (!holds_address[i] &&
            std::memcmp(&other[i * size], &result.buffers[buffer].data.bytes()[i * size], size) !=
                0)
          elements.push_back({buffer, i});
      }
    }
  }
  return elements;
}

Launch load_only_launch(const LaunchFlags& flags) {
  return load(flags.launches[0], flags.launches[0], flags);
}

/// Gives an array the type that `--as` names, or else the type that ml_dtypes saved it from.
void assign_type(Buffer& buffer, const std::string& type) {
  if (!type.empty()) {
    with_context([&] { return "--as " + type; }, [&] { sim::reinterpret(buffer, type); });
  } else if (const auto format = ref::ml_dtypes_format(buffer.data.dtype())) {
    sim::reinterpret(buffer, name(*format));
  }
}

}  // namespace

int why(const WhyFlags& flags, const LaunchFlags& launch_flags) {
  const Launch launch = load_only_launch(launch_flags);
  for (const std::string& text : flags.elements) sim::Element::parse(text, launch);
  const RunResult result = tcsim::run(launch, launch_flags.options);
  for (const Finding& finding : result.report.findings) {
    if (finding.severity == Severity::error) io::print(stderr, "{}", to_text(finding));
  }
  if (!result.report.finished) return kFailed;
  const std::vector<sim::Element> elements = elements_of(flags, launch, result, 1);
  if (elements.empty()) bad_input("the launch changes nothing, so name an element");
  for (const sim::Element element : elements) {
    const sim::Explanation explanation = sim::explain(launch, launch_flags.options, element);
    io::print("{}", flags.json ? render::to_json(explanation)
                               : render::to_text(explanation, launch, {flags.mma, flags.k}));
  }
  return std::ranges::any_of(
             result.report.findings,
             [](const Finding& finding) { return finding.severity == Severity::error; })
             ? kFailed
             : kDone;
}

int explain(const WhyFlags& flags, const LaunchFlags& launch_flags) {
  RunOptions options = launch_flags.options;
  options.expect = sim::Policy(launch_flags.policy).expect;
  const sim::Inference inference = sim::infer_products(load_only_launch(launch_flags), options);
  io::print("{}", flags.json ? render::to_json(inference) : render::to_text(inference));
  if (std::ranges::count(inference.findings, Severity::error, &Finding::severity) != 0)
    return kFailed;
  return inference.unchecked.empty() ? kDone : kUnsupported;
}

int view_run(const WhyFlags& flags, const LaunchFlags& launch_flags) {
  Inputs(launch_flags).require_distinct(launch_flags.out);
  const Launch launch = load_only_launch(launch_flags);
  const RunResult result = tcsim::run(launch, launch_flags.options);
  std::vector<sim::Explanation> explanations;
  for (const sim::Element element : elements_of(flags, launch, result, 4)) {
    if (result.report.finished)
      explanations.push_back(sim::explain(launch, launch_flags.options, element));
  }
  io::write_file(
      launch_flags.out,
      render::page_of(
          fmt::format("{} on {}", launch_flags.launches[0].string(), name(result.report.arch)),
          result, explanations, sim::infer_products(launch, launch_flags.options)));
  return kDone;
}

int compare(const CompareFlags& flags) {
  Buffer expected{flags.expected, load_npy(flags.expected)};
  Buffer actual{flags.actual, load_npy(flags.actual)};
  // If the files differ in size, --as cannot fit both, and is meant for the one with raw bits.
  const bool same_size = expected.data.bytes().size() == actual.data.bytes().size();
  for (Buffer* buffer : {&expected, &actual})
    assign_type(*buffer, same_size || sim::holds_raw_bits(*buffer) ? flags.type : "");
  std::vector<Buffer> factors;
  for (const Path& path : {flags.a, flags.b}) {
    if (!path.empty()) assign_type(factors.emplace_back(Buffer{path, load_npy(path)}), "");
  }
  const sim::Comparison result =
      sim::compare_arrays(std::move(expected), std::move(actual), factors);
  io::print("{}", result.text);
  return result.equal ? kDone : kFailed;
}

}  // namespace tcsim::cli
