// A layout as a table for printing: each element of a matrix, and the places that hold it.
// `tcsim layout` and `tcsim tile` print charts; the simulator does not use them.
#pragma once

#include "ref/layout/fragment.h"

namespace tcsim::ref {

struct Chart {
  struct Owner {
    std::array<int, 4> keys{};
    Cell cell;
  };

  std::string name;  ///< The operand's name, such as "A".
  std::string title;
  Cell extent;
  /// The names of an owner's keys, such as lane, register and bit.
  std::vector<std::string_view> keys;
  std::size_t leading = 3;      ///< How many keys a table prints before row and col.
  std::vector<Owner> owners{};  ///< An element may have several owners, or none.
  std::vector<std::string> notes{};

  bool holds(Cell cell) const {
    return cell.row >= 0 && cell.row < extent.row && cell.col >= 0 && cell.col < extent.col;
  }
  /// Keeps only the owners for which `key` (a key's name, "row" or "col") equals `value`. Throws
  /// InputError if the chart has no such key.
  void keep(std::string_view key, int value);
  /// An owner in words: "lane 4, register 0, bit 16".
  std::string describe(const Owner& owner) const;
  /// An owner in short form, to fit a cell of a grid: "4:0.16".
  std::string label(const Owner& owner) const;
  /// The key to label(): "lane:register.bit".
  std::string legend() const;
  /// The owners of each element, row by row.
  std::vector<std::vector<const Owner*>> by_element() const;
};

}  // namespace tcsim::ref
