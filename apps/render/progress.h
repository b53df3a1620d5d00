// A progress line for long jobs.
#pragma once

#include <unistd.h>

#include <chrono>

#include "base/base.h"
#include "base/terminal.h"

namespace tcsim::render {

/// A line on a terminal that says how far a long job has got. A short job, or a pipe, gets none.
class Progress {
 public:
  /// `subject` names the job.
  explicit Progress(std::string_view subject = "") : subject_(io::printable(subject)) {}
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(double fraction) {
    using namespace std::chrono_literals;
    const auto now = Clock::now();
    if (!on_terminal_ || now - start_ < 500ms || now - shown_ < 100ms) return;
    const double spent = std::chrono::duration<double>(now - start_).count();
    const std::string state = fraction > 0 && fraction < 1
                                  ? fmt::format("{:3.0f}% done, about {:.0f} s left",
                                                100 * fraction, spent * (1 - fraction) / fraction)
                                  : fmt::format("running for {:.0f} s", spent);
    fmt::print(stderr, "\r\x1b[K{:.40}{}{}", subject_, subject_.empty() ? "" : ": ", state);
    shown_ = now;
  }

  void clear() {
    if (std::exchange(shown_, {}) != Clock::time_point{}) std::fputs("\r\x1b[K", stderr);
  }

 private:
  using Clock = std::chrono::steady_clock;
  std::string subject_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_{};
};

}  // namespace tcsim::render
