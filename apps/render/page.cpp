#include "apps/render/page.h"

#include <fmt/format.h>

#include "apps/render/chart.h"
#include "apps/render/explanation.h"
#include "apps/render/inference.h"
#include "base/array.h"
#include "base/json.h"
#include "sim/launch/compare.h"
#include "sim/launch/element_type.h"

namespace tcsim::render {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kTemplate =
#include "page_template.inc"
    ;

/// Beyond this many rows or columns, a cell of a map stands for a square of elements.
constexpr std::size_t kMostSide = 512;

std::string page_with(const Json& data) {
  constexpr std::string_view kMarker = "/* data */";
  const std::string text = data.dump(-1, ' ', false, Json::error_handler_t::replace);
  return std::string(kTemplate).replace(kTemplate.find(kMarker), kMarker.size(),
                                        fmt::format("{}", fmt::join(split(text, '<'), "\\u003c")));
}

/// The data for a buffer's heat map: the cells that differ from `expect`, and, if the buffer is
/// small enough for one cell an element, its values.
Json map_of(const Buffer& buffer, std::optional<Array> expect) {
  const Array& data = buffer.data;
  const auto value = [&](const Array& array, std::size_t index) {
    return sim::ElementType::of(buffer).value(element_bits(array, index));
  };
  for (const auto& [at, bytes] : expect ? sim::address_bytes(buffer) : std::vector<ByteRange>())
    std::ranges::copy(data.bytes().subspan(at, bytes), expect->bytes().subspan(at).begin());
  const std::size_t cols =
      data.shape().size() > 1 ? data.shape().back() : std::min<std::size_t>(data.size(), 64);
  const std::size_t rows = ceil_div(data.size(), cols);
  const std::size_t square = ceil_div(std::max(rows, cols), kMostSide);
  Json map{{"name", buffer.name},
           {"rows", ceil_div(rows, square)},
           {"cols", ceil_div(cols, square)},
           {"width", cols},
           {"square", square},
           {"compared", expect.has_value()},
           {"values", Json::array()}};
  const std::size_t size = data.dtype().size;
  std::map<std::string, std::string> wrong;
  for (std::size_t i = 0; i < data.size(); ++i) {
    if (square == 1) map["values"].push_back(fmt::format("{:.7g}", value(data, i)));
    if (!expect || std::memcmp(&data.bytes()[i * size], &expect->bytes()[i * size], size) == 0)
      continue;
    wrong[std::to_string(i / cols / square * ceil_div(cols, square) + i % cols / square)] =
        square == 1 && expect->dtype() == data.dtype() ? fmt::format("{:.9g}", value(*expect, i))
                                                       : "";
  }
  map["wrong"] = nlohmann::json(wrong);
  return map;
}

/// The columns of tensor memory up to the last one that is not zero, read as floats.
Array used_part(const Array& tmem) {
  const std::vector<float> cells = tmem.as<float>();
  const std::size_t columns = tmem.shape()[1];
  std::size_t used = 32;
  for (std::size_t i = 0; i < cells.size(); ++i)
    used = std::max(used, cells[i] == 0 ? 0 : round_up<std::size_t>(i % columns + 1, 32));
  std::vector<float> kept;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (i % columns < used) kept.push_back(cells[i]);
  }
  return Array::of(kept, {tmem.shape()[0], used});
}

}  // namespace

std::string page_of(const std::string& title, const std::vector<ref::Chart>& charts,
                    const std::string& text) {
  Json data{{"title", title}, {"text", text}, {"charts", Json::array()}};
  for (const ref::Chart& chart : charts)
    data["charts"].push_back(Json::parse(to_text(chart, "json")));
  return page_with(data);
}

std::string page_of(const std::string& title, const ChartPair& pair) {
  const Json both = Json::parse(to_json(pair));
  return page_with({{"title", title},
                    {"text", to_text(pair, false)},
                    {"charts", Json::array({both["left"], both["right"]})},
                    {"differences", both["differences"]}});
}

std::string page_of(const std::string& title, const RunResult& result,
                    const std::vector<sim::Explanation>& explanations,
                    const sim::Inference& inference) {
  std::string text;
  for (const Finding& finding : result.report.findings) text += tcsim::to_text(finding);
  for (const Mismatch& mismatch : result.report.mismatches) {
    text += fmt::format("{} of the {} elements of '{}' differ{}{}\n", mismatch.differing,
                        mismatch.elements, mismatch.buffer, mismatch.pattern.empty() ? "" : ": ",
                        mismatch.pattern);
  }
  Json data{{"title", title},
            {"text", text.empty() ? "No finding and no mismatch." : text},
            {"inference", Json::parse(to_json(inference, true))},
            {"maps", Json::array()},
            {"explanations", Json::array()}};
  for (std::size_t index = 0; index < result.buffers.size(); ++index) {
    const Buffer& buffer = result.buffers[index];
    if (buffer.data.size() == 0 || buffer.data.dtype().size > sizeof(u64)) continue;
    data["maps"].emplace_back(
        map_of(buffer, result.report.finished ? buffer.expect : std::nullopt))["buffer"] = index;
  }
  for (const sim::Explanation& explanation : explanations)
    data["explanations"].push_back(Json::parse(to_json(explanation, false)));
  for (std::size_t cta = 0; !explanations.empty() && cta < explanations[0].tmem.size(); ++cta) {
    data["maps"].push_back(map_of(
        {fmt::format("TMEM of CTA {}", cta), used_part(explanations[0].tmem[cta])}, std::nullopt));
  }
  return page_with(data);
}

}  // namespace tcsim::render
