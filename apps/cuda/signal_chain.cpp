#include "apps/cuda/signal_chain.h"

#include <utility>

#include "base/base.h"

namespace tcsim::cuda {

void SignalChain::install() {
  struct sigaction own {};
  own.sa_sigaction = own_;
  own.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  for (const int signal : {SIGSEGV, SIGTRAP}) {
    struct sigaction old {};
    sigaction(signal, &own, &old);
    if (old.sa_sigaction != own_) programs_handler(signal) = old;
  }
  is_installed_ = true;
}

bool SignalChain::exchange(int signal, const struct sigaction* action, struct sigaction* old) {
  if (!is_installed_ || !one_of(signal, {SIGSEGV, SIGTRAP}) ||
      (action != nullptr && action->sa_sigaction == own_))
    return false;
  struct sigaction& handler = programs_handler(signal);
  const struct sigaction previous = action != nullptr ? std::exchange(handler, *action) : handler;
  if (old != nullptr) *old = previous;
  return true;
}

void SignalChain::pass_on(int signal, siginfo_t* info, void* context, bool sees_sigaction) {
  const struct sigaction handler = programs_handler(signal);
  // A crash handler such as Python's puts back the handler before it, which may be tcsim's, and
  // raises the signal again. That must end the process.
  const bool is_raised_again = info->si_code <= 0 && !sees_sigaction;
  if (handler.sa_handler == SIG_IGN && info->si_code <= 0) return;
  if (one_of(handler.sa_handler, {SIG_DFL, SIG_IGN}) || is_raised_again) {
    is_installed_ = false;
    std::signal(signal, SIG_DFL);
    raise(signal);
    return;
  }
  if ((handler.sa_flags & SA_RESETHAND) != 0) programs_handler(signal) = {};
  if ((handler.sa_flags & SA_SIGINFO) != 0) return handler.sa_sigaction(signal, info, context);
  handler.sa_handler(signal);
}

}  // namespace tcsim::cuda
