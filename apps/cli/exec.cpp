// exec: a program runs with the stand-ins of apps/cuda in place of CUDA's libraries.
#include <fmt/format.h>

#include <chrono>

#include "apps/cli/instrument_files.h"
#include "apps/cli/monitored_program.h"
#include "apps/cli/result_files.h"
#include "apps/cuda/settings.h"
#include "apps/render/findings.h"
#include "base/files.h"
#include "base/terminal.h"
#include "ref/catalogue/chip.h"
#include "sim/inspect/source_map.h"
#include "sim/launch/launch_folders.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::cli {
namespace {

using Json = nlohmann::ordered_json;

/// The stand-ins are preloaded as well as put on the search path, to outrank a program's RPATH.
void offer_libraries(const ScratchFolder& scratch) {
  const Path libraries = link_libraries(scratch, "libtcsim_cuda.so");
  prepend_to_variable("LD_LIBRARY_PATH", libraries);
  prepend_to_variable("PATH", libraries / "bin");
  prepend_to_variable("PYTHONPATH", libraries / "python");
  for (const char* name : {"libcudart.so.13", "libcudart.so.12", "libcuda.so.1", "libtcsim_cuda.so",
                           "libtcsim_libc.so", "libtcsim_build_hook.so"})
    append_to_variable("LD_PRELOAD", libraries / name);
#ifdef TCSIM_ASAN_RUNTIME  // Sanitized stand-ins need ASan's runtime to be loaded first.
  prepend_to_variable("LD_PRELOAD", TCSIM_ASAN_RUNTIME);
  prepend_to_variable("ASAN_OPTIONS", "detect_leaks=0:handle_segv=0");
#endif
}

std::string last_line(const sim::Verdict& verdict, int program_status, const LaunchFlags& flags) {
  const std::string reservations = sim::reservations(verdict.review.totals());
  const bool is_clean =
      verdict.status() == 0 && verdict.refused == 0 && verdict.skipped == 0 && reservations.empty();
  std::string text = "no kernel ran, so none was checked";
  if (verdict.launches != 0) {
    text = fmt::format("{} launch{} on {}{}", verdict.launches, verdict.launches == 1 ? "" : "es",
                       name(parse_arch(flags.arch)),
                       verdict.has_errors()   ? ", with errors"
                       : !flags.options.check ? ", unchecked"
                       : is_clean             ? ", with no error"
                                              : "");
  }
  text += reservations;
  if (verdict.skipped != 0)
    text +=
        fmt::format("; {} kernel{} unchecked", verdict.skipped, verdict.skipped == 1 ? "" : "s");
  if (const u64 refused = verdict.refused; refused != 0)
    text += fmt::format("; {} launch{} refused", refused, refused == 1 ? " was" : "es were");
  if (program_status != 0)
    return text + fmt::format("; the program failed with status {}", program_status);
  return text + (verdict.limits.empty() || verdict.launches == 0 ? "" : "; not all was checked");
}

/// A case for each kernel, or other work with a finding, and one for the program as a whole.
std::vector<Case> cases_of(const sim::Verdict& verdict, int program_status,
                           const LaunchFlags& flags) {
  std::map<std::string, Outcome> outcomes;
  for (const std::string& kernel : verdict.review.kernels()) outcomes.try_emplace(kernel);
  for (const Json& finding : verdict.review.totals()["findings"]) {
    if (finding["severity"] != "error") continue;
    const std::string kernel = sim::qualified_name(finding["kernel"].get<std::string>());
    Outcome& outcome = outcomes[kernel.empty() ? "host" : kernel];
    if (std::exchange(outcome.status, kFailed) == kDone) outcome.summary = finding["message"];
    outcome.details += finding["text"].get<std::string>();
  }
  std::vector<Case> cases;
  cases.reserve(outcomes.size() + 1);
  for (const auto& [kernel, outcome] : outcomes) cases.push_back({kernel, outcome});
  const bool gave_up = !verdict.unsupported.empty();
  const ExitStatus status = gave_up                  ? kUnsupported
                            : program_status != 0    ? kFailed
                            : verdict.limits.empty() ? kDone
                                                     : kUnsupported;
  cases.push_back(
      {flags.program[0],
       {status, gave_up ? verdict.unsupported : last_line(verdict, program_status, flags),
        fmt::format("{}", fmt::join(verdict.limits, "\n"))}});
  return cases;
}

void print_unseen_findings(const sim::Verdict& verdict) {
  std::set<std::string> patterns;
  const std::string text =
      render::to_text(verdict.redirected_findings, verdict.review.policy(), &patterns);
  if (!text.empty())
    io::print(stderr, "tcsim: the program redirected its standard error, which had:\n{}", text);
  for (const Json& finding : verdict.late_findings) {
    if (finding["severity"] == "error")
      io::print(stderr, "tcsim: {}", finding["text"].get<std::string>());
  }
}

void print_times(const Json& times, double whole) {
  constexpr std::size_t kMostLines = 15;
  const auto print = [whole](double seconds, const std::string& what) {
    io::print(stderr, "{:9.2f} s {:3.0f}%  {}\n", seconds, 100 * seconds / whole, what);
  };
  io::print(stderr, "tcsim: where {:.2f} s went:\n", whole);
  double in_work = 0;
  double unlisted = 0;
  for (std::size_t line = 0; const Json& time : times) {
    const double seconds = time["seconds"];
    const u64 runs = time["runs"];
    const u64 reused = time["reused"];
    in_work += seconds;
    if (++line > kMostLines) {
      unlisted += seconds;
      continue;
    }
    print(seconds, time["work"].get<std::string>() +
                       (runs > 1 ? fmt::format(", {} times", runs) : "") +
                       (reused != 0 ? fmt::format(", {} reused", reused) : ""));
  }
  if (times.size() > kMostLines)
    print(unlisted, fmt::format("{} others", times.size() - kMostLines));
  if (in_work < whole) print(whole - in_work, "the program's host code, and loading its kernels");
}

void summarize(const sim::Verdict& verdict, const Json& report, const ExecFlags& flags,
               const LaunchFlags& launch_flags) {
  for (const Json& note : report["notes"])
    io::print(stderr, "tcsim: note: {}\n", note.get<std::string>());
  if (flags.only != "*" && !flags.capture.empty() && io::last_number_in(flags.capture) == 0) {
    io::print(stderr, "tcsim: note: --only '{}' matches none of the kernels that ran: {}\n",
              flags.only, fmt::join(verdict.review.kernels(), ", "));
  }
  if (!flags.skip_checks.empty() && verdict.skipped == 0 && launch_flags.options.check) {
    io::print(stderr, "tcsim: note: --skip-checks skipped none of the kernels that ran: {}\n",
              fmt::join(verdict.review.kernels(), ", "));
  }
  std::string text = last_line(verdict, report["status"], launch_flags);
  if (!flags.capture.empty() && flags.keeps_capture)
    text +=
        fmt::format("; {} saved in {}", io::last_number_in(flags.capture), flags.capture.string());
  for (const Json& evidence : report["evidence"]) {
    if (evidence["level"] == "approximate")
      text += fmt::format("; {} is approximate", evidence["instruction"].get<std::string>());
  }
  io::print(stderr, "tcsim: {}\n", text);
}

/// `folder` is open to the program's processes.
cuda::Inspection inspection_of(const LaunchFlags& flags, const Path& folder) {
  const sim::DumpPoint& point = flags.dump;
  if (!point.line.empty()) sim::LineSpec::parse(point.line);
  return {folder,
          !flags.coverage.empty(),
          !flags.trace.empty(),
          point.line,
          point.cta,
          point.warp.value_or(-1),
          point.visit,
          flags.out.empty() ? "" : absolute(flags.out)};
}

}  // namespace

int exec(const ExecFlags& flags, const LaunchFlags& launch_flags) {
  if (launch_flags.program.empty())
    bad_input("name the program after two dashes: exec --arch ARCH -- PROGRAM");
  const ref::Chip& chip = ref::chip(parse_arch(launch_flags.arch));
  if (std::cmp_greater(flags.multiprocessors, chip.multiprocessors))
    bad_input("--sms {}: {} has {}", flags.multiprocessors, chip.name, chip.multiprocessors);
  MonitoredProgram program(launch_flags);
  sim::Verdict& verdict = program.verdict;
  protect_baseline(verdict.review, launch_flags);
  // JSON cannot carry a path that is not UTF-8. Only what the program prints can suffer.
  const sim::PolicyOptions policy = nlohmann::json::parse(
      nlohmann::json(launch_flags.policy).dump(-1, ' ', false, Json::error_handler_t::replace));
  cuda::Settings settings{
      launch_flags.arch, flags.multiprocessors, launch_flags.options, policy, "",
      flags.only,        flags.most_captures,   program.ledger_file};
  settings.options.expect = verdict.review.policy().expect;
  settings.patience = flags.patience;
  settings.skip_checks = flags.skip_checks;
  settings.times = flags.times;
  const Path open_folder = program.ledger_file.parent_path();
  settings.inspection = inspection_of(launch_flags, open_folder);
  InstrumentFiles instruments(launch_flags);
  if (!flags.capture.empty()) {
    io::require_room_for_folder(flags.capture);
    create_directories(flags.capture);
    settings.capture = absolute(flags.capture);
  }
  offer_libraries(program.scratch);
  setenv(cuda::kSettingsVariable, nlohmann::json(settings).dump().c_str(), 1);

  const auto start = std::chrono::steady_clock::now();
  const int program_status = program.run();
  print_unseen_findings(verdict);
  if (flags.times)
    print_times(verdict.times(),
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  if (!launch_flags.dump.line.empty() && !exists(open_folder / cuda::Inspection::kDumpMark))
    io::print(stderr, "tcsim: note: nothing was dumped: in every launch, {}\n",
              launch_flags.dump.describe_miss());
  if (instruments.is_wanted()) instruments.collect(open_folder);
  instruments.write();
  conclude_review(verdict.review, launch_flags,
                  program_status == 0 && verdict.unsupported.empty() && verdict.limits.empty() &&
                      verdict.skipped == 0);
  const Json report = verdict.report();
  if (verdict.unsupported.empty()) summarize(verdict, report, flags, launch_flags);
  if (!launch_flags.suite.report.empty())
    io::write_file(launch_flags.suite.report, io::to_text(report));
  if (!launch_flags.suite.junit.empty()) {
    io::write_file(launch_flags.suite.junit,
                   to_junit("exec", cases_of(verdict, program_status, launch_flags),
                            {{"arch", launch_flags.arch}}));
  }
  return verdict.status();
}

}  // namespace tcsim::cli
