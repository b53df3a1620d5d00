#include "apps/cli/instrument_files.h"

#include <set>

#include "apps/cuda/settings.h"
#include "base/files.h"
#include "base/terminal.h"

namespace tcsim::cli {

InstrumentFiles::InstrumentFiles(const LaunchFlags& flags) : flags_(flags) {
  for (const Path& file : {flags.coverage, flags.trace}) {
    if (std::error_code absent; is_directory(file, absent))
      bad_input("{}: is a folder, where a file is to be written", file.string());
  }
  if (!flags.coverage.empty()) coverage.emplace();
  if (!flags.trace.empty()) trace.emplace();
}

void InstrumentFiles::collect(const Path& folder) {
  const std::set<Path> files(std::filesystem::directory_iterator(folder), {});
  for (const Path& file : files) {
    if (file.extension() != cuda::Inspection::kExtension) continue;
    std::ifstream stream = io::open_file(file);
    // A process that was killed may leave a last line with no end.
    for (std::string line; std::getline(stream, line) && !stream.eof();) {
      const nlohmann::json entry = nlohmann::json::parse(line);
      if (coverage) merge(*coverage, entry.at("coverage").get<sim::Coverage>());
      if (trace) trace->append(entry.at("trace").get<sim::Trace>());
    }
  }
}

void InstrumentFiles::write() const {
  if (coverage) io::write_file(flags_.coverage, to_lcov(*coverage));
  if (!trace) return;
  io::write_file(flags_.trace, [&](std::ostream& stream) { trace->write(stream); });
  if (trace->is_partial) {
    io::print(stderr,
              "tcsim: note: the trace is partial: it has at most {} clusters of a launch, and a "
              "limited number of events\n",
              sim::TraceRecorder::kMostClusters);
  }
}

}  // namespace tcsim::cli
