// Many cases as one job: sharding, a line for each, a summary, and JSON and JUnit files.
#pragma once

#include <mutex>

#include "apps/cli/commands.h"
#include "apps/render/progress.h"
#include "gpu/diff.h"
#include "sim/rules/review.h"

namespace tcsim::cli {

struct Outcome {
  ExitStatus status = kDone;
  std::string summary{};                           ///< One line.
  std::string details{};                           ///< Whole lines.
  std::optional<nlohmann::ordered_json> report{};  ///< A launch's, as --report writes it.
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

  /// Whether every case has run to its end, with nothing left unchecked.
  bool is_whole() const;
  /// Prints the last line, writes the files, and returns the status. Bad input outranks a failure,
  /// and a failure outranks a skip. `review` has judged the cases' findings, if they have any.
  int finish(const sim::Review& review = {});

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

/// A launch as a case, under the project's policy.
struct LaunchCase {
  /// `earlier` is as for render::to_text. With it, the report has no repeats either.
  Outcome judge(const Report& report, sim::Review& review,
                std::set<std::string>* earlier = nullptr) const;
  Outcome judge(const gpu::Difference& difference, sim::Review& review,
                std::set<std::string>* earlier = nullptr);

  std::string kernel;
  std::map<std::string, std::string> origin;  ///< Where the expected outputs came from.
  std::string ptx_file{};
  std::string failure{};  ///< Why the case fails whatever the report says, as when a card differs.
};

std::string address_words_left_out(u64 count);

/// Formats a number with thousands separators: "1,234,567".
std::string grouped(u64 number);

}  // namespace tcsim::cli
