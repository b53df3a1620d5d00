// Rows of words, for people and for scripts.
#pragma once

#include <string>
#include <vector>

namespace tcsim::render {

/// The first row is the header.
using Table = std::vector<std::vector<std::string>>;

/// `format` is "table", "markdown", "csv" or "json".
std::string to_text(const Table& table, std::string_view format);

}  // namespace tcsim::render
