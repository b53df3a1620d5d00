// What the stand-in prints for the user, and what it writes to the ledger for the verdict.
#pragma once

#include <string_view>
#include <unordered_set>

#include "apps/cuda/settings.h"
#include "apps/cuda/status.h"
#include "sim/session/undefined_results.h"

namespace tcsim::cuda {

/// The findings that this process has had, so that each is logged and printed once.
struct FindingHistory {
  std::optional<sim::Review> review;  ///< Made for the first finding.
  std::unordered_set<std::string> identities;
  std::set<std::string> warning_patterns;
};

/// The context's settings. Ends the process if it was not started by `tcsim exec` or `simulate`.
const Settings& settings();

/// Prints a line on standard error.
void note(std::string_view text);
/// Logs a remark on the verdict. `exec` prints each remark once, at the end, and reports it.
void log_note(std::string_view text);
/// Logs something that was not checked. `what` ends with the id of its note.
void log_unchecked(std::string_view what);
/// Prints and logs a launch's report. `title` is the kernel's name in messages.
void log_launch(std::string_view kernel, std::string_view title, Report report);
/// Logs and prints a finding in work that is not a kernel. `work` is its name, such as "a copy".
void log_finding(std::string_view work, const Finding& finding);
/// Logs a finding that counts only if the program ends before `settle_held` is called for it.
void log_held(const sim::HeldFinding& held);
void settle_held(const sim::HeldFinding& held);
/// Logs and prints a held finding, once `work` has used the results that it is about.
void confirm_held(const sim::HeldFinding& held, std::string_view work);
/// A refused launch is a warning if its status has been `returned` to the program. If not, it is an
/// error until the same thread reads its last error.
void log_refusal(std::string_view kernel, const std::string& message, bool returned);
/// Call when the thread's last error is `read`, or is overwritten unread.
void settle_refusals(bool read);
/// Logs why the program cannot run, and ends the process with status 3. Under `simulate`, it
/// returns Status::not_supported instead.
Status give_up(std::string_view reason);

}  // namespace tcsim::cuda
