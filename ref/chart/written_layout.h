// Parses layouts that users paste in: printed by CuTe or Triton, or named by CUTLASS.
#pragma once

#include <functional>
#include <optional>

#include "ref/chart/chart.h"
#include "ref/layout/swizzle.h"

namespace tcsim::ref {

struct WrittenLayout {
  /// "Sw<3,3,3> o (8,64):(64,1)", "GMMA::Layout_K_SW128_Atom<half_t>" or "#ttg.blocked<{...}>"
  std::string text;
  std::optional<Cell> shape{};  ///< For an atom or an encoding whose text gives no shape.
  std::optional<int> bits{};    ///< The element width, if the text gives none. 16 by default.
};

/// Whether `text` looks like a written layout, as opposed to the name of an instruction.
bool is_written_layout(std::string_view text);

/// The chart's keys are an address for a layout in memory, and a lane, a value and a warp for one
/// in registers. Throws an InputError that says what is wrong with the text.
Chart chart_of(const WrittenLayout& layout);

/// The width in bits of a type, named as in PTX, CUTLASS or Triton.
int bits_of_type(std::string_view name);

/// Charts a tile in memory. `bit_address(row, col)` gives each element's address in bits.
Chart chart_in_memory(std::string title, Cell extent, int bits,
                      const std::function<s64(int, int)>& bit_address);

/// Charts a tile that is stored as consecutive blocks of size `block`, ordered down the rows first,
/// and then swizzled. Each block is row-major or column-major.
Chart chart_of_blocks(std::string title, Cell extent, int bits, Cell block, bool row_major,
                      Swizzle swizzle);

}  // namespace tcsim::ref
