// why, explain, compare, and the page of a run.
#include "apps/cli/outputs.h"
#include "apps/render/explanation.h"
#include "apps/render/inference.h"
#include "apps/render/page.h"
#include "base/array.h"
#include "base/files.h"
#include "sim/launch/compare.h"
#include "sim/launch/element_type.h"
#include "sim/launch/loaded_launch.h"

namespace tcsim::cli {
namespace {

/// Those that are named; or else the first wrong ones; or else the first of the output.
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

/// ml_dtypes saves bfloat16 as two opaque bytes.
Buffer load_operand(const Path& file, const std::string& type) {
  Buffer buffer{file.string(), load_npy(file)};
  if (!type.empty()) {
    with_context([&] { return "--as " + type; }, [&] { sim::reinterpret(buffer, type); });
  } else if (buffer.data.dtype() == DType{'V', 2}) {
    sim::reinterpret(buffer, "bf16");
  }
  return buffer;
}

}  // namespace

int why(const WhyFlags& flags, const LaunchFlags& launch_flags) {
  const Launch launch = load(launch_flags.launches[0], launch_flags);
  for (const std::string& text : flags.elements) sim::Element::parse(text, launch);
  const RunResult result = tcsim::run(launch, launch_flags.options);
  for (const Finding& finding : result.report.findings) {
    if (finding.severity == Severity::error) fmt::print(stderr, "{}", to_text(finding));
  }
  if (!result.report.finished) return kFailed;
  const std::vector<sim::Element> elements = elements_of(flags, launch, result, 1);
  if (elements.empty()) bad_input("the launch changes nothing, so name an element");
  for (const sim::Element element : elements) {
    const sim::Explanation explanation = sim::explain(launch, launch_flags.options, element);
    fmt::print("{}", flags.json ? render::to_json(explanation)
                                : render::to_text(explanation, launch, {flags.mma, flags.k}));
  }
  return std::ranges::any_of(
             result.report.findings,
             [](const Finding& finding) { return finding.severity == Severity::error; })
             ? kFailed
             : kDone;
}

int explain(const WhyFlags& flags, const LaunchFlags& launch_flags) {
  const sim::Inference inference =
      sim::infer_products(load(launch_flags.launches[0], launch_flags), launch_flags.options);
  fmt::print("{}", flags.json ? render::to_json(inference) : render::to_text(inference));
  return kDone;
}

int view_run(const WhyFlags& flags, const LaunchFlags& launch_flags) {
  Inputs(launch_flags).require_distinct(launch_flags.out);
  const Launch launch = load(launch_flags.launches[0], launch_flags);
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
  Buffer wanted = load_operand(flags.expected, flags.type);
  const Buffer got = load_operand(flags.actual, flags.type);
  const Array& expected = wanted.data;
  const Array& actual = got.data;
  if (expected.dtype().size != actual.dtype().size || expected.size() != actual.size()) {
    bad_input("{} is {} {}, but {} is {} {}", flags.expected.string(), name(expected.dtype()),
              list_text(expected.shape()), flags.actual.string(), name(actual.dtype()),
              list_text(actual.shape()));
  }
  // An unsigned or opaque array may hold the bits of any type.
  const auto is_bits = [](const Buffer& buffer) {
    return !buffer.format && one_of(buffer.data.dtype().kind, {'u', 'V'});
  };
  if (const auto one = sim::ElementType::of(wanted), other = sim::ElementType::of(got);
      one != other) {
    fmt::print("the types differ: {} is {}, but {} is {}\n", wanted.name, one.name(), got.name,
               other.name());
    if (!is_bits(wanted) && !is_bits(got)) {
      std::size_t equal = 0;
      for (std::size_t i = 0; i < expected.size() && one.dtype.size <= sizeof(u64); ++i)
        equal +=
            one.value(element_bits(expected, i)) == other.value(element_bits(actual, i)) ? 1 : 0;
      fmt::print("{} of the {} elements have the same value; --as TYPE compares their bits\n",
                 equal, expected.size());
      return kFailed;
    }
    if (is_bits(wanted) && (other.is_float() || other.dtype.kind == 'i'))
      sim::reinterpret(wanted, other.name());
  }
  std::vector<Buffer> inputs;
  for (const Path& path : {flags.a, flags.b}) {
    if (!path.empty()) inputs.push_back(load_operand(path, ""));
  }
  const auto mismatch =
      sim::compare(flags.actual.stem().string(), expected, actual, inputs, wanted.format);
  fmt::print("{}", mismatch ? to_text(*mismatch)
                            : fmt::format("all {} elements have the same bits\n", expected.size()));
  return mismatch ? kFailed : kDone;
}

}  // namespace tcsim::cli
