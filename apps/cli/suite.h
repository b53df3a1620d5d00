// Many cases as one job: sharding, a line for each, a summary, and JSON and JUnit files.
#pragma once

#include <mutex>

#include "apps/cli/commands.h"
#include "apps/render/progress.h"

namespace tcsim::cli {

struct Outcome {
  ExitStatus status = kDone;
  std::string summary{};  ///< One line.
  std::string details{};  ///< Whole lines.
  std::optional<Report> report{};
  std::string verdict{};  ///< A word for scripts, where the status does not say enough.
};

struct Case {
  std::string name;
  Outcome outcome;
  double seconds = 0;
};

class Suite {
 public:
  /// A quiet suite prints only the cases that do not pass.
  Suite(std::string command, SuiteFlags flags, bool quiet = false);

  /// Selects this shard's items from `all`, and reserves one case for each.
  template <class Item>
  std::vector<Item> share(std::vector<Item> all) {
    std::vector<Item> mine;
    for (std::size_t i = shard_; i < all.size(); i += shards_) mine.push_back(std::move(all[i]));
    cases_.resize(mine.size());
    return mine;
  }

  /// Runs case `index` of the share, on any thread. An Error fails only that case.
  void run(std::size_t index, const std::string& name, const std::function<Outcome()>& body);
  /// Shows how far the current case has got. Only for suites that run one case at a time.
  void show_progress(double fraction);
  /// Records a fact about the whole job, such as its seed, for the JSON and JUnit files.
  void note(const std::string& key, std::string value) { facts_[key] = std::move(value); }

  /// Writes the files, and returns the status. Bad input outranks a failure, and a failure outranks
  /// a skip.
  int finish();

 private:
  std::string command_;
  SuiteFlags flags_;
  bool quiet_;
  std::size_t shard_ = 0;
  std::size_t shards_ = 1;
  std::map<std::string, std::string> facts_;
  std::mutex mutex_;
  std::vector<Case> cases_;
  std::size_t done_ = 0;
  render::Progress progress_;
};

/// Turns a pass into status 3 if its report leaves something unchecked that is not allowed.
Outcome apply_limits(Outcome outcome, const std::vector<std::string>& allowed);
/// The findings and mismatches of a run, in whole lines.
std::string details_of(const Report& report, std::string_view policy);
/// One line on a run whose expected outputs came from `origin`.
std::string summary_of(const Report& report, const std::map<std::string, std::string>& origin);
std::string address_words_left_out(u64 count);

/// Formats a number with thousands separators: "1,234,567".
std::string grouped(u64 number);

}  // namespace tcsim::cli
