// Puts a handler of tcsim's in front of the program's own for SIGSEGV and SIGTRAP.
#pragma once

#include <array>
#include <csignal>

namespace tcsim::cuda {

class SignalChain {
 public:
  using Handler = void (*)(int signal, siginfo_t* info, void* context);

  explicit SignalChain(Handler own) : own_(own) {}

  /// Installs tcsim's handler, or puts it back if the program has replaced it unseen.
  void install();
  /// As HostHooks::on_sigaction.
  bool exchange(int signal, const struct sigaction* action, struct sigaction* old);
  /// Does with a signal what the program would. `sees_sigaction` says whether the program's calls
  /// of sigaction come to exchange().
  void pass_on(int signal, siginfo_t* info, void* context, bool sees_sigaction);

 private:
  struct sigaction& programs_handler(int signal) {
    return programs_.at(signal == SIGTRAP ? 1 : 0);
  }

  Handler own_;
  bool is_installed_ = false;
  std::array<struct sigaction, 2> programs_{};
};

}  // namespace tcsim::cuda
