#include "apps/cli/command_line.h"

#include <charconv>

#include "apps/cli/outputs.h"
#include "base/terminal.h"
#include "gpu/device.h"

namespace tcsim::cli {
namespace {

/// Removes the result files of an earlier run, so that a failure cannot leave a passing report.
void withdraw_earlier_results(const CLI::App& app) {
  for (const CLI::App* chosen : app.get_subcommands()) {
    for (const char* flag : {"--report", "--junit", "--sarif"}) {
      const CLI::Option* option = chosen->get_option_no_throw(flag);
      for (const std::string& file : option != nullptr ? option->results() : CLI::results_t())
        withdraw_results(file);
    }
  }
}

int run_chosen_command(CommandLine& line) try {
  std::error_code removed;
  line.launch.policy.folder = std::filesystem::current_path(removed);
  StreamOutputs streams;
  for (Path* output :
       {&line.launch.out, &line.launch.suite.report, &line.launch.suite.junit, &line.launch.sarif,
        &line.launch.coverage, &line.launch.trace, &line.matrix.out, &line.fuzz.record,
        &line.fuzz.suite.report, &line.fuzz.suite.junit})
    streams.redirect(*output);
  const int status = line.chosen();
  streams.send();
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    bad_input("standard output cannot be written: {}", std::strerror(errno));
  return status;
} catch (const gpu::NoGpu& error) {
  io::print(stderr, "tcsim: {}\n", error.what());
  const char* setting = std::getenv("TCSIM_REQUIRE_GPU");
  const bool required =
      line.gpu.required || (setting != nullptr && setting == std::string_view("1"));
  return required ? kFailed : kUnsupported;
} catch (...) {
  withdraw_earlier_results(line.app);  // A report may have been written before the failure.
  throw;
}

}  // namespace

CLI::App& CommandLine::command(const std::string& name, const std::string& help,
                               std::function<int()> action) {
  return *app.add_subcommand(name, help)
              ->group(heading)
              ->callback([this, action = std::move(action)] { chosen = action; });
}

CLI::Validator count(u64 least, u64 most) {
  const auto check = [=](std::string& text) {
    std::string digits = text;
    std::erase_if(digits, [](char c) { return c == ',' || c == '_'; });
    const char* end = digits.data() + digits.size();
    u64 value = 0;
    double real = 0;
    const auto whole = [&](std::from_chars_result result) {
      return result.ec == std::errc{} && result.ptr == end;
    };
    const bool hex = digits.starts_with("0x") || digits.starts_with("0X");
    bool valid = whole(std::from_chars(digits.data() + (hex ? 2 : 0), end, value, hex ? 16 : 10));
    if (!valid && whole(std::from_chars(digits.data(), end, real)) && real >= 0 && real < 0x1p64) {
      value = static_cast<u64>(real);
      valid = static_cast<double>(value) == real;
    }
    if (!valid || value < least || value > most)
      return fmt::format("'{}' is not a whole number from {} to {}", text, least, most);
    text = std::to_string(value);
    return std::string();
  };
  return {check, ""};
}

void path_option(CLI::App& app, const std::string& name, Path& to, const std::string& help,
                 bool required) {
  app.add_option_function<std::string>(
         name, [&to](const std::string& text) { to = text; }, help)
      ->type_name("PATH")
      ->required(required);
}

void threads_option(CLI::App& app, int& to) {
  app.add_option("--threads", to, "Host threads (default: every core)")
      ->transform(count(0, 1 << 16));
}

int execute(int argc, char** argv) {
  CommandLine line;
  line.app.set_version_flag("--version", "tcsim " TCSIM_VERSION);
  line.app.require_subcommand(0, 1);
  line.app.footer(
      "Exit status: 0 done, 1 a mismatch or an error finding, 2 bad input, 3 unsupported or no "
      "GPU.");
  add_launch_commands(line);
  add_reference_commands(line);

  // What follows "--" is the user's program and its arguments, which CLI11 must not parse.
  if (argc > 1 && one_of(std::string_view(argv[1]), {"exec", "build", "debug", "diff", "record"})) {
    char** dashes = std::find(argv, argv + argc, std::string_view("--"));
    line.launch.program.assign(std::min(dashes + 1, argv + argc), argv + argc);
    argc = static_cast<int>(dashes - argv);
  }
  try {
    line.app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream complaint;
    if (line.app.exit(error, std::cout, complaint) == 0) return kDone;
    io::print(stderr, "{}", complaint.str());
    withdraw_earlier_results(line.app);
    return kBadInput;
  }
  withdraw_earlier_results(line.app);
  if (line.chosen) return run_chosen_command(line);
  io::print(stderr, "{}", line.app.help());
  return kBadInput;
}

}  // namespace tcsim::cli
