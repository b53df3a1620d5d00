#include "apps/debug/console.h"

#include <fmt/format.h>

#include "apps/debug/command.h"

namespace tcsim::debug {
namespace {

std::span<const Command> commands();

std::string_view name_of(const Command& command) { return split(command.names, ' ')[0]; }

/// A command may be shortened for as long as it stays unique.
const Command& find_command(std::string_view word) {
  std::vector<std::string_view> names;
  const Command* found = nullptr;
  for (const Command& command : commands()) {
    if (contains(split(command.names, ' '), word)) return command;
    if (!command.names.starts_with(word)) continue;
    found = &command;
    names.push_back(name_of(command));
  }
  if (found == nullptr) bad_input("there is no command '{}'; `help` lists them", word);
  if (names.size() > 1) bad_input("'{}' may mean any of: {}", word, fmt::join(names, ", "));
  return *found;
}

std::string help(Console& /*console*/, Arguments arguments) {
  if (!arguments.text.empty()) {
    const Command& command = find_command(arguments.text);
    return fmt::format("{} {}\n{}\n", fmt::join(split(command.names, ' '), ", "), command.usage,
                       command.help);
  }
  std::string text;
  for (const Command& command : commands())
    text += fmt::format("{:<17} {}\n", name_of(command), split(command.help, '\n')[0]);
  return text + "`help COMMAND` says more. At a terminal, an empty line repeats a motion.\n";
}

std::string quit(Console& console, Arguments /*arguments*/) {
  console.has_quit = true;
  return "";
}

std::vector<Command> all_commands() {
  std::vector<Command> all = control_commands();
  std::ranges::copy(inspection_commands(), std::back_inserter(all));
  all.insert(all.end(), {{"help h", "[COMMAND]", "List the commands, or explain one", help},
                         {"quit q exit", "", "Leave, with status 0", quit}});
  return all;
}

std::span<const Command> commands() {
  static const std::vector<Command> all = all_commands();
  return all;
}

}  // namespace

std::string Console::execute(std::string_view line) {
  stop.reset();
  line = sim::trimmed(line);
  if (line.empty() || line[0] == '#') return "";
  const std::string_view word = line.substr(0, line.find_first_of(" \t/"));
  const Command& command = find_command(word.empty() ? line : word);
  Arguments arguments{sim::trimmed(line.substr(word.size())), {}};
  const bool takes_type = command.usage.find("VALUE") != std::string_view::npos;
  // A file's path may begin with a slash too.
  if (takes_type && arguments.text.starts_with('/') &&
      !split(arguments.text, ' ')[0].ends_with(".npy"))
    arguments.type = take_word(arguments.text).substr(1);
  if (command.usage.empty() && !arguments.text.empty())
    bad_input("`{}` takes no argument", name_of(command));
  return command.run(*this, arguments);
}

bool Console::is_command(std::string_view word) {
  return std::ranges::any_of(commands(), [&](const Command& command) {
    return contains(split(command.names, ' '), word);
  });
}

std::vector<std::string> Console::complete(std::string_view line) {
  const std::string_view partial = line.substr(line.rfind(' ') + 1);
  const std::string_view first = line.substr(0, line.find(' '));
  std::vector<std::string> words;
  if (first.size() == line.size() || first == "help") {
    for (const Command& command : commands()) words.emplace_back(name_of(command));
  } else if (one_of(first, {"info", "i"})) {
    words = info_topics();
  } else if (one_of(first, {"break", "b", "tbreak"})) {
    words = {"kernel", "rule", "cta", "warp", "visit"};
    for (const auto& [index, path] : debugger.launch().observed.program().module->source_files)
      words.push_back(path.substr(path.rfind('/') + 1) + ':');
  } else {
    words = {"tile", "tmem", "metadata", "mbarrier", "shared(", "desc("};
    for (const Buffer& buffer : debugger.launch().observed.launch().buffers)
      words.push_back(buffer.name);
  }
  std::erase_if(words, [&](const std::string& each) { return !each.starts_with(partial); });
  return words;
}

}  // namespace tcsim::debug
