#include "apps/cuda/inspection.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "apps/cuda/log.h"
#include "apps/render/views.h"
#include "sim/inspect/dump.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::cuda {
namespace {

/// Prints the operands at the dump's point, if this is the program's first launch to get there.
void dump_once(sim::Session& session, const sim::Dispatch& dispatch, const RunOptions& options) {
  const Inspection& wanted = settings().inspection;
  const std::string_view kernel = dispatch.program.kernel().source->name;
  const std::string mark = wanted.folder + '/' + Inspection::kDumpMark;
  if (access(mark.c_str(), F_OK) == 0 || !sim::matches_kernel(settings().only, kernel)) return;
  const sim::Operands found =
      sim::dump(session, dispatch, options,
                {wanted.dump, wanted.cta,
                 wanted.warp < 0 ? std::nullopt : std::optional(wanted.warp), wanted.visit});
  if (found.instruction == nullptr) return;
  const int file = open(mark.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return;
  close(file);
  note(fmt::format("in {}:\n{}", sim::kernel_title(kernel), render::to_text(found)));
  if (!wanted.out.empty()) sim::save_dump(found, std::filesystem::path(wanted.out) / "dump");
}

/// Each launch is handed over at once, since the process may never exit in an orderly way.
void hand_over(const sim::Instruments& instruments) {
  nlohmann::json entry = nlohmann::json::object();
  if (instruments.coverage) entry["coverage"] = *instruments.coverage;
  if (instruments.trace) entry["trace"] = *instruments.trace;
  std::ofstream file(
      fmt::format("{}/{}{}", settings().inspection.folder, getpid(), Inspection::kExtension),
      std::ios::app);
  file << entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
  if (!file.flush()) log_note("the coverage or the trace of a launch could not be written");
}

}  // namespace

sim::LaunchResult inspect_launch(sim::Session& session, const sim::Dispatch& dispatch,
                                 const RunOptions& options,
                                 const sim::Instruments::Launcher& launcher) {
  static std::size_t traced_events = 0;
  const Inspection& wanted = settings().inspection;
  if (!wanted.dump.empty()) dump_once(session, dispatch, options);
  if (!wanted.coverage && !wanted.trace) return launcher(dispatch, {});
  sim::Instruments instruments;
  if (wanted.coverage) instruments.coverage.emplace();
  if (wanted.trace && traced_events < sim::Trace::kMostEvents) instruments.trace.emplace();
  sim::LaunchResult result = instruments.launch(session, dispatch, launcher);
  if (instruments.trace) traced_events += instruments.trace->events.size();
  if (wanted.trace && !instruments.trace) instruments.trace.emplace().is_partial = true;
  if (instruments.coverage && instruments.coverage->empty())
    log_note(fmt::format("{} has no line info, so it has no coverage; build it with -lineinfo",
                         sim::kernel_title(dispatch.program.kernel().source->name)));
  hand_over(instruments);
  return result;
}

}  // namespace tcsim::cuda
