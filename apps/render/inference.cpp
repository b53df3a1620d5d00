#include "apps/render/inference.h"

#include "base/json.h"
#include "sim/launch/report.h"

namespace tcsim::render {
namespace {

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string tiling_of(const sim::ProductSummary& product) {
  return fmt::format("A tile of {} x {}, in {}, by {} from {}.", product.extent.m, product.extent.n,
                     counted(product.accumulators, "accumulator"), product.instruction,
                     counted(product.warps, "warp"));
}

std::string verdict_of(const sim::ProductSummary& product) {
  const ProductVerdict& verdict = product.verdict;
  return fmt::format("{}: {}.", name(verdict.level),
                     !verdict.reason.empty() ? verdict.reason
                     : verdict.declared.empty()
                         ? "the maps of the hops compose to this product"
                         : "the maps of the hops compose to " + verdict.declared);
}

std::string operand_text(const sim::OperandSummary& operand) {
  std::string text = operand.role;
  if (!operand.buffer.empty()) text += " is " + operand.buffer;
  if (!operand.layout.empty()) text += ": " + operand.layout;
  if (operand.stages != 0)
    text += fmt::format("; {} of {} k in shared memory", counted(operand.stages, "stage"),
                        operand.stage_depth);
  text += '\n';
  for (std::size_t hop = 0; const Site& site : operand.way) {
    text += fmt::format("  {}{}ptx {}  {}  {}\n", site.source, site.source.empty() ? "" : ", ",
                        site.ptx_line, site.instruction, site.note);
    if (const std::optional<std::string>& map = operand.maps.at(hop++); map != "")
      text += fmt::format("      {}\n", map.value_or("no layout fits this hop"));
  }
  return text;
}

nlohmann::ordered_json excerpt_json(const sim::OperandSummary::Excerpt& excerpt) {
  auto lines = nlohmann::ordered_json::array();
  for (const auto& line : excerpt.lines) {
    nlohmann::ordered_json& cells = lines.emplace_back();
    for (const auto& cell : line)
      cells.push_back({{"read", cell.read}, {"meant", cell.meant}, {"wrong", cell.is_wrong}});
  }
  return {{"first_line", excerpt.first_line}, {"first_k", excerpt.first_k}, {"lines", lines}};
}

nlohmann::ordered_json product_json(const sim::ProductSummary& product, bool for_page) {
  auto operands = nlohmann::ordered_json::array();
  for (const sim::OperandSummary& operand : product.operands) {
    operands.push_back({{"role", operand.role},
                        {"buffer", operand.buffer},
                        {"layout", operand.layout},
                        {"stages", operand.stages},
                        {"stage_k", operand.stage_depth},
                        {"way", io::describe(operand.way)}});
    for (std::size_t hop = 0; hop < operand.maps.size(); ++hop) {
      if (const std::string map = operand.maps[hop].value_or(""); !map.empty())
        operands.back()["way"][hop]["map"] = map;
    }
    if (for_page) operands.back()["excerpt"] = excerpt_json(operand.excerpt);
  }
  nlohmann::ordered_json json{{"formula", product.formula},
                              {"plain", product.is_plain},
                              {"m", product.extent.m},
                              {"n", product.extent.n},
                              {"k", product.extent.k},
                              {"instruction", product.instruction},
                              {"accumulators", product.accumulators},
                              {"warps", product.warps},
                              {"operands", operands},
                              {"notes", product.notes}};
  json["verdict"] = name(product.verdict.level);
  if (!product.verdict.reason.empty()) json["reason"] = product.verdict.reason;
  if (!product.verdict.declared.empty()) json["declared"] = product.verdict.declared;
  if (for_page) json["tiling"] = verdict_of(product) + ' ' + tiling_of(product);
  return json;
}

}  // namespace

std::string to_text(const sim::Inference& inference) {
  std::string text;
  for (const sim::ProductSummary& product : inference.products) {
    text += fmt::format("{}\n{}\n{}\n", product.formula, verdict_of(product), tiling_of(product));
    for (const std::string& note : product.notes) text += note + '\n';
    text += '\n';
    for (const sim::OperandSummary& operand : product.operands) text += operand_text(operand);
    text += '\n';
  }
  for (const Finding& finding : inference.findings) text += tcsim::to_text(finding);
  for (const std::string& note : inference.notes) text += note + '\n';
  for (const std::string& item : inference.unchecked)
    text += fmt::format("Not checked: {}\n", item);
  return text;
}

std::string to_json(const sim::Inference& inference, bool for_page) {
  Report report;
  report.findings = inference.findings;
  auto products = nlohmann::ordered_json::array();
  for (const sim::ProductSummary& product : inference.products)
    products.push_back(product_json(product, for_page));
  return io::to_text({{"version", 1},
                      {"products", products},
                      {"findings", io::describe(report)["findings"]},
                      {"notes", inference.notes},
                      {"unchecked", inference.unchecked}});
}

}  // namespace tcsim::render
