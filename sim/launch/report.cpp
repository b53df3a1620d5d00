// Findings and mismatches, as text and as JSON.
#include "sim/launch/report.h"

#include <fmt/format.h>

#include "base/terminal.h"
#include "ref/number/elements.h"
#include "sim/launch/source_lines.h"
#include "sim/ptx/module.h"
#include "sim/rules/review.h"

namespace tcsim {
namespace io {
namespace {

using Json = nlohmann::ordered_json;

std::string bits_text(DType dtype, u64 bits) {
  return fmt::format("{:#0{}x}", bits, 2 + 2 * dtype.size);
}

std::string value_text(sim::ElementType type, u64 bits) {
  if (const auto format = type.float_format()) {
    const double value = decode(*format, bits);
    return format == Format::f64 ? fmt::format("{}", value)
                                 : fmt::format("{}", static_cast<float>(value));
  }
  return type.dtype.kind == 'i'
             ? std::to_string(extend(bits, 8 * static_cast<int>(type.dtype.size), true))
             : std::to_string(bits);
}

/// The quoted line, and the calls that lead from it to the instruction and to it from the kernel.
std::string describe_source(const Site& site) {
  std::string text;
  if (const std::string code = source_line(site); !code.empty())
    text += fmt::format("      | {}\n", code);
  if (site.inlined.size() > 1)
    text += fmt::format("      inlined: {}\n", fmt::join(call_chain(site), " < "));
  return text;
}

Json describe(const Finding& finding) {
  return {{"rule", finding.rule},
          {"kind", name(finding.kind)},
          {"severity", name(finding.severity)},
          {"message", finding.message},
          {"help", finding.help},
          {"sites", io::describe(finding.sites)}};
}

Json describe(const ProductVerdict& product) {
  Json json{{"verdict", name(product.level)},
            {"instruction", product.instruction},
            {"ptx_line", product.ptx_line}};
  if (!product.reason.empty()) json["reason"] = product.reason;
  if (!product.declared.empty()) json["declared"] = product.declared;
  return json;
}

Json describe(const Mismatch& mismatch) {
  Json first = Json::array();
  for (const Mismatch::Element& element : mismatch.first) {
    first.push_back({{"index", element.index},
                     {"expected_bits", bits_text(mismatch.dtype, element.expected)},
                     {"actual_bits", bits_text(mismatch.dtype, element.actual)},
                     {"expected", value_text({mismatch.dtype, mismatch.format}, element.expected)},
                     {"actual", value_text({mismatch.dtype, mismatch.format}, element.actual)}});
  }
  return {{"buffer", mismatch.buffer},
          {"dtype", sim::ElementType{mismatch.dtype, mismatch.format}.name()},
          {"elements", mismatch.elements},
          {"differing", mismatch.differing},
          {"pattern", mismatch.pattern},
          {"first", first}};
}

}  // namespace

std::string describe_element(sim::ElementType type, u64 bits) {
  const DType dtype = type.dtype;
  // Unsigned words often hold floats.
  const DType as_float{'f', dtype.size};
  const bool may_be_float = !type.format && dtype.kind == 'u' && ref::float_format(as_float);
  return fmt::format(
      "{} ({}{})", bits_text(dtype, bits), value_text(type, bits),
      may_be_float ? fmt::format("; as {} {}", name(as_float), value_text({as_float}, bits)) : "");
}

std::string describe_sites(const std::vector<Site>& sites) {
  std::string text;
  for (std::size_t first = 0, end = 1; first < sites.size(); first = end++) {
    const Site& site = sites[first];
    // Consecutive warps in the same state take one line.
    while (end < sites.size() && sites[end].warp == sites[end - 1].warp + 1 &&
           std::tie(sites[end].ptx_line, sites[end].cta, sites[end].note) ==
               std::tie(site.ptx_line, site.cta, site.note)) {
      ++end;
    }
    text +=
        fmt::format("  {}  {}  CTA ({},{},{}), {}{}{}\n",
                    site.source.empty() ? fmt::format("ptx {}", site.ptx_line)
                                        : fmt::format("{} (ptx {})", site.source, site.ptx_line),
                    site.instruction, site.cta[0], site.cta[1], site.cta[2],
                    end - first == 1 ? fmt::format("warp {}", site.warp)
                                     : fmt::format("warps {}-{}", site.warp, sites[end - 1].warp),
                    site.note.empty() ? "" : ", ", site.note);
    if (first == 0 || sites[first - 1].inlined != site.inlined) text += describe_source(site);
  }
  return text;
}

Json describe(const std::vector<Site>& all) {
  Json sites = Json::array();
  for (const Site& site : all) {
    Json& entry = sites.emplace_back(Json{{"ptx_line", site.ptx_line}});
    if (!site.source.empty()) entry["source"] = site.source;
    if (!site.inlined.empty()) entry["inlined"] = call_chain(site);
    if (const std::string code = source_line(site); !code.empty()) entry["code"] = code;
    entry.update({{"cta", site.cta},
                  {"warp", site.warp},
                  {"instruction", site.instruction},
                  {"note", site.note}});
  }
  return sites;
}

Json describe(const Report& report) {
  Json json{{"version", 1},
            {"arch", name(report.arch)},
            {"ok", report.ok()},
            {"finished", report.finished},
            {"steps", report.steps},
            {"bytes_compared", report.bytes_compared},
            {"findings", Json::array()},
            {"mismatches", Json::array()},
            {"evidence", Json::array()}};
  if (report.address_words != 0) json["address_words"] = report.address_words;
  if (!report.unchecked.empty()) json["unchecked"] = report.unchecked;
  for (const ProductVerdict& product : report.products)
    json["products"].push_back(describe(product));
  for (const Finding& finding : report.findings) json["findings"].push_back(describe(finding));
  for (const Mismatch& mismatch : report.mismatches)
    json["mismatches"].push_back(describe(mismatch));
  for (const Evidence& evidence : report.evidence) {
    json["evidence"].push_back({{"instruction", evidence.instruction},
                                {"level", name(evidence.level)},
                                {"source", evidence.source}});
  }
  return json;
}

Json describe(const Report& report, std::string_view kernel) {
  Json json = describe(report);
  json["kernel"] = kernel;
  for (std::size_t i = 0; i < report.findings.size(); ++i) {
    const Finding& finding = report.findings[i];
    json["findings"][i].update({{"kernel", kernel},
                                {"text", printable(tcsim::to_text(finding))},
                                {"context", sim::context_of(finding, kernel)}});
  }
  return json;
}

std::string kernel_of(const Launch& launch) try {
  if (!launch.kernel.empty()) return launch.kernel;
  return std::string(ptx::parse(launch.ptx, launch.ptx_name).kernel("").name);
} catch (const Error&) {
  return "";  // Running the launch gives the error.
}

}  // namespace io

std::string_view name(ProductVerdict::Level level) {
  return std::array{"proved", "unknown", "suspected"}.at(static_cast<std::size_t>(level));
}

bool Report::ok() const {
  return finished && mismatches.empty() &&
         std::none_of(findings.begin(), findings.end(),
                      [](const Finding& finding) { return finding.severity == Severity::error; });
}

std::string to_text(const Finding& finding) {
  std::string text =
      fmt::format("{}[{}]: {}\n", name(finding.severity), name(finding.kind), finding.message);
  text += io::describe_sites(finding.sites);
  if (!finding.help.empty()) text += fmt::format("  help: {}\n", finding.help);
  return finding.rule.empty() ? text : text + fmt::format("  see: tcsim rules {}\n", finding.rule);
}

std::string to_text(const Mismatch& mismatch) {
  std::string text =
      fmt::format("mismatch: {} of the {} elements of '{}' differ{}\n", mismatch.differing,
                  mismatch.elements, mismatch.buffer, mismatch.differing == 1 ? "s" : "");
  if (!mismatch.pattern.empty()) text += fmt::format("  pattern: {}\n", mismatch.pattern);
  for (const Mismatch::Element& element : mismatch.first) {
    text += fmt::format("  {}{}: expected {}, got {}\n", mismatch.buffer, list_text(element.index),
                        io::describe_element({mismatch.dtype, mismatch.format}, element.expected),
                        io::describe_element({mismatch.dtype, mismatch.format}, element.actual));
  }
  return text;
}

std::string to_json(const Report& report) { return io::to_text(io::describe(report)); }

}  // namespace tcsim
