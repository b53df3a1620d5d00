#include "apps/cli/suite.h"

#include <fmt/format.h>

#include <charconv>

#include "apps/cli/result_files.h"
#include "apps/render/findings.h"
#include "base/files.h"
#include "base/terminal.h"
#include "gpu/gpu.h"
#include "sim/launch/report.h"

namespace tcsim::cli {
namespace {

Outcome attempt(const std::function<Outcome()>& body) {
  try {
    return body();
  } catch (const gpu::NoGpu&) {
    throw;
  } catch (const gpu::KernelFailed& error) {
    return {kFailed, error.what()};
  } catch (const UnsupportedError& error) {
    return {kUnsupported, error.what()};
  } catch (const InputError& error) {
    return {kBadInput, error.what()};
  } catch (const std::bad_alloc& error) {
    return {kUnsupported, io::message_of(error)};
  }
}

void print_summary(const Case& done) {
  const Outcome& outcome = done.outcome;
  if (outcome.status >= kBadInput) {
    std::fflush(stdout);
    const std::string place = outcome.summary.starts_with(done.name) ? "" : done.name + ": ";
    io::print(stderr, "tcsim: {}{}\n", place, outcome.summary);
    return;
  }
  io::print("{} {}: {}\n", outcome.status == kDone ? "ok  " : "FAIL", done.name, outcome.summary);
  std::fflush(stdout);
}

/// The mismatches and the notes of a run, in whole lines.
std::string details_of(const Report& report) {
  std::string text;
  for (const Mismatch& mismatch : report.mismatches) text += to_text(mismatch);
  if (!report.mismatches.empty())
    text += "  help: `tcsim why` on this launch follows the first of them back to its inputs\n";
  const auto is_fusion = [](const Evidence& evidence) {
    return evidence.instruction == sim::kFusion;
  };
  if (!report.mismatches.empty() &&
      std::any_of(report.evidence.begin(), report.evidence.end(), is_fusion))
    text += "note: the result depends on whether ptxas fuses a mul and an add\n";
  for (const std::string& part : report.unchecked)
    text += fmt::format("note: not checked: {}\n", part);
  std::vector<std::string_view> approximate;
  for (const Evidence& evidence : report.evidence) {
    if (evidence.level == EvidenceLevel::approximate) approximate.push_back(evidence.instruction);
  }
  if (approximate.empty()) return text;
  return text + fmt::format("note: approximate, so the last bits may not be the chip's: {}\n",
                            fmt::join(approximate, ", "));
}

std::string summary_of(const Report& report, const std::map<std::string, std::string>& origin,
                       bool has_errors) {
  if (!report.finished)
    return sim::fault_among(report.findings) != nullptr ? "stopped by an error"
                                                        : "stopped by a limit";
  if (!report.mismatches.empty()) return "an output is not as expected";
  const auto device = origin.find("device");
  const std::string compared =
      report.bytes_compared == 0
          ? fmt::format("ran on {}, with no expected output to compare", name(report.arch))
      : device == origin.end()
          ? fmt::format("all {} bytes are as expected", grouped(report.bytes_compared))
          : fmt::format("every bit of {} bytes equals the recording from {}",
                        grouped(report.bytes_compared), device->second);
  return (has_errors ? "an error was found; " : "") + compared +
         (report.address_words == 0 ? "" : "; " + address_words_left_out(report.address_words));
}

}  // namespace

Outcome LaunchCase::judge(const Report& report, sim::Review& review,
                          std::set<std::string>* earlier) const {
  auto entry = io::describe(report, kernel);
  for (Json& finding : entry["findings"]) {
    if (!ptx_file.empty()) finding["context"]["ptx"] = ptx_file;
  }
  review.apply(entry);
  const bool has_errors = sim::has_error(entry["findings"]);
  Outcome outcome{
      kDone, failure.empty() ? summary_of(report, origin, has_errors) : failure,
      render::to_text(entry["findings"], review.policy(), earlier) + details_of(report)};
  // A launch that a limit has stopped has no results, so allowing the note cannot make it pass.
  const auto limits = report.finished ? entry["limits"] : nlohmann::ordered_json(report.unchecked);
  if (has_errors || !report.mismatches.empty() || (!failure.empty() && report.finished)) {
    outcome.status = kFailed;
  } else if (!report.finished || !limits.empty()) {
    outcome.status = kUnsupported;
    if (!limits.empty()) outcome.summary = "not checked: " + limits[0].get<std::string>();
  }
  outcome.summary += sim::reservations(entry);
  entry["ok"] = outcome.status == kDone;
  for (const char* list : {"findings", "allowed"}) {
    std::erase_if(entry[list].get_ref<Json::array_t&>(), [&](const Json& finding) {
      return earlier != nullptr && finding["context"]["repeat"] == true;
    });
  }
  outcome.report = sim::published(std::move(entry));
  return outcome;
}

Outcome LaunchCase::judge(const gpu::Difference& difference, sim::Review& review,
                          std::set<std::string>* earlier) {
  using enum gpu::Difference::Verdict;
  const bool blames_order = one_of(difference.verdict, {reordered, not_comparable});
  if (difference.verdict != same && !blames_order) failure = difference.explanation;
  Outcome outcome = judge(difference.report, review, earlier);
  outcome.verdict = name(difference.verdict);
  if (blames_order && outcome.status == kDone) {
    outcome.summary = difference.explanation;
    if (difference.verdict == not_comparable) outcome.status = kUnsupported;
    (*outcome.report)["ok"] = outcome.status == kDone;
  }
  if (difference.clusters_simulated != difference.clusters) {
    outcome.summary +=
        fmt::format("; {} of {} clusters were simulated", grouped(difference.clusters_simulated),
                    grouped(difference.clusters));
  }
  outcome.report->update(
      {{"clusters", difference.clusters}, {"clusters_simulated", difference.clusters_simulated}});
  return outcome;
}

std::string grouped(u64 number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

std::string address_words_left_out(u64 count) {
  return count == 1 ? "1 word that holds an address is left out"
                    : fmt::format("{} words that hold addresses are left out", grouped(count));
}

Suite::Suite(std::string command, SuiteFlags flags, bool quiet)
    : command_(std::move(command)), flags_(std::move(flags)), quiet_(quiet) {
  const std::vector<std::string_view> parts = split(flags_.shard, '/');
  const auto read = [](std::string_view text, std::size_t& to) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), to);
    return error == std::errc{} && end == text.end() && to >= 1 && to <= 1 << 30;
  };
  if (parts.size() != 2 || !read(parts[0], shard_) || !read(parts[1], shards_) ||
      shard_ > shards_) {
    bad_input("--shard {}: expected I/N with I from 1 to N, such as 2/4", flags_.shard);
  }
  --shard_;
}

void Suite::run(std::size_t index, const std::string& name, const std::function<Outcome()>& body) {
  const auto start = std::chrono::steady_clock::now();
  Outcome outcome = attempt(body);
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
  const std::lock_guard lock(mutex_);
  const Case& done = cases_.at(index) = {name, std::move(outcome), spent.count()};
  if (!quiet_ || done.outcome.status != kDone) {
    progress_.clear();
    io::print("{}", done.outcome.details);
    if (cases_.size() != 1 || quiet_) print_summary(done);  // A lone case's summary ends the run.
  }
  if (++done_ < cases_.size()) show_progress(0);
}

void Suite::show_progress(double fraction) {
  progress_.show((static_cast<double>(done_) + fraction) / static_cast<double>(cases_.size()));
}

bool Suite::is_whole() const {
  return std::ranges::all_of(cases_, [](const Case& done) {
    return done.outcome.status < kBadInput && done.outcome.report &&
           done.outcome.report->at("finished") == true;
  });
}

int Suite::finish(const sim::Review& review) {
  progress_.clear();
  std::array<std::size_t, 4> counts{};
  for (const Case& done : cases_) ++counts.at(done.outcome.status);
  if (cases_.size() != 1 || quiet_) {
    io::print("{} passed, {} failed", counts[kDone], counts[kFailed]);
    if (counts[kBadInput] != 0) io::print(", {} with bad input", counts[kBadInput]);
    if (counts[kUnsupported] != 0) io::print(", {} unsupported", counts[kUnsupported]);
    io::print("{}\n", sim::reservations(review.totals()));
  } else {
    print_summary(cases_[0]);
  }
  const bool started =
      cases_.empty() || counts[kDone] + counts[kFailed] != 0 ||
      std::ranges::any_of(cases_, [](const Case& done) { return done.outcome.report.has_value(); });
  if (std::error_code absent;
      !flags_.report.empty() && (started || is_regular_file(flags_.report, absent)))
    io::write_file(flags_.report, to_json(cases_, facts_, review.stale()));
  if (!flags_.junit.empty()) io::write_file(flags_.junit, to_junit(command_, cases_, facts_));
  for (const ExitStatus status : {kBadInput, kFailed, kUnsupported}) {
    if (counts.at(status) != 0) return status;
  }
  return kDone;
}

}  // namespace tcsim::cli
