#include "ref/chart/difference.h"

#include <map>

namespace tcsim::ref {
namespace {

using Holder = std::array<int, 4>;

std::string_view storage_of(const Chart& chart) {
  return chart.keys[0] == "address"     ? "shared memory"
         : chart.keys[0] == "tmem_lane" ? "TMEM"
                                        : "registers";
}

/// The owners of each element, normalised so that charts with different keys can be compared.
std::vector<std::vector<Holder>> holders_of(const Chart& chart) {
  const auto key = [&](const Chart::Owner& owner, std::string_view name) {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(chart.keys, name) - chart.keys.begin());
    return index < chart.keys.size() ? owner.keys.at(index) : 0;
  };
  const auto place_in_thread = [&](const Chart::Owner& owner) {
    return std::pair(owner.keys[1], key(owner, "bit"));
  };
  std::map<std::pair<int, int>, int> values;
  int lowest = chart.owners.empty() ? 0 : chart.owners[0].keys[0];
  for (const Chart::Owner& owner : chart.owners) {
    values[place_in_thread(owner)];
    lowest = std::min(lowest, owner.keys[0]);
  }
  for (int next = 0; auto& [place, value] : values) value = next++;

  std::vector<std::vector<Holder>> all;
  for (const std::vector<const Chart::Owner*>& owners : chart.by_element()) {
    std::vector<Holder>& holders = all.emplace_back();
    for (const Chart::Owner* owner : owners) {
      Holder& holder = holders.emplace_back(owner->keys);
      if (storage_of(chart) == "registers")
        holder = {holder[0] + kWarpSize * key(*owner, "warp"), values[place_in_thread(*owner)]};
      if (storage_of(chart) == "shared memory") holder[0] -= lowest;
    }
    std::ranges::sort(holders);
  }
  return all;
}

}  // namespace

std::vector<Cell> differences(const Chart& left, const Chart& right) {
  if (left.extent != right.extent) {
    bad_input("one layout is {} x {}, and the other {} x {}", left.extent.row, left.extent.col,
              right.extent.row, right.extent.col);
  }
  if (storage_of(left) != storage_of(right))
    bad_input("one layout is in {}, and the other in {}", storage_of(left), storage_of(right));
  const std::vector<std::vector<Holder>> first = holders_of(left);
  const std::vector<std::vector<Holder>> second = holders_of(right);
  std::vector<Cell> cells;
  for (int i = 0; i < std::ssize(first); ++i) {
    if (first[i] != second[i]) cells.push_back({i / left.extent.col, i % left.extent.col});
  }
  return cells;
}

}  // namespace tcsim::ref
