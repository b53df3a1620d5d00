#include "apps/render/views.h"

#include <fmt/format.h>

#include "apps/render/table.h"
#include "sim/launch/report.h"

namespace tcsim::render {
namespace {

std::string row_label(const sim::ArrayView& view, std::size_t row) {
  std::vector<std::size_t> indices;
  for (std::size_t axis = view.axes.size() - 1; axis-- > 0; row /= view.axes[axis].size)
    indices.insert(indices.begin(), view.axes[axis].first + row % view.axes[axis].size);
  return fmt::format("{}", fmt::join(indices, ","));
}

}  // namespace

std::string to_table(const sim::ArrayView& view, const ElementText& text_of, std::size_t most) {
  const auto [cols, first] = view.axes.back();
  const std::size_t rows = cols == 0 ? 0 : view.size() / cols;
  Table table{{""}};
  for (std::size_t col = 0; col < std::min(cols, most); ++col)
    table[0].push_back(std::to_string(first + col));
  for (std::size_t row = 0; row < std::min(rows, most); ++row) {
    table.push_back({row_label(view, row)});
    for (std::size_t col = 0; col < std::min(cols, most); ++col)
      table.back().push_back(text_of(view.at(row * cols + col)));
  }
  return fmt::format(
      "{}: {}{}{}\n{}{}", view.name, view.type_and_shape(), view.is_by_lane ? ", by lane" : "",
      view.is_result ? ", after the instruction" : "", to_text(table, "table"),
      std::max(rows, cols) > most
          ? fmt::format("Only the first {} rows and columns are shown; a slice shows others.\n",
                        most)
          : "");
}

std::string to_list(const sim::ArrayView& view, std::size_t most) {
  constexpr std::size_t kLeastRepeats = 8;
  std::vector<std::string> items;
  for (std::size_t i = 0, size = view.size(); i < size;) {
    if (items.size() == most) return fmt::format("{{{}, ...}}", fmt::join(items, ", "));
    const u64 bits = view.at(i).bits;
    std::size_t repeats = 1;
    while (i + repeats < size && view.at(i + repeats).bits == bits) ++repeats;
    items.push_back(view.type.text(bits));
    if (repeats >= kLeastRepeats) items.back() += fmt::format(" <repeats {} times>", repeats);
    i += repeats >= kLeastRepeats ? repeats : 1;
  }
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

std::string to_text(const sim::Operands& operands, std::size_t most) {
  std::string text = "before" + io::describe_sites({operands.site}).substr(1);
  for (const sim::ArrayView& view :
       operands.matrices.empty() ? operands.registers : operands.matrices) {
    const auto number = [&](const sim::ArrayView::Element& each) {
      return view.type.text(each.bits);
    };
    text += to_table(view, number, most) + '\n';
  }
  return text;
}

}  // namespace tcsim::render
