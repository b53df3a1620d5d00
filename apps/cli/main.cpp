// Errors become exit statuses here.
#include "apps/cli/commands.h"
#include "base/base.h"
#include "base/terminal.h"
#include "gpu/device.h"

namespace tcsim::cli {
namespace {

int fail(std::string_view message, ExitStatus status) {
  std::fflush(stdout);
  io::print(stderr, "tcsim: {}\n", message);
  return status;
}

}  // namespace
}  // namespace tcsim::cli

int main(int argc, char** argv) try {
  if (argc == 2 && argv[1] == tcsim::gpu::kWorkerCommand) {
    tcsim::gpu::serve();
    return tcsim::cli::kDone;
  }
  return tcsim::cli::execute(argc, argv);
} catch (const tcsim::UnsupportedError& error) {
  return tcsim::cli::fail(error.what(), tcsim::cli::kUnsupported);
} catch (const std::bad_alloc& error) {
  return tcsim::cli::fail(tcsim::io::message_of(error), tcsim::cli::kUnsupported);
} catch (const std::exception& error) {
  return tcsim::cli::fail(error.what(), tcsim::cli::kBadInput);
}
