#include "sim/inspect/instruments.h"

namespace tcsim::sim {

LaunchResult Instruments::launch(Session& session, const Dispatch& dispatch,
                                 const Launcher& launcher, const std::string& ptx_file) {
  if (!coverage && !trace) return launcher(dispatch, {});
  const Dispatch chosen = coverage ? session.observed(dispatch) : dispatch;
  std::optional<CoverageCounter> counter;
  if (coverage) counter.emplace(chosen.program);
  TraceRecorder recorder;
  const bool records = trace && !trace->is_full();
  LaunchResult result =
      launcher(chosen, combine_listeners({counter ? counter->factory() : nullptr,
                                          records ? recorder.factory() : nullptr}));
  if (coverage && counter) merge(*coverage, counter->coverage(ptx_file));
  if (trace) trace->append(recorder.take(result.report.findings));
  return result;
}

}  // namespace tcsim::sim
