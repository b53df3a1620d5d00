#include "apps/debug/prompt.h"

#include <editline/readline.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstring>
#include <iostream>

#include "base/files.h"
#include "base/terminal.h"

namespace tcsim::debug {
namespace {

constexpr const char* kPrompt = "(tcsim) ";

std::atomic<bool> has_interrupt = false;

/// A terminal's lines, through libedit, whose callbacks have no argument for a context.
class LineEditor {
 public:
  explicit LineEditor(Console& console) {
    current = &console;
    std::setlocale(LC_CTYPE, "");
    rl_readline_name = "tcsim";
    rl_basic_word_break_characters = " ";
    rl_attempted_completion_function = [](const char* partial, int, int end) {
      rl_attempted_completion_over = 1;
      try {
        words = current->complete(std::string_view(rl_line_buffer, end));
      } catch (const Error&) {
        words.clear();
      }
      const bool is_whole = words.size() != 1 || !one_of(words[0].back(), {':', '('});
      rl_completion_append_character = is_whole ? int{' '} : 0;
      return rl_completion_matches(partial, next_word);
    };
  }

  /// An empty line repeats the last command, if that moved the debugger and does not start anew.
  std::optional<std::string> read() {
    errno = 0;
    const std::unique_ptr<char, void (*)(void*)> line(readline(kPrompt), std::free);
    if (!line) {
      std::fputs("\n", stdout);
      return has_interrupt ? std::optional<std::string>("") : std::nullopt;
    }
    if (*line == '\0') return current->stop && !one_of(last_, {"run", "r"}) ? last_ : "";
    add_history(line.get());
    return last_ = line.get();
  }

 private:
  static char* next_word(const char* /*partial*/, int index) {
    return std::cmp_less(index, words.size()) ? strdup(io::printable(words[index]).c_str())
                                              : nullptr;
  }

  static inline Console* current = nullptr;
  static inline std::vector<std::string> words;
  std::string last_;
};

void execute_and_print(Console& console, const std::string& line) {
  has_interrupt = false;
  std::fflush(stdout);
  io::print("{}", console.execute(line));
  std::fflush(stdout);
}

/// Returns whether the command succeeded.
bool try_command(Console& console, const std::string& line) try {
  execute_and_print(console, line);
  return true;
} catch (const Error& error) {
  io::print(stderr, "tcsim: {}\n", error.what());
  return false;
}

void run_script(Console& console, const std::filesystem::path& script) {
  const std::string text = io::read_file(script);
  for (int number = 0; const std::string_view line : split(text, '\n')) {
    ++number;
    if (console.has_quit || line.empty()) continue;
    io::print("{}{}\n", kPrompt, line);
    with_context([&] { return fmt::format("{}:{}", script.string(), number); },
                 [&] { execute_and_print(console, std::string(line)); });
  }
}

void read_terminal(Console& console) {
  std::signal(SIGINT, [](int) { has_interrupt = true; });
  console.debugger.is_interrupted = [] { return has_interrupt.load(); };
  LineEditor editor(console);
  while (!console.has_quit) {
    has_interrupt = false;
    const std::optional<std::string> line = editor.read();
    if (!line) return;
    try_command(console, *line);
  }
}

}  // namespace

bool read_commands(Console& console, const std::filesystem::path& script) {
  if (!script.empty()) run_script(console, script);
  if (isatty(STDIN_FILENO) != 0) {
    read_terminal(console);
    return true;
  }
  bool has_failed = false;
  for (std::string line; !console.has_quit && std::getline(std::cin, line);) {
    io::print("{}{}\n", kPrompt, line);
    has_failed |= !try_command(console, line);
  }
  return console.has_quit || !has_failed;
}

}  // namespace tcsim::debug
