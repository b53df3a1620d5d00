#include "apps/debug/command.h"

namespace tcsim::debug {

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = sim::trimmed(text.substr(word.size()));
  return word;
}

std::optional<std::string_view> take_clause(std::string_view& text, std::string_view key) {
  const std::size_t space = text.rfind(' ');
  const std::string_view before = sim::trimmed(text.substr(0, space));
  if (space == std::string_view::npos || before.substr(before.rfind(' ') + 1) != key)
    return std::nullopt;
  const std::string_view value = text.substr(space + 1);
  text = sim::trimmed(before.substr(0, before.size() - key.size()));
  return value;
}

int parse_small_number(std::string_view text, u64 least) {
  const u64 number = sim::parse_number(text);
  if (number < least || number > std::numeric_limits<int>::max())
    bad_input("{} is out of range; the least is {}", number, least);
  return static_cast<int>(number);
}

Dim3 parse_cta(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() > 3) bad_input("'{}' is not a CTA, such as 1 or 1,0,0", text);
  Dim3 cta{};
  for (std::size_t axis = 0; axis < parts.size(); ++axis)
    cta.at(axis) = parse_small_number(parts[axis]);
  return cta;
}

void take_conditions(std::string_view& text, sim::Breakpoint& breakpoint) {
  for (std::size_t size = 0; size != text.size();) {
    size = text.size();
    if (const auto visit = take_clause(text, "visit"))
      breakpoint.visit = parse_small_number(*visit, 1);
    if (const auto index = take_clause(text, "warp")) breakpoint.warp = parse_small_number(*index);
    if (const auto cta = take_clause(text, "cta")) breakpoint.cta = parse_cta(*cta);
  }
}

sim::ArrayView value_of(Console& console, Arguments arguments) {
  sim::ArrayView view = sim::evaluate(console.debugger, arguments.text);
  if (arguments.type.empty()) return view;
  using Kind = sim::NumberType::Kind;
  const std::size_t letter = std::string_view("xud").find(arguments.type);
  const auto type = arguments.type.size() == 1 && letter != std::string_view::npos
                        ? sim::NumberType{static_cast<Kind>(letter), view.type.bits}
                        : sim::NumberType::find(arguments.type);
  if (!type) bad_input("'/{}' is not x, d, u or a type, such as /bf16", arguments.type);
  return view.as(*type);
}

}  // namespace tcsim::debug
