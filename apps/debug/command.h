// A row of the table of commands, and the parsing of the arguments that commands share.
#pragma once

#include "apps/debug/console.h"
#include "sim/debug/values.h"

namespace tcsim::debug {

/// What follows a command's name.
struct Arguments {
  std::string_view text;
  std::string_view type;  ///< The "f16" of "print/f16".
};

struct Command {
  std::string_view names;  ///< Separated by spaces, the whole name first.
  std::string_view usage;  ///< Empty if the command takes no argument.
  std::string_view help;
  std::string (*run)(Console&, Arguments);
};

/// The commands that set breakpoints, and those that move through the launch.
std::vector<Command> control_commands();
/// The commands that print values and the machine's state.
std::vector<Command> inspection_commands();
/// The words that can follow `info`.
std::vector<std::string> info_topics();

/// Takes the first word off the text, and returns it.
std::string_view take_word(std::string_view& text);
/// Takes `key VALUE` off the end of the text, and returns the value.
std::optional<std::string_view> take_clause(std::string_view& text, std::string_view key);
/// Takes the clauses `cta X,Y,Z`, `warp N` and `visit N` off the end of the text.
void take_conditions(std::string_view& text, sim::Breakpoint& breakpoint);
int parse_small_number(std::string_view text, u64 least = 0);
Dim3 parse_cta(std::string_view text);
/// Evaluates the arguments as an expression, and views it as their type if they have one.
sim::ArrayView value_of(Console& console, Arguments arguments);

}  // namespace tcsim::debug
