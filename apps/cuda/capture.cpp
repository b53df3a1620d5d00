#include "apps/cuda/capture.h"

#include "apps/cuda/log.h"
#include "sim/capture/names.h"
#include "sim/launch/launch_folders.h"

namespace tcsim::cuda {

std::optional<sim::LaunchResult> run_and_save(sim::Session& session, Kernel& kernel,
                                              const sim::Dispatch& dispatch,
                                              const RunOptions& options,
                                              const sim::ListenerFactory& listeners) {
  const Settings& given = settings();
  if (given.capture.empty() || !sim::matches_kernel(given.only, kernel.source.name) ||
      io::last_number_in(given.capture) >= given.most_captures)
    return std::nullopt;
  sim::Capture capture = sim::run_and_capture({session, dispatch, {}, {}, listeners}, options);
  const std::filesystem::path folder = io::save_numbered(
      capture.launch, given.capture, sim::short_name(kernel.source.name), given.most_captures);
  if (!folder.empty() && !capture.launch.caveat.empty())
    note(fmt::format("the capture {} will not replay: {}", folder.filename().string(),
                     capture.launch.caveat));
  return std::move(capture.result);
}

}  // namespace tcsim::cuda
