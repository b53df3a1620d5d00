#include "apps/cli/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <optional>

#include "base/base.h"
#include "base/terminal.h"

namespace tcsim::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::array kRelayedSignals{SIGINT, SIGTERM, SIGHUP};

/// Forks, with a pipe between the two processes. Each gets one end: the child's is `child_end`.
std::pair<pid_t, int> fork_with_pipe(std::size_t child_end) {
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) unsupported("cannot start a process: {}", std::strerror(errno));
  const std::size_t own = child == 0 ? child_end : 1 - child_end;
  close(ends.at(1 - own));
  return {child, ends.at(own)};
}

void send_number(int pipe, int number) { std::ignore = write(pipe, &number, sizeof number); }

/// Forwards to a program the signals that were sent to tcsim alone. A signal that was sent to the
/// whole process group, as Ctrl-C is, has reached the program already, and a handler cannot tell
/// the two cases apart. So the handler passes each signal to a helper process in the same group,
/// which forwards it unless the helper received the signal too.
class SignalRelay {
 public:
  explicit SignalRelay(pid_t program) {
    std::tie(helper_, to_helper) = fork_with_pipe(0);
    if (helper_ == 0) relay(to_helper, program);
    for (std::size_t i = 0; i < kRelayedSignals.size(); ++i) {
      previous_.at(i) = std::signal(kRelayedSignals.at(i),
                                    [](int received) { send_number(to_helper, received); });
    }
  }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay() {
    for (std::size_t i = 0; i < kRelayedSignals.size(); ++i)
      std::signal(kRelayedSignals.at(i), previous_.at(i));
    close(to_helper);
    waitpid(helper_, nullptr, 0);
  }

 private:
  [[noreturn]] static void relay(int from_parent, pid_t program) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : kRelayedSignals) sigaddset(&signals, signal);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    for (int received = 0; read(from_parent, &received, sizeof received) > 0;) {
      sigemptyset(&signals);
      sigaddset(&signals, received);
      constexpr timespec kPatience{.tv_sec = 0, .tv_nsec = 20'000'000};
      if (sigtimedwait(&signals, nullptr, &kPatience) < 0) kill(program, received);
    }
    _exit(0);
  }

  static inline std::atomic<int> to_helper = -1;
  pid_t helper_ = 0;
  std::array<void (*)(int), kRelayedSignals.size()> previous_{};
};

/// Sends SIGKILL to the children of `parent`, and returns their executables.
std::set<std::string> kill_children(pid_t parent) {
  std::set<std::string> killed;
  std::error_code gone;
  for (const auto& process : std::filesystem::directory_iterator("/proc", gone)) {
    const auto id = static_cast<pid_t>(std::strtol(process.path().filename().c_str(), nullptr, 10));
    std::string line;
    for (std::ifstream status(process.path() / "status"); std::getline(status, line);) {
      if (line.starts_with("PPid:")) break;
    }
    if (id <= 0 || line != fmt::format("PPid:\t{}", parent)) continue;
    if (const auto program = read_symlink(process.path() / "exe", gone); !gone)
      killed.insert(program);
    kill(id, SIGKILL);
  }
  return killed;
}

/// The process between tcsim and a program. It is a subreaper, so every orphan among the program's
/// descendants becomes its child, and it closes its pipe when none is left. If tcsim dies first,
/// the supervisor kills them all.
///
/// Its pipe carries the program's process id, and then the wait status or minus exec's errno.
class Supervisor {
 public:
  Supervisor(std::vector<std::string>& command, const ScratchFolder& scratch) {
    const pid_t tcsim = getpid();
    std::tie(process_, pipe_) = fork_with_pipe(1);
    if (process_ == 0) supervise(start(command), tcsim, scratch);
  }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
    close(pipe_);
  }

  /// Waits briefly for a number, or for the end of the last process.
  bool has_news() const {
    pollfd readable{pipe_, POLLIN, 0};
    return poll(&readable, 1, 50) > 0;
  }
  int receive() const {
    int number = 0;
    if (read(pipe_, &number, sizeof number) != sizeof number)
      unsupported("the process that supervised the program was killed");
    return number;
  }
  std::set<std::string> kill_orphans() const { return kill_children(process_); }

 private:
  /// The program inherits tcsim's own signal mask and treatment of SIGCHLD.
  pid_t start(std::vector<std::string>& command) const {
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(),
                           [](std::string& word) { return word.data(); });
    sigset_t all;
    sigset_t inherited;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited);
    const auto on_child = std::signal(SIGCHLD, SIG_DFL);  // SIG_IGN would discard exit statuses.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t program = fork();
    if (program > 0) return program;
    if (program == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      send_number(pipe_, getpid());
      std::signal(SIGCHLD, on_child);
      sigprocmask(SIG_SETMASK, &inherited, nullptr);
      execvp(arguments[0], arguments.data());
    }
    send_number(pipe_, -errno);
    _exit(1);
  }

  [[noreturn]] void supervise(pid_t program, pid_t tcsim, const ScratchFolder& scratch) const {
    setpgid(0, 0);  // To outlive a SIGKILL for tcsim's whole process group.
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, SIGCHLD);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) >= 0;) {
      if (ended == program) send_number(pipe_, status);
      if (ended != 0) continue;
      if (getppid() != tcsim) kill_children(getpid());
      sigwaitinfo(&wake, nullptr);
    }
    // The supervisor stays until tcsim kills it, in case tcsim dies before cleaning up.
    close(pipe_);
    while (getppid() == tcsim) sigwaitinfo(&wake, nullptr);
    std::error_code ignored;
    remove_all(scratch.path, ignored);
    _exit(0);
  }

  pid_t process_ = 0;
  int pipe_ = -1;
};

/// Waits for the processes that outlive a program, and kills them after `patience` of inactivity.
std::set<std::string> await_orphans(const Supervisor& supervisor, std::chrono::seconds patience,
                                    const std::function<bool()>& is_active) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  auto deadline = start + patience;
  std::set<std::string> stopped;
  for (bool has_told = false; !supervisor.has_news();) {
    if (is_active() && stopped.empty()) deadline = Clock::now() + patience;
    if (Clock::now() > start + 2s && !std::exchange(has_told, true))
      io::print(stderr, "tcsim: waiting for the processes that the program left running\n");
    if (Clock::now() > deadline) stopped.merge(supervisor.kill_orphans());
    if (Clock::now() > deadline + 10s) break;  // Another user's process cannot be killed.
  }
  return stopped;
}

std::string variable_or_empty(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

void set_list(const char* variable, const std::string& first, const std::string& second) {
  setenv(variable, (first + (first.empty() || second.empty() ? "" : ":") + second).c_str(), 1);
}

}  // namespace

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "tcsim-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) bad_input("{}: {}", name, std::strerror(errno));
  path = std::filesystem::absolute(name);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path, ignored);
}

std::filesystem::path link_libraries(const ScratchFolder& scratch, const std::string& needed) {
  const auto libraries =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/tcsim";
  if (!exists(libraries / needed)) unsupported("{} is missing from {}", needed, libraries.string());
  create_directory_symlink(libraries, scratch.path / "lib");
  return scratch.path / "lib";
}

void prepend_to_variable(const char* variable, const std::string& entry) {
  set_list(variable, entry, variable_or_empty(variable));
}

void append_to_variable(const char* variable, const std::string& entry) {
  set_list(variable, variable_or_empty(variable), entry);
}

ProgramEnd run_program(std::vector<std::string> command, const ScratchFolder& scratch,
                       const std::function<bool()>& is_active) {
  const Supervisor supervisor(command, scratch);
  int status = supervisor.receive();
  if (const pid_t program = status; program > 0) {
    const SignalRelay relay(program);
    while (!supervisor.has_news()) {
      if (is_active) is_active();
    }
    status = supervisor.receive();
  }
  if (status < 0) bad_input("{}: {}", command[0], std::strerror(-status));
  if (!WIFEXITED(status))
    io::print(stderr, "tcsim: {} ended with: {}\n", command[0], strsignal(WTERMSIG(status)));
  ProgramEnd end{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), {}};
  // After a failure the verdict cannot be 0, so the rest get only a moment to clean up.
  if (is_active) {
    end.stopped = await_orphans(supervisor, status == 0 ? 10s : 1s,
                                [&] { return is_active() && status == 0; });
  }
  return end;
}

}  // namespace tcsim::cli
