// Output for people. Messages quote names, paths and source lines that strangers may have written,
// so all of it goes through `print`, which keeps those bytes from controlling the terminal.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <exception>
#include <string>

namespace tcsim::io {

/// Returns valid UTF-8 that is safe on a terminal and legal in XML. Invalid bytes become U+FFFD.
/// Control characters other than tab and newline, bidirectional overrides, U+FFFE and U+FFFF are
/// spelled out as `\u001b`, which JSON reads as the same character.
std::string printable(std::string_view text);
/// Makes text printable, and escapes it for an XML element or attribute.
std::string escape_xml(std::string_view text);

template <class... Args>
void print(std::FILE* stream, fmt::format_string<Args...> format, Args&&... args) {
  std::fputs(printable(fmt::format(format, std::forward<Args>(args)...)).c_str(), stream);
}

template <class... Args>
void print(fmt::format_string<Args...> format, Args&&... args) {
  io::print(stdout, format, std::forward<Args>(args)...);
}

/// Identifies the terminal, pipe or file that this process's standard error leads to.
std::string identity_of_stderr();

/// What to tell the user of an exception: its own message, or words in place of "std::bad_alloc".
const char* message_of(const std::exception& error);

}  // namespace tcsim::io
