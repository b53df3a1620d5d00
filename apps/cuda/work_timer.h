#pragma once

#include <unistd.h>

#include <chrono>

#include "apps/cuda/context.h"
#include "apps/cuda/log.h"

namespace tcsim::cuda {

/// For `--times`: logs the time that one piece of work takes, less the turns of other work.
class WorkTimer {
 public:
  WorkTimer() { resume(); }

  void resume() {
    start_ = Clock::now();
    reuses_ = Context::get().session.reuses();
  }
  /// Each line has a serial number, since the ledger drops repeats.
  void log(const std::string& work, bool has_ended) const {
    static u64 serial = 0;
    auto& ledger = Context::get().ledger;
    if (!settings().times || !ledger) return;
    ledger->append({{"time",
                     {{"work", work},
                      {"seconds", std::chrono::duration<double>(Clock::now() - start_).count()},
                      {"runs", has_ended ? 1 : 0},
                      {"reused", Context::get().session.reuses() - reuses_}}},
                    {"serial", {getpid(), ++serial}}});
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_;
  u64 reuses_ = 0;
};

}  // namespace tcsim::cuda
