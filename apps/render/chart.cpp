#include "apps/render/chart.h"

#include <fmt/format.h>

#include "apps/render/table.h"
#include "base/json.h"
#include "base/terminal.h"

namespace tcsim::render {
namespace {

using ref::Chart;

/// Light tints of Okabe and Ito's colours, which colour-blind readers can tell apart.
constexpr std::array<u32, 8> kTints{0xf5d999, 0xbbe1f6, 0x99d8c7, 0xf9f4b3,
                                    0x99c7e0, 0xeebf99, 0xebc9dc, 0xdddddd};

u32 tint_of(const Chart& chart, const Chart::Owner& owner) {
  return kTints.at((owner.keys[0] / (chart.keys[0] == "address" ? 16 : 1)) % kTints.size());
}

/// Lists a chart as a table with one row for each owner.
std::pair<std::vector<std::string_view>, std::vector<std::vector<int>>> records_of(
    const Chart& chart) {
  const auto at = static_cast<std::ptrdiff_t>(chart.leading);
  std::vector<std::string_view> header = chart.keys;
  header.insert(header.begin() + at, {"row", "col"});
  std::vector<std::vector<int>> rows;
  for (const Chart::Owner& owner : chart.owners) {
    std::vector<int>& row =
        rows.emplace_back(owner.keys.begin(), owner.keys.begin() + std::ssize(chart.keys));
    row.insert(row.begin() + at, {owner.cell.row, owner.cell.col});
  }
  return {header, rows};
}

std::string as_csv(const Chart& chart) {
  const auto [header, rows] = records_of(chart);
  std::string text = fmt::format("{}\n", fmt::join(header, ","));
  for (const std::vector<int>& row : rows) text += fmt::format("{}\n", fmt::join(row, ","));
  return text;
}

std::string as_json(const Chart& chart) {
  const auto [header, rows] = records_of(chart);
  const nlohmann::ordered_json whole{{"name", chart.name},
                                     {"title", chart.title},
                                     {"rows", chart.extent.row},
                                     {"cols", chart.extent.col},
                                     {"notes", chart.notes},
                                     {"columns", header},
                                     {"owners", rows}};
  return whole.dump() + '\n';
}

struct Grid {
  std::vector<std::vector<const Chart::Owner*>> owners;
  std::vector<std::string> labels;
  std::size_t widest = 3;

  explicit Grid(const Chart& chart) : owners(chart.by_element()) {
    for (const auto& all : owners) {
      std::string& label = labels.emplace_back(all.empty() ? "-" : "");
      for (const Chart::Owner* owner : all)
        label += (label.empty() ? "" : "/") + chart.label(*owner);
      widest = std::max(widest, label.size());
    }
  }
};

std::string caption_of(const Chart& chart) {
  return fmt::format("Each cell is {}, with / between owners.", chart.legend());
}

std::string as_table(const Chart& chart, bool colour) {
  const Grid grid(chart);
  std::string text = fmt::format("{}\n{:4}", io::printable(chart.title), "");
  for (int col = 0; col < chart.extent.col; ++col) text += fmt::format(" {:>{}}", col, grid.widest);
  for (std::size_t i = 0; i < grid.labels.size(); ++i) {
    if (i % chart.extent.col == 0) text += fmt::format("\n{:4}", i / chart.extent.col);
    const std::string cell = fmt::format(" {:>{}}", grid.labels[i], grid.widest);
    const u32 tint = grid.owners[i].empty() ? 0 : tint_of(chart, *grid.owners[i][0]);
    text += colour && tint != 0 ? fmt::format("\x1b[30;48;2;{};{};{}m{}\x1b[0m", tint >> 16,
                                              tint >> 8 & 0xff, tint & 0xff, cell)
                                : cell;
  }
  text += fmt::format("\n{}\n", caption_of(chart));
  for (const std::string& note : chart.notes) text += note + '\n';
  return text;
}

/// Draws both charts side by side, or one above the other if they are too wide for a terminal.
std::string side_by_side(const ChartPair& pair, const std::array<Grid, 2>& grids) {
  constexpr std::size_t kMostWidth = 200;
  const auto [rows, cols] = pair.left.extent;
  std::vector<bool> differs(static_cast<std::size_t>(rows) * cols);
  for (const auto [row, col] : pair.differences) differs[row * cols + col] = true;
  const auto line = [&, cols = cols](const Grid& grid, int row) {
    std::string text = row < 0 ? "    " : fmt::format("{:4}", row);
    for (int col = 0; col < cols; ++col) {
      text +=
          fmt::format(" {:>{}}{}", row < 0 ? std::to_string(col) : grid.labels[row * cols + col],
                      grid.widest, row >= 0 && differs[row * cols + col] ? '*' : ' ');
    }
    return text;
  };
  const bool fits = line(grids[0], -1).size() + line(grids[1], -1).size() <= kMostWidth;
  std::string text;
  for (int row = -1; row < rows; ++row)
    text += line(grids[0], row) + (fits ? " |" + line(grids[1], row) : "") + '\n';
  for (int row = -1; row < rows && !fits; ++row) text += line(grids[1], row) + '\n';
  return text + fmt::format("Cells are {} and {}. A * marks those that disagree.\n",
                            pair.left.legend(), pair.right.legend());
}

std::string as_markdown(const Chart& chart) {
  const Grid grid(chart);
  Table table{{chart.name}};
  for (int col = 0; col < chart.extent.col; ++col) table[0].push_back(std::to_string(col));
  for (std::size_t i = 0; i < grid.labels.size(); ++i) {
    if (i % chart.extent.col == 0) table.push_back({fmt::format("**{}**", i / chart.extent.col)});
    table.back().push_back(grid.labels[i]);
  }
  return fmt::format("{}\n\n{}\n{} {}\n", chart.title, to_text(table, "markdown"),
                     caption_of(chart), fmt::join(chart.notes, " "));
}

std::string as_svg(const Chart& chart) {
  const Grid grid(chart);
  constexpr std::size_t kHeight = 20;
  constexpr std::size_t kLeft = 32;
  const std::size_t width = 7 * grid.widest + 8;
  const std::size_t cols = chart.extent.col;
  const std::size_t bottom = (chart.extent.row + 3) * kHeight;
  std::string text = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="monospace" font-size="11"><rect width="100%" height="100%" fill="#fff"/>)",
      std::max(kLeft + width * cols, 7 * chart.title.size()) + 8, bottom + 8);
  const auto write = [&](std::size_t x, std::size_t y, std::string_view words,
                         std::string_view anchor = "middle") {
    text += fmt::format("<text x=\"{}\" y=\"{}\" text-anchor=\"{}\">{}</text>\n", x, y + 14, anchor,
                        io::escape_xml(words));
  };
  write(4, 0, chart.title, "start");
  write(4, bottom - kHeight, caption_of(chart), "start");
  for (std::size_t i = 0; i < grid.labels.size(); ++i) {
    const std::size_t x = kLeft + i % cols * width;
    const std::size_t y = (i / cols + 2) * kHeight;
    if (i < cols) write(x + width / 2, kHeight, std::to_string(i));
    if (i % cols == 0) write(kLeft / 2, y, std::to_string(i / cols));
    text += fmt::format(
        R"(<rect x="{}" y="{}" width="{}" height="{}" fill="#{:06x}" stroke="#555"/>)", x, y, width,
        kHeight, grid.owners[i].empty() ? 0xffffff : tint_of(chart, *grid.owners[i][0]));
    write(x + width / 2, y, grid.labels[i]);
  }
  return text + "</svg>\n";
}

}  // namespace

std::string to_text(const Chart& chart, std::string_view format, bool colour) {
  if (format == "csv") return as_csv(chart);
  if (format == "json") return as_json(chart);
  if (format == "markdown") return as_markdown(chart);
  if (format == "svg") return as_svg(chart);
  if (format != "table")
    bad_input("'{}' is not a format; the formats are table, csv, json, markdown and svg", format);
  return as_table(chart, colour);
}

std::string to_text(const ChartPair& pair, bool draws) {
  constexpr std::size_t kMostListed = 4;
  const ref::Cell extent = pair.left.extent;
  const std::array<Grid, 2> grids{Grid(pair.left), Grid(pair.right)};
  std::string text = fmt::format("{}\n{}\n", pair.left.title, pair.right.title);
  if (pair.differences.empty())
    return text + fmt::format("They agree on all {} elements.\n", extent.row * extent.col);
  if (draws) text += side_by_side(pair, grids);
  text += fmt::format("They disagree on {} of the {} elements.\n", pair.differences.size(),
                      extent.row * extent.col);
  for (const auto [row, col] :
       std::span(pair.differences).first(std::min(kMostListed, pair.differences.size()))) {
    const auto first_owner = [&, index = row * extent.col + col](const Chart& chart,
                                                                 const Grid& grid) {
      const std::vector<const Chart::Owner*>& owners = grid.owners[index];
      return owners.empty()
                 ? "no owner"
                 : chart.describe(*owners[0]) +
                       (owners.size() > 1 ? fmt::format(" and {} more", owners.size() - 1) : "");
    };
    text += fmt::format("  [{},{}]: {} on the left; {} on the right\n", row, col,
                        first_owner(pair.left, grids[0]), first_owner(pair.right, grids[1]));
  }
  return text;
}

std::string to_json(const ChartPair& pair) {
  std::vector<std::array<int, 2>> cells;
  cells.reserve(pair.differences.size());
  for (const auto [row, col] : pair.differences) cells.push_back({row, col});
  return fmt::format("{{\"left\":{},\"right\":{},\"differences\":{}}}\n", as_json(pair.left),
                     as_json(pair.right), nlohmann::json(cells).dump());
}

std::string list_owners(const Chart& chart) {
  std::string text = chart.title + '\n';
  for (const auto& owners : chart.by_element()) {
    for (const Chart::Owner* owner : owners) {
      text += owner == owners[0]
                  ? fmt::format("  {}[{},{}]: ", chart.name, owner->cell.row, owner->cell.col)
                  : "; ";
      text += chart.describe(*owner) + (owner == owners.back() ? "\n" : "");
    }
  }
  if (chart.owners.empty()) text += "  nothing is there\n";
  for (const std::string& note : chart.notes) text += note + '\n';
  return text;
}

std::string to_text(const std::vector<ref::Verdict>& verdicts) {
  constexpr std::array<std::string_view, 3> kLevels{"ok", "note", "problem"};
  std::string text;
  for (const auto& [level, topic, words] : verdicts)
    text += fmt::format("{:<8}{}: {}\n", kLevels.at(static_cast<std::size_t>(level)), topic, words);
  return text;
}

}  // namespace tcsim::render
