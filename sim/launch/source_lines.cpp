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

std::string as_one_short_line(std::string line) {
  if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
  std::ranges::replace_if(
      line, [](u8 byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  line.erase(0, line.find_first_not_of(' '));
  line.erase(line.find_last_not_of(' ') + 1);
  if (line.size() <= kMostQuotedBytes) return line;
  std::size_t end = kMostQuotedBytes;
  while (end != 0 && (line[end] & 0xc0) == 0x80) --end;  // Never split a UTF-8 character.
  return line.substr(0, end) + " ...";
}

}  // namespace

std::vector<std::string> call_chain(const Site& site) {
  std::vector<std::string> chain(site.inlined.size());
  std::ranges::transform(site.inlined, chain.begin(), without_folders);
  return chain;
}

std::string source_line(const Site& site) {
  std::error_code absent;  // The size is then the largest number, as it is for a pipe or a device.
  if (std::filesystem::file_size(site.source_file, absent) > kMostSourceBytes) return "";
  const std::string digits = site.source.substr(site.source.rfind(':') + 1);
  u64 number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  std::ifstream file(site.source_file);
  std::string line;
  std::string opening;  // The statement's start, kept across the continuation lines of an asm.
  for (; number != 0; --number) {
    if (!std::getline(file, line)) return "";
    const std::size_t first = line.find_first_not_of(" \t");
    if (first == std::string::npos || !contains(std::string_view("\":)"), line[first])) {
      opening = line;
    } else if (opening.find('"') == std::string::npos) {
      opening += line.substr(first);
    }
  }
  // nvcc attributes an asm statement to its last line, but the instruction is in the first.
  return as_one_short_line(
      std::move(as_one_short_line(opening).starts_with("asm") ? opening : line));
}

}  // namespace tcsim::io
