#include "apps/cuda/log.h"

#include <unistd.h>

#include "apps/cuda/context.h"
#include "apps/render/findings.h"
#include "base/terminal.h"
#include "sim/capture/names.h"
#include "sim/launch/report.h"
#include "sim/rules/finding_set.h"
#include "sim/rules/rule_id.h"

namespace tcsim::cuda {
namespace {

using Json = nlohmann::ordered_json;

/// There is no ledger between two `simulate` blocks.
void append(const Json& entry) {
  if (auto& ledger = Context::get().ledger) ledger->append(entry);
}

Json as_findings(std::string_view kernel, const Finding& finding) {
  Report report;
  report.findings.push_back(finding);
  return io::describe(report, kernel)["findings"];
}

/// Applies the policy to an entry, and prints what is left. Under `simulate`, Python does both.
void print_findings(const std::string& heading, Json& entry) {
  if (settings().embedded || entry["findings"].empty()) return;
  FindingHistory& history = Context::get().findings;
  try {
    if (!history.review) history.review.emplace(settings().policy);
  } catch (const InputError&) {
    history.review.emplace();  // The process has lost access to the files. `exec` still has them.
  }
  history.review->apply(entry);
  std::string text =
      render::to_text(entry["findings"], history.review->policy(), &history.warning_patterns);
  if (text.empty()) return;
  text.pop_back();
  entry["printed_to"] = io::identity_of_stderr();
  note(heading + text);
}

std::string refusal_key(u64 number) { return fmt::format("{}.{}", getpid(), number); }

std::string held_key(const sim::HeldFinding& held) {
  return fmt::format("{}.{}{}", getpid(), held.kernel, sim::identity_of(held.finding));
}

/// Whether this process has logged a finding before. Under `simulate`, each repeat is raised.
bool is_repeat(std::string_view kernel, const Finding& finding) {
  auto& identities = Context::get().findings.identities;
  return !settings().embedded &&
         !identities.insert(std::string(kernel) + sim::identity_of(finding)).second;
}

}  // namespace

const Settings& settings() {
  if (const auto& given = Context::get().settings) return *given;
  note("this stand-in for CUDA works only under `tcsim exec`");
  std::_Exit(3);
}

void note(std::string_view text) {
  // A thread that has faulted within printf holds the stream's lock until the fault is reported.
  if (ftrylockfile(stdout) == 0) {
    std::fflush(stdout);
    funlockfile(stdout);
  }
  const std::string line = io::printable(fmt::format("tcsim: {}\n", text));
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
}

void log_launch(std::string_view kernel, std::string_view title, Report report) {
  std::erase_if(report.findings, [&](const Finding& each) { return is_repeat(kernel, each); });
  Json entry = io::describe(report, kernel);
  print_findings(fmt::format("in {}:\n", title), entry);
  // Without its count of steps, a clean launch's entry is like the last one's, and is dropped.
  if (report.findings.empty()) entry.erase("steps");
  for (std::size_t i = 0; i < report.unchecked.size(); ++i)
    entry["unchecked"][i] = fmt::format("{}: {}", sim::kernel_title(kernel), report.unchecked[i]);
  append(entry);
  if (auto& ledger = Context::get().ledger) ledger->count_launch();
}

void log_unchecked(std::string_view what) { append({{"unchecked", {what}}}); }

void log_note(std::string_view text) { append({{"note", text}}); }

void log_finding(std::string_view work, const Finding& finding) {
  Json entry{{"findings", as_findings(work, finding)}};
  print_findings("", entry);
  append(entry);
}

void log_held(const sim::HeldFinding& held) {
  append({{"findings", Json::array()},
          {"if_unread", as_findings(held.kernel, held.finding)},
          {"read_as", held_key(held)}});
}

void settle_held(const sim::HeldFinding& held) { append({{"read", held_key(held)}}); }

void confirm_held(const sim::HeldFinding& held, std::string_view work) {
  settle_held(held);
  if (is_repeat(held.kernel, held.finding)) return;
  Finding finding = held.finding;
  finding.message += fmt::format("; {} uses the result", work);
  Json entry{{"findings", as_findings(held.kernel, finding)}};
  print_findings(fmt::format("in {}:\n", sim::kernel_title(held.kernel)), entry);
  append(entry);
}

void log_refusal(std::string_view kernel, const std::string& message, bool returned) {
  const u64 number = ++Context::get().refusals;
  Json entry{
      {"refused", refusal_key(number)},
      {"findings", as_findings(kernel, sim::make_finding("protocol/refused-launch", message))}};
  if (!returned) {
    if (this_thread.unread_refusal == 0) this_thread.unread_refusal = number;
    entry["read_as"] = refusal_key(this_thread.unread_refusal);
    entry["if_unread"] =
        as_findings(kernel, sim::make_finding("protocol/unread-refusal",
                                              message + "; the program never reads that status"));
  }
  note(message);
  append(entry);
}

void settle_refusals(bool read) {
  const u64 number = std::exchange(this_thread.unread_refusal, 0);
  if (read && number != 0) append({{"read", refusal_key(number)}});
}

Status give_up(std::string_view reason) {
  if (this_thread.dry_run) {
    this_thread.dry_run->is_cut_short = true;
    return Status::not_supported;
  }
  if (!settings().embedded || settings().log.empty()) note(reason);
  append({{"unsupported", reason}});
  if (settings().embedded) return Status::not_supported;
  std::fflush(nullptr);
  std::_Exit(3);
}

}  // namespace tcsim::cuda
