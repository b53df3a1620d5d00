#include "sim/capture/names.h"

#include "base/files.h"

namespace tcsim::sim {
namespace {

constexpr auto kNowhere = std::string_view::npos;

bool is_name_character(char c) { return std::isalnum(static_cast<u8>(c)) != 0 || c == '_'; }

std::string first_name_in(std::string_view text) {
  const auto* first = std::ranges::find_if(text, is_name_character);
  return {first, std::find_if_not(first, text.end(), is_name_character)};
}

std::string last_name_in(std::string_view text) {
  const auto last = std::find_if(text.rbegin(), text.rend(), is_name_character);
  return {std::find_if_not(last, text.rend(), is_name_character).base(), last.base()};
}

/// The items of the list whose parenthesis `text` starts with, without comments and without what is
/// nested in brackets.
std::vector<std::string> list_items(std::string_view text) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("/*") || rest.starts_with("//") || rest.starts_with("# ")) {
      at = std::min(text.find(rest[1] == '*' ? "*/" : "\n", at), text.size());
    } else if (contains(std::string_view("(<[{"), rest[0])) {
      ++depth;
    } else if (contains(std::string_view(")>]}"), rest[0])) {
      if (--depth == 0) break;
    } else if (depth == 1 && rest[0] == ',') {
      items.emplace_back();
    } else if (depth == 1) {
      items.back() += rest[0];
    }
  }
  if (first_name_in(items.back()).empty()) items.pop_back();
  return items;
}

/// The parameter list after the last mention of `name` that starts at or before `line`.
std::vector<std::string> declared_parameters(std::string_view source, const std::string& name,
                                             u64 line) {
  std::size_t end = 0;
  for (u64 i = 0; i < line && end < source.size(); ++i)
    end = std::min(source.find('\n', end), source.size() - 1) + 1;
  const std::size_t at = source.substr(0, end).rfind(name);
  const std::size_t open =
      at == kNowhere ? at : source.find_first_not_of(" \t\r\n", at + name.size());
  if (open == kNowhere || source[open] != '(') return {};
  return list_items(source.substr(open));
}

std::vector<std::string> names_in_source(const ptx::Module& module, const ptx::Function& kernel) {
  const auto first = std::ranges::find_if(
      kernel.statements, [](const ptx::Statement& statement) { return statement.location >= 0; });
  if (first == kernel.statements.end()) return {};
  const ptx::Location* location = &module.locations[first->location];
  for (std::size_t depth = 0; location->inlined_at >= 0 && depth < module.locations.size(); ++depth)
    location = &module.locations[location->inlined_at];
  const auto file = module.source_files.find(location->file);
  std::error_code absent;
  if (file == module.source_files.end() || !std::filesystem::is_regular_file(file->second, absent))
    return {};

  const bool is_python = file->second.ends_with(".py");
  std::vector<std::string> names;
  for (const std::string& item :
       declared_parameters(io::read_file(file->second), short_name(kernel.name), location->line)) {
    const std::string declaration = item.substr(0, item.find('='));
    if (!is_python) {
      names.push_back(last_name_in(declaration));
    } else if (declaration.find("constexpr") == kNowhere) {
      names.push_back(first_name_in(declaration));
    }
  }
  // Triton adds two pointers to scratch memory. It also drops arguments that are 1 or None, and
  // spreads tuples and descriptors over several parameters; the names then cannot be placed.
  if (is_python) names.resize(names.size() + 2);
  return names.size() == kernel.parameter_count ? names : std::vector<std::string>();
}

}  // namespace

std::vector<std::string> parameter_names(const ptx::Module& module, const ptx::Function& kernel) {
  std::vector<std::string> names;
  try {
    names = names_in_source(module, kernel);
  } catch (const InputError&) {
    names.clear();  // The source is there, but cannot be read.
  }
  names.resize(kernel.parameter_count);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string_view own = kernel.variables[i].name;
    if (!own.ends_with(fmt::format("param_{}", i))) names[i] = own;
  }
  return names;
}

std::vector<std::string> parameter_names_in_triton_ir(std::string_view text) {
  const std::size_t open = text.find('(', text.find("tt.func public"));
  std::vector<std::string> names;
  if (open == kNowhere) return names;
  for (const std::string& item : list_items(text.substr(open))) {
    // A descriptor becomes several parameters, so no name after it can be placed.
    names.push_back(first_name_in(item));
    if (item.find("tensordesc") != kNowhere) break;
  }
  return names;
}

}  // namespace tcsim::sim
