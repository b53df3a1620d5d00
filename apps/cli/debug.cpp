// debug: finds or records the launches, and hands them to a front end of apps/debug.
#include <fcntl.h>
#include <unistd.h>

#include "apps/cli/outputs.h"
#include "apps/debug/dap_server.h"
#include "apps/debug/prompt.h"
#include "base/files.h"
#include "base/json.h"
#include "base/terminal.h"
#include "sim/launch/launch_folders.h"
#include "sim/launch/report.h"
#include "sim/rules/review.h"

namespace tcsim::cli {
namespace {

/// Points a standard stream at a file for the length of a scope.
class Redirection {
 public:
  Redirection(int stream, const Path& file, int mode)
      : stream_(stream), saved_(fcntl(stream, F_DUPFD_CLOEXEC, 3)) {
    std::fflush(nullptr);
    const int opened = open(file.c_str(), mode | O_CLOEXEC, 0600);
    dup2(opened, stream);
    close(opened);
  }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  ~Redirection() {
    std::fflush(nullptr);
    dup2(saved_, stream_);
    close(saved_);
  }

 private:
  int stream_;
  int saved_;
};

/// The launches to debug, and the debugger on them.
class DebugTarget {
 public:
  /// A program runs here to its end under `exec`, which saves its launches.
  DebugTarget(ExecFlags exec_flags, LaunchFlags flags)
      : flags_(std::move(flags)), review_(flags_.policy) {
    if (flags_.program.empty() == flags_.launches.empty())
      bad_input("name either a launch, or a program after two dashes: debug -- PROGRAM");
    const Inputs inputs(flags_);
    if (flags_.program.empty()) {
      files_ = io::find_launches(flags_.launches);
    } else {
      record(std::move(exec_flags));
    }
    sim::Recording recording{{}, [this](std::size_t index) { return load_launch(index); }};
    for (const Path& file : files_)
      recording.names.push_back(absolute(file).parent_path().filename());
    debugger_.emplace(
        std::move(recording), flags_.options,
        [this](const Finding& finding, std::string_view kernel) { return judge(finding, kernel); });
    console_.emplace(*debugger_, [inputs](const Path& file) { inputs.require_distinct(file); });
    if (!flags_.program.empty()) return;
    Launch first = load_launch(0);
    const sim::LoadedLaunch loaded(first);  // A launch that cannot start is refused at once.
  }

  debug::Console& console() { return *console_; }

 private:
  void record(ExecFlags exec_flags) {
    if (flags_.arch.empty()) flags_.arch = "sm_90a";
    exec_flags.capture = scratch_.emplace().path / "launches";
    exec_flags.keeps_capture = false;
    const Redirection no_input(STDIN_FILENO, "/dev/null", O_RDONLY);
    exec(exec_flags, flags_);
    const u64 count = io::last_number_in(exec_flags.capture);
    if (count != 0) files_ = io::find_launches({exec_flags.capture});
    if (count == exec_flags.most_captures) {
      io::print(stderr,
                "tcsim: note: only the first {} launches can be debugged; choose others with "
                "--only, or raise --max-captures\n",
                count);
    }
  }

  Launch load_launch(std::size_t index) const {
    if (flags_.program.empty()) return load(files_[index], flags_.launches[0], flags_);
    Launch launch = load(files_[index], files_[index], {});
    launch.source_folders.reset();  // The user has run the program, so its sources may be quoted.
    // A type is for those of the program's launches that have its buffer.
    for (const std::string& given : flags_.types) {
      const std::size_t equals = given.rfind('=');
      if (equals == std::string::npos ||
          std::ranges::count(launch.buffers, given.substr(0, equals), &Buffer::name) != 0)
        give_type(launch, given);
    }
    return launch;
  }

  std::optional<Severity> judge(const Finding& finding, std::string_view kernel) const {
    Report report;
    report.findings.push_back(finding);
    nlohmann::ordered_json entry = io::describe(report, kernel);
    sim::Review(review_).apply(entry);
    if (entry["findings"].empty()) return std::nullopt;
    return sim::has_error(entry["findings"]) ? Severity::error : Severity::warning;
  }

  LaunchFlags flags_;
  sim::Review review_;
  std::optional<ScratchFolder> scratch_;
  std::vector<Path> files_;
  std::optional<sim::Debugger> debugger_;
  std::optional<debug::Console> console_;
};

/// Lays the arguments of an editor's `launch` request over the flags.
void take_arguments(const io::JsonView& arguments, ExecFlags& exec_flags, LaunchFlags& flags) {
  const auto strings = [&](const char* key, auto& to) {
    const std::optional<io::JsonView> list = arguments.find(key);
    for (const io::JsonView& item : list ? list->items() : std::vector<io::JsonView>())
      to.emplace_back(item.string());
  };
  if (const auto folder = arguments.find("cwd")) {
    std::filesystem::current_path(folder->string());
    flags.policy.folder = std::filesystem::current_path();
  }
  if (const auto launch = arguments.find("launch")) flags.launches = {launch->string()};
  if (const auto program = arguments.find("program")) {
    flags.program = {program->string()};
    strings("args", flags.program);
  }
  if (const auto arch = arguments.find("arch")) flags.arch = arch->string();
  if (const auto only = arguments.find("only")) exec_flags.only = only->string();
  if (const auto seed = arguments.find("seed")) flags.options.seed = seed->as<u64>();
  strings("as", flags.types);
  strings("readFrom", flags.read_from);
}

}  // namespace

int run_debugger(const DebugFlags& flags, const ExecFlags& exec_flags,
                 const LaunchFlags& launch_flags) {
  std::optional<DebugTarget> target;
  if (!flags.dap) {
    debug::Console& console = target.emplace(exec_flags, launch_flags).console();
    return debug::read_commands(console, flags.script) ? kDone : kBadInput;
  }
  debug::serve_dap([&](const nlohmann::json& arguments, std::string& output) -> debug::Console& {
    ExecFlags own_exec = exec_flags;
    LaunchFlags own = launch_flags;
    take_arguments(io::JsonView(arguments), own_exec, own);
    const ScratchFolder scratch;
    const Path log = scratch.path / "output";
    {
      const Redirection out(STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_APPEND);
      const Redirection errors(STDERR_FILENO, log, O_WRONLY | O_APPEND);
      target.emplace(own_exec, own);
    }
    output = io::read_file(log);
    return target->console();
  });
  return kDone;
}

}  // namespace tcsim::cli
