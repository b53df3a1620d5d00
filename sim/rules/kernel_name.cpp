#include "sim/rules/kernel_name.h"

#include <cxxabi.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include <charconv>
#include <memory>

#include "base/base.h"

namespace tcsim::sim {
namespace {

std::string_view mangled_part(std::string_view symbol) {
  return symbol.starts_with("_Z") ? symbol.substr(2) : "";
}

/// Takes a mangled name, nested or not, off `text`, and returns its identifiers. The demangler
/// refuses names as long as CUTLASS's.
std::vector<std::string_view> take_name(std::string_view& text) {
  const bool is_nested = text.starts_with('N');
  text.remove_prefix(std::min(text.find_first_not_of("NL"), text.size()));
  if (const std::size_t end = text.find('_'); is_nested && text.starts_with('S') && end < 4)
    text.remove_prefix(end + 1);  // A substitution stands for a namespace that came earlier.
  std::vector<std::string_view> parts;
  while (!text.empty() && std::isdigit(static_cast<u8>(text[0])) != 0 &&
         (is_nested || parts.empty())) {
    std::size_t length = 0;
    text.remove_prefix(std::from_chars(text.begin(), text.end(), length).ptr - text.data());
    parts.push_back(text.substr(0, length));
    text.remove_prefix(parts.back().size());
    if (is_nested && text.starts_with('L')) text.remove_prefix(1);  // Marks a static function.
  }
  return parts;
}

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

/// What follows the name in the demangled symbol: "<float,128>(float*)". Empty if it is not known.
std::string signature_of(std::string_view symbol) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, nullptr), std::free);
  const std::string text = demangled ? without_spaces(demangled.get()) : "";
  const std::string name = short_name(symbol);
  const std::size_t at = std::min(text.find(name + '<'), text.find(name + '('));
  return at == std::string::npos ? "" : text.substr(at + name.size());
}

}  // namespace

std::string short_name(std::string_view symbol) {
  std::string_view rest = mangled_part(symbol);
  const auto parts = take_name(rest);
  return std::string(parts.empty() ? symbol : parts.back());
}

std::string qualified_name(std::string_view symbol) {
  std::string_view rest = mangled_part(symbol);
  auto parts = take_name(rest);
  std::erase_if(parts, [](std::string_view part) {
    return part.starts_with("_GLOBAL__N") || part.starts_with("_INTERNAL_");
  });
  return parts.empty() ? std::string(symbol) : fmt::format("{}", fmt::join(parts, "::"));
}

std::string kernel_title(std::string_view symbol) {
  std::string_view rest = mangled_part(symbol);
  if (take_name(rest).empty() || !rest.starts_with('I') || rest.starts_with("IL"))
    return short_name(symbol);
  rest.remove_prefix(1);
  const auto argument = take_name(rest);
  return short_name(symbol) + (argument.empty() ? "" : fmt::format("<{}>", argument.back()));
}

bool matches_kernel(const std::string& pattern, std::string_view symbol) {
  const std::string wanted = without_spaces(pattern);
  const auto matches = [&](const std::string& name) {
    return fnmatch(wanted.c_str(), name.c_str(), 0) == 0;
  };
  if (matches(without_spaces(std::string(symbol))) || matches(kernel_title(symbol))) return true;
  const std::string signature =
      wanted.find_first_of("<(") == std::string::npos ? "" : signature_of(symbol);
  const std::string arguments = signature.substr(0, signature.rfind(">(") + 1);
  for (std::string name = "::" + qualified_name(symbol);; name.erase(0, name.find("::") + 2)) {
    if (matches(name) || matches(name + arguments) || matches(name + signature)) return true;
    if (name.find("::") == std::string::npos) return false;
  }
}

}  // namespace tcsim::sim
