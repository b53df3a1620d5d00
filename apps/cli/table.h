// Rows of words, for people and for scripts.
#pragma once

#include <string>
#include <vector>

namespace tcsim::cli {

/// The first row is the header.
using Table = std::vector<std::vector<std::string>>;

/// `format` is "table", "markdown", "csv" or "json".
std::string render(const Table& table, std::string_view format);

}  // namespace tcsim::cli
