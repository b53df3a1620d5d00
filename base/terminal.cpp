#include "base/terminal.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"

namespace tcsim::io {
namespace {

bool is_unsafe(u32 code) {
  const auto in = [code](u32 first, u32 last) { return code >= first && code <= last; };
  return (code < ' ' && code != '\t' && code != '\n') || in(0x7f, 0x9f) || in(0x202a, 0x202e) ||
         in(0x2066, 0x2069) || in(0xfffe, 0xffff);
}

}  // namespace

std::string printable(std::string_view text) {
  using nlohmann::json;
  const auto valid = json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace))
                         .get<std::string>();
  std::string safe;
  for (std::size_t at = 0, length = 0; at < valid.size(); at += length) {
    const int ones = std::countl_one(static_cast<u8>(valid[at]));
    length = std::max(ones, 1);
    u32 code = valid[at] & (0x7f >> ones);
    for (std::size_t i = 1; i < length; ++i) code = code << 6 | (valid[at + i] & 0x3f);
    safe += is_unsafe(code) ? fmt::format("\\u{:04x}", code) : valid.substr(at, length);
  }
  return safe;
}

std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text))
    escaped += one_of(c, {'<', '>', '&', '"', '\t'}) ? fmt::format("&#{};", static_cast<int>(c))
                                                     : std::string{c};
  return escaped;
}

std::string identity_of_stderr() {
  struct stat file {};
  fstat(STDERR_FILENO, &file);
  return fmt::format("{}:{}", file.st_dev, file.st_ino);
}

const char* message_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) == nullptr
             ? error.what()
             : "out of memory: this machine has too little memory for the job, or a limit such as "
               "`ulimit -v` is too low";
}

}  // namespace tcsim::io
