// exec: a program runs with the stand-ins of apps/cuda in place of CUDA's libraries.
#include "apps/cli/monitored_program.h"
#include "apps/cuda/settings.h"
#include "base/files.h"
#include "base/terminal.h"
#include "ref/catalogue/chip.h"
#include "sim/launch/launch_folders.h"

namespace tcsim::cli {
namespace {

using Json = nlohmann::ordered_json;

/// The stand-ins are preloaded as well as put on the search path, to outrank a program's RPATH.
void offer_libraries(const ScratchFolder& scratch) {
  const Path libraries = link_libraries(scratch, "libtcsim_cuda.so");
  prepend_to_variable("LD_LIBRARY_PATH", libraries);
  prepend_to_variable("PYTHONPATH", libraries / "python");
  for (const char* name : {"libcudart.so.13", "libcudart.so.12", "libcuda.so.1", "libtcsim_cuda.so",
                           "libtcsim_libc.so"})
    append_to_variable("LD_PRELOAD", libraries / name);
#ifdef TCSIM_ASAN_RUNTIME  // Sanitized stand-ins need ASan's runtime to be loaded first.
  prepend_to_variable("LD_PRELOAD", TCSIM_ASAN_RUNTIME);
  prepend_to_variable("ASAN_OPTIONS", "detect_leaks=0:handle_segv=0");
#endif
}

std::string last_line(const sim::Verdict& verdict, int program_status, const LaunchFlags& flags) {
  std::string text = "no kernel ran, so none was checked";
  if (verdict.launches != 0) {
    text = fmt::format("{} launch{} on {}{}", verdict.launches, verdict.launches == 1 ? "" : "es",
                       name(parse_arch(flags.arch)),
                       verdict.has_errors                              ? ", with errors"
                       : !flags.options.check                          ? ", unchecked"
                       : verdict.status() == 0 && verdict.refused == 0 ? ", with no error"
                                                                       : "");
  }
  if (const u64 refused = verdict.refused; refused != 0)
    text += fmt::format("; {} launch{} refused", refused, refused == 1 ? " was" : "es were");
  if (program_status != 0)
    return text + fmt::format("; the program failed with status {}", program_status);
  return text + (verdict.limits.empty() || verdict.launches == 0 ? "" : "; not all was checked");
}

void summarize(const sim::Verdict& verdict, const Json& report, const ExecFlags& flags,
               const LaunchFlags& launch_flags) {
  for (const Json& finding : verdict.late_findings) {
    if (finding["severity"] == "error")
      io::print(stderr, "tcsim: error[{}]: {}\n", finding["kind"].get<std::string>(),
                finding["message"].get<std::string>());
  }
  for (const Json& note : report["notes"])
    io::print(stderr, "tcsim: note: {}\n", note.get<std::string>());
  std::string text = last_line(verdict, report["status"], launch_flags);
  if (!flags.capture.empty())
    text +=
        fmt::format("; {} saved in {}", io::last_number_in(flags.capture), flags.capture.string());
  for (const Json& evidence : report["evidence"]) {
    if (evidence["level"] == "approximate")
      text += fmt::format("; {} is approximate", evidence["instruction"].get<std::string>());
  }
  io::print(stderr, "tcsim: {}\n", text);
}

}  // namespace

int exec(const ExecFlags& flags, const LaunchFlags& launch_flags) {
  if (launch_flags.program.empty())
    bad_input("name the program after two dashes: exec --arch ARCH -- PROGRAM");
  const ref::Chip& chip = ref::chip(parse_arch(launch_flags.arch));
  if (std::cmp_greater(flags.multiprocessors, chip.multiprocessors))
    bad_input("--sms {}: {} has {}", flags.multiprocessors, chip.name, chip.multiprocessors);
  MonitoredProgram program(launch_flags);
  cuda::Settings settings{
      launch_flags.arch, flags.multiprocessors, launch_flags.options, launch_flags.warnings, "",
      flags.only,        flags.most_captures,   program.ledger_file};
  settings.patience = flags.patience;
  if (!flags.capture.empty()) {
    io::require_room_for_folder(flags.capture);
    create_directories(flags.capture);
    settings.capture = absolute(flags.capture);
  }
  offer_libraries(program.scratch);
  setenv(cuda::kSettingsVariable, nlohmann::json(settings).dump().c_str(), 1);

  program.run();
  const Json report = program.verdict.report();
  if (program.verdict.unsupported.empty()) summarize(program.verdict, report, flags, launch_flags);
  if (!launch_flags.suite.report.empty())
    io::write_file(launch_flags.suite.report, io::to_text(report));
  return program.verdict.status();
}

}  // namespace tcsim::cli
