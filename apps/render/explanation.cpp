#include "apps/render/explanation.h"

#include <fmt/format.h>

#include "apps/render/table.h"
#include "base/json.h"
#include "ref/number/elements.h"
#include "sim/launch/report.h"

namespace tcsim::render {
namespace {

using Json = nlohmann::ordered_json;
using sim::Factor;

/// Names the input elements behind some factors, as runs of even spacing: "a[3,0]..a[3,15]".
std::string origins_of(const std::vector<Factor>& factors) {
  const auto gap = [&](std::size_t i) -> std::optional<std::size_t> {
    const auto& from = factors[i].input;
    const auto& to = factors[i + 1].input;
    if (from && to && from->buffer == to->buffer) return to->index - from->index;
    return factors[i].origin == factors[i + 1].origin ? std::optional<std::size_t>(0)
                                                      : std::nullopt;
  };
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < factors.size(); first = ++last) {
    while (last + 1 < factors.size() && gap(last) &&
           (gap(last) == gap(first) || (gap(last) <= 1 && gap(first) <= 1)))
      ++last;
    if (runs.size() == 3) return fmt::format("{}, ...", fmt::join(runs, ", "));
    runs.push_back(factors[first].origin + (factors[last].origin == factors[first].origin
                                                ? ""
                                                : ".." + factors[last].origin));
  }
  return fmt::format("{}", fmt::join(runs, ", "));
}

std::string table_of(const std::vector<sim::Contribution>& products) {
  const bool scaled = !products[0].scales.empty();
  Table table{{"  MMA", "ptx", "A", "B", "sum"}};
  if (scaled) table[0].insert(table[0].end() - 1, "scales");
  for (const sim::Contribution& product : products) {
    table.push_back({fmt::format("  {}", table.size()), std::to_string(product.site.ptx_line),
                     origins_of(product.a), origins_of(product.b),
                     fmt::format("{:.9g}", product.d)});
    if (scaled) table.back().insert(table.back().end() - 1, origins_of(product.scales));
  }
  return render::to_text(table, "table");
}

std::string trail_of(const Factor& factor) {
  return fmt::format("{} = {:.9g} is {}\n{}", factor.name, factor.value, factor.origin,
                     io::describe_sites(factor.trail));
}

std::string place_of(const Site& site) {
  return site.source.empty() ? fmt::format("ptx {}", site.ptx_line)
                             : fmt::format("{} (ptx {})", site.source, site.ptx_line);
}

std::string to_text(const sim::Expression& expression) {
  if (expression.text.empty()) return "";
  Table table{{"  where", "value", "at", "is"}};
  for (const sim::Expression::Part& part : expression.parts) {
    table.push_back({"  " + part.name, part.value, place_of(part.site),
                     !part.meaning.empty() ? part.meaning
                     : part.use            ? "loaded, and used at " + place_of(*part.use)
                                           : "loaded"});
  }
  return fmt::format("\nIt is {}\n{}{}", expression.text, render::to_text(table, "table"),
                     expression.parts_left_out == 0
                         ? ""
                         : fmt::format("  and {} more parts\n", expression.parts_left_out));
}

Json describe(const sim::Expression& expression) {
  Json parts = Json::array();
  for (const sim::Expression::Part& part : expression.parts) {
    parts.push_back({{"name", part.name},
                     {"value", part.value},
                     {"is", part.meaning},
                     {"at", place_of(part.site)}});
    if (part.use) parts.back()["used_at"] = place_of(*part.use);
  }
  return {{"text", expression.text}, {"parts", parts}};
}

Json describe(const Factor& factor, bool with_trail) {
  Json json{{"name", factor.name},
            {"value", fmt::format("{:.9g}", factor.value)},
            {"origin", factor.origin}};
  if (factor.input) json["input"] = {factor.input->buffer, factor.input->index};
  if (with_trail) json["trail"] = io::describe_sites(factor.trail);
  return json;
}

}  // namespace

std::string to_text(const sim::Explanation& explanation, const Launch& launch, Focus focus) {
  const Factor& result = explanation.result;
  const Buffer& buffer = launch.buffers[explanation.element.buffer];
  const sim::ElementType type = sim::ElementType::of(buffer);
  std::string text =
      fmt::format("{} = {}", result.name, io::describe_element(type, explanation.bits));
  if (buffer.expect && buffer.expect->dtype() == type.dtype)
    text += fmt::format(
        ", and {} is expected",
        io::describe_element(type, element_bits(*buffer.expect, explanation.element.index)));
  return text + '\n' + history_of(explanation, focus);
}

std::string history_of(const sim::Explanation& explanation, Focus focus) {
  const auto& products = explanation.products;
  const Factor& result = explanation.result;
  std::string text = io::describe_sites(result.trail);
  if (products.empty())
    return text + fmt::format("It comes from {}, through no MMA.\n", result.origin) +
           to_text(explanation.expression);
  if (focus.mma == 0 || focus.mma > products.size())
    bad_input("there is no MMA {}: {} has {}", focus.mma, result.name, products.size());
  const sim::Contribution& chosen = products[focus.mma - 1];
  if (focus.k >= chosen.a.size())
    bad_input("there is no product {}: an MMA has {}", focus.k, chosen.a.size());

  text += io::describe_sites({products.back().site});
  text += to_text(explanation.expression);
  text += fmt::format("\n{} the sum of {} MMA{}, from {:.9g} ({}):\n{}",
                      explanation.expression.text.empty() ? "It is" : "Its nearest product is",
                      products.size(), products.size() == 1 ? "" : "s", products[0].c.value,
                      products[0].c.origin, table_of(products));
  text += fmt::format("\nIn MMA {}, product {}:\n{}{}", focus.mma, focus.k,
                      trail_of(chosen.a[focus.k]), trail_of(chosen.b[focus.k]));
  const std::size_t blocks = chosen.scales.size() / 2;
  for (std::size_t i = focus.k * blocks / chosen.a.size(); i < 2 * blocks; i += blocks)
    text += trail_of(chosen.scales[i]);
  for (const Finding& finding : explanation.findings) text += '\n' + tcsim::to_text(finding);
  return text;
}

std::string to_json(const sim::Explanation& explanation, bool every_trail) {
  Json json{{"element", {explanation.element.buffer, explanation.element.index}},
            {"result", describe(explanation.result, true)},
            {"mmas", Json::array()},
            {"findings", Json::array()}};
  if (!explanation.expression.text.empty()) json["expression"] = describe(explanation.expression);
  for (const sim::Contribution& product : explanation.products) {
    Json& entry = json["mmas"].emplace_back(Json{{"ptx_line", product.site.ptx_line},
                                                 {"site", io::describe_sites({product.site})},
                                                 {"c", describe(product.c, false)},
                                                 {"d", fmt::format("{:.9g}", product.d)}});
    for (const auto& [key, factors] :
         {std::pair("a", &product.a), {"b", &product.b}, {"scales", &product.scales}}) {
      entry[key] = Json::array();
      for (const Factor& factor : *factors)
        entry[key].push_back(describe(factor, every_trail || &factor == factors->data()));
    }
  }
  for (const Finding& finding : explanation.findings)
    json["findings"].push_back(tcsim::to_text(finding));
  return io::to_text(json);
}

}  // namespace tcsim::render
