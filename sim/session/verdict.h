// The verdict on a whole program, folded from the entries of its ledger. It starts as "not
// checked": status 0 needs at least one launch, and the end of all work that began.
//
// An entry is a JSON object with any of these members:
//
//   launches                       a count to add
//   findings, evidence, unchecked  lists, as in a launch's report
//   products                       likewise
//   kernel, allowed, hidden        as a Review takes them and leaves them
//   printed_to                     the standard error on which a process printed the findings
//   refused                        the serial number of a refused launch
//   if_unread, read_as             findings that replace `findings`, unless the `read` of some
//                                  entry equals `read_as`
//   note                           a remark for the user, which leaves the status alone
//   unsupported                    why a process could not go on
//   unfinished, waiting            work that began and never ended, and whether it was blocked
//   time                           `seconds`, `runs` and `reused` to add to those of its `work`
//   program                        an executable that uses CUDA
#pragma once

#include <map>
#include <set>

#include "sim/rules/review.h"
#include "sim/rules/rule_id.h"

namespace tcsim::sim {

class Verdict {
 public:
  using Json = nlohmann::ordered_json;

  /// Throws InputError for bad settings or a bad baseline.
  explicit Verdict(const PolicyOptions& options) : review(options) {}

  /// Adds the entries that Ledger::take returned.
  void add(std::string_view lines);
  /// Adds what shows only once the program has ended. `stopped` has the executables of the
  /// processes that it left running, and that had to be killed.
  void conclude(int program_status, const std::set<std::string>& stopped);

  /// 1 for an error, 3 if tcsim gave up, else the program's own failure, else 3 for a limit.
  int status() const;
  bool has_errors() const { return has_error(review.totals()["findings"]); }
  /// As `tcsim exec --report` writes it.
  Json report() const;

  /// Where the time went, with the longest first. Empty unless the processes logged their times.
  Json times() const;

  Review review;  ///< Has judged every finding so far.
  u64 launches = 0;
  u64 refused = 0;
  u64 skipped = 0;                  ///< The kernels whose checks were skipped.
  std::string unsupported;          ///< Why a process gave up, if one did.
  std::vector<std::string> limits;  ///< The notes that stand in the way of status 0.
  std::vector<Json> late_findings;  ///< The findings that no process has printed.
  /// The findings that a process printed to a redirected standard error, as under pytest.
  Json redirected_findings = Json::array();

 private:
  void add_entry(Json entry);
  /// Appends to one of the report's lists, unless the list has the item. Returns whether it did.
  bool add_once(const char* list, const Json& item);
  void add_late(const Json& findings);
  void add_limit(RuleId rule, const std::string& text);

  int program_status_ = 0;
  Json report_{{"version", 1},
               {"ok", false},
               {"launches", 0},
               {"findings", Json::array()},
               {"allowed", Json::array()},
               {"mismatches", Json::array()},
               {"evidence", Json::array()},
               {"unchecked", Json::array()},
               {"notes", Json::array()}};
  std::set<std::string> listed_;
  std::vector<Json> deferred_;  ///< Entries whose meaning depends on how the program ends.
  std::set<std::string> read_;
  std::set<std::string> programs_;
  std::set<std::string> compared_;     ///< The declared products that some kernel was held to.
  std::map<std::string, Json> times_;  ///< By work.
};

}  // namespace tcsim::sim
