// The map of each hop of an operand, fitted by itself and written in CuTe's notation.
//
// A hop that writes a tile of an input maps the matrix's own coordinates to where it puts them. Any
// other hop maps the coordinates of one MMA's operand to where it finds or puts them. So a tile's
// writer and its reader agree if their maps do.
#pragma once

#include "sim/products/route.h"

namespace tcsim::sim::products {

/// One item for each of Wording::sites_of(spot): nothing if no layout fits, and an empty text if
/// the instruction itself fixes the map. `strides` are the matrix's, and may be unknown.
std::vector<std::optional<std::string>> hop_maps(const Trace& trace, const Spot& spot,
                                                 Contraction::Strides strides);

}  // namespace tcsim::sim::products
