// How the processes of a program report to whoever gives the verdict on it.
//
// The ledger is a file that each process maps as it starts. Writing to it then needs no descriptor,
// permission or disk space, so nothing that a program does to itself can silence it.
// A process marks work as begun before running it, and clears the mark after logging the results.
// A mark that outlives its process therefore stands for work that was never checked.
#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <unordered_set>

#include "base/base.h"

namespace tcsim::sim {

/// Any thread of any process may use a ledger at any time.
class Ledger {
  struct Slot;

 public:
  /// Work that has begun. Destroying the mark records that the work has ended.
  using Mark = std::shared_ptr<Slot>;

  /// Maps the file, and first creates it if `is_new`. Throws InputError.
  explicit Ledger(const std::filesystem::path& file, bool is_new = false);

  /// `work` names the work in messages, such as "the kernel gemm". Throws UnsupportedError if the
  /// ledger is closed.
  Mark begin(std::string_view work);
  /// Records that marked work cannot end until other work, or the host, does something.
  static void set_waiting(const Mark& mark);
  void count_launch();
  /// Adds an entry, as verdict.h describes, as one line. A repeat of an unread line is dropped.
  void append(const nlohmann::ordered_json& entry);

  /// Removes and returns the lines so far, with one more that counts the launches.
  std::string take();
  /// Whether any process is running work now.
  bool is_busy() const;
  /// The last `take`. It adds a line for each mark that another process has left.
  std::string close();

 private:
  struct Shared;
  class Lock;

  std::shared_ptr<Shared> shared_;
  std::unordered_set<std::string> unread_;  ///< The lines that this process has appended.
  u64 takes_seen_ = 0;                      ///< `unread_` is stale once the count of takes moves.
};

}  // namespace tcsim::sim
