// Finds a layout in CuTe's notation for a table of offsets.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/base.h"

namespace tcsim::ref {

/// The shortest layout, with at most one swizzle, that maps (row, column) to the offsets, which are
/// listed row by row: "Sw<3,3,3> o (16,16):(64,1)". The first offset is left out, unless it matters
/// to the swizzle. The last size of a mode may reach beyond the table. If there is no such layout,
/// a linear one is given by the offsets of each bit of the row and of the column: "the XOR of
/// [9,18] and [1,2,4]".
std::optional<std::string> fit_layout(std::span<const s64> offsets, std::size_t rows);

}  // namespace tcsim::ref
