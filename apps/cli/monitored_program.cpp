#include "apps/cli/monitored_program.h"

#include <random>

namespace tcsim::cli {
namespace {

using std::filesystem::perms;

/// A process may change its user before it starts another. So any user may enter this folder, but
/// only the program can know its name: the scratch folder cannot be listed.
Path make_open_folder(const ScratchFolder& scratch) {
  std::random_device random;
  Path folder = scratch.path / fmt::format("{:08x}{:08x}", random(), random());
  create_directory(folder);
  permissions(folder, perms::all | perms::sticky_bit);
  permissions(scratch.path, perms::owner_all | perms::group_exec | perms::others_exec);
  return folder;
}

}  // namespace

MonitoredProgram::MonitoredProgram(const LaunchFlags& flags)
    : ledger_file(make_open_folder(scratch) / "ledger"),
      verdict(flags.policy),
      command_(flags.program),
      ledger_(ledger_file, true) {
  permissions(ledger_file, perms{0666});
}

int MonitoredProgram::run() {
  const ProgramEnd end = run_program(command_, scratch, [this] {
    const std::string lines = ledger_.take();
    verdict.add(lines);
    return !lines.empty() || ledger_.is_busy();
  });
  verdict.add(ledger_.close());
  verdict.conclude(end.status, end.stopped);
  return end.status;
}

}  // namespace tcsim::cli
