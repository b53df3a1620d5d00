// Layout charts, which show who holds each element, for terminals, scripts and documents.
#pragma once

#include "ref/chart/tiling.h"

namespace tcsim::render {

/// `format` is "table", "csv", "json", "markdown" or "svg". Only a table can have colour.
std::string to_text(const ref::Chart& chart, std::string_view format, bool colour = false);
/// A line for each element, with all of its owners.
std::string list_owners(const ref::Chart& chart);
std::string to_text(const std::vector<ref::Verdict>& verdicts);

struct ChartPair {
  ref::Chart left;
  ref::Chart right;
  std::vector<ref::Cell> differences{};
};

/// Counts the elements that differ, and lists the first few. `draws` adds both tables, side by side
/// if they fit.
std::string to_text(const ChartPair& pair, bool draws);
std::string to_json(const ChartPair& pair);

}  // namespace tcsim::render
