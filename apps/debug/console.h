// The debugger's commands, which have gdb's names where gdb has the same command.
#pragma once

#include "sim/debug/debugger.h"

namespace tcsim::debug {

class Console {
 public:
  /// Guards the launch's own files from `save`: throws if a file may not be written.
  using OutputGuard = std::function<void(const std::filesystem::path&)>;

  explicit Console(sim::Debugger& target, OutputGuard guard = {})
      : debugger(target), guard_output(std::move(guard)) {}

  /// Runs one command, and returns what it prints. Throws InputError or UnsupportedError.
  std::string execute(std::string_view line);
  /// The words that can follow `line`, whose last word may be incomplete.
  std::vector<std::string> complete(std::string_view line);
  /// Whether a word is a command's whole name or one of its short names.
  static bool is_command(std::string_view word);

  sim::Debugger& debugger;
  OutputGuard guard_output;
  bool has_quit = false;
  std::optional<sim::Stop> stop;  ///< Set if the last command moved.
  std::size_t finding = 0;        ///< The one that `access` is about.
};

}  // namespace tcsim::debug
