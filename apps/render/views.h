// Matrices and registers as text, for `--dump` and the debugger.
#pragma once

#include "sim/inspect/operands.h"

namespace tcsim::render {

using ElementText = std::function<std::string(const sim::ArrayView::Element&)>;

/// A table with a row for each index of the leading axes. It is cut to `most` rows and columns.
std::string to_table(const sim::ArrayView& view, const ElementText& text_of,
                     std::size_t most = ~0UL);
/// The numbers of a view as `{1, 2, 0 <repeats 30 times>}`, cut to `most` items.
std::string to_list(const sim::ArrayView& view, std::size_t most);
/// The matrices of an instruction, or else its registers.
std::string to_text(const sim::Operands& operands, std::size_t most = ~0UL);

}  // namespace tcsim::render
