// Stands in for page protection at the two ends of registered host memory, whose pages also hold
// other data of the process and so cannot be protected.
//
// While the host runs, the bytes that unfinished work writes hold poison, so a load that comes too
// early fails the program's own check. A store that comes too early is found by comparison.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "base/base.h"

namespace tcsim::cuda {

class EdgeGuard {
 public:
  /// Bytes that one piece of work has accessed.
  struct Run {
    u64 address = 0;
    u64 bytes = 0;
    bool is_written = false;

    auto operator<=>(const Run&) const = default;  // NOLINT(*-use-nullptr): a false positive
  };

  /// The guard must be down.
  void add(const Run& run) { runs_.try_emplace(run); }
  /// The guard must be down.
  void remove_if(const std::function<bool(const Run&)>& is_over);

  bool is_empty() const { return runs_.empty(); }

  void raise();
  /// Puts the work's results back. Returns a byte that the host changed meanwhile, if any.
  std::optional<u64> lower();

 private:
  struct Contents {
    std::vector<std::byte> real;
    std::vector<std::byte> shown;
  };

  std::map<Run, Contents> runs_;
  bool is_up_ = false;
};

}  // namespace tcsim::cuda
