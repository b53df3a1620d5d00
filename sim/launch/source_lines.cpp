#include "sim/launch/source_lines.h"

#include <charconv>
#include <fstream>

#include "base/base.h"

namespace tcsim::io {
namespace {

constexpr std::uintmax_t kMostSourceBytes = 64 << 20;
constexpr std::size_t kMostQuotedBytes = 160;

std::string without_folders(const std::string& place) {
  return place.substr(place.find_last_of("/\\") + 1);
}

std::string fit_for_terminal(std::string line) {
  if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
  std::ranges::replace_if(
      line, [](u8 byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  line.erase(0, line.find_first_not_of(' '));
  line.erase(line.find_last_not_of(' ') + 1);
  if (line.size() <= kMostQuotedBytes) return line;
  std::size_t end = kMostQuotedBytes;
  while (end != 0 && (line[end] & 0xc0) == 0x80) --end;  // Not within a UTF-8 character.
  return line.substr(0, end) + " ...";
}

}  // namespace

std::vector<std::string> call_chain(const Site& site) {
  std::vector<std::string> chain(site.inlined.size());
  std::ranges::transform(site.inlined, chain.begin(), without_folders);
  return chain;
}

std::string source_line(const Site& site) {
  const auto place = std::ranges::find(site.inlined, site.source, without_folders);
  const std::size_t colon = place == site.inlined.end() ? std::string::npos : place->rfind(':');
  if (colon == std::string::npos) return "";
  const std::filesystem::path path = place->substr(0, colon);
  std::error_code absent;  // The size is then the largest number, as it is for a pipe or a device.
  if (std::filesystem::file_size(path, absent) > kMostSourceBytes) return "";
  u64 number = 0;
  std::from_chars(place->data() + colon + 1, place->data() + place->size(), number);
  std::ifstream file(path);
  std::string line;
  std::string opening;  // Of the statement, if its later lines are those of an asm's lists.
  for (; number != 0; --number) {
    if (!std::getline(file, line)) return "";
    const std::size_t first = line.find_first_not_of(" \t");
    if (first == std::string::npos || !contains(std::string_view("\":)"), line[first])) {
      opening = line;
    } else if (opening.find('"') == std::string::npos) {
      opening += line.substr(first);
    }
  }
  // nvcc gives an asm statement its last line, which says least.
  return fit_for_terminal(std::move(fit_for_terminal(opening).starts_with("asm") ? opening : line));
}

}  // namespace tcsim::io
