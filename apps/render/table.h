// Tables of text, as aligned columns, Markdown, CSV or JSON.
#pragma once

#include <string>
#include <vector>

namespace tcsim::render {

/// The first row is the header.
using Table = std::vector<std::vector<std::string>>;

/// `format` is "table", "markdown", "csv" or "json".
std::string to_text(const Table& table, std::string_view format);

}  // namespace tcsim::render
