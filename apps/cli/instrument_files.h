// The files of `--coverage` and `--trace`.
#pragma once

#include "apps/cli/commands.h"
#include "sim/inspect/instruments.h"

namespace tcsim::cli {

class InstrumentFiles : public sim::Instruments {
 public:
  explicit InstrumentFiles(const LaunchFlags& flags);

  bool is_wanted() const { return coverage || trace; }
  /// Adds the launches that the processes of a program have left in a folder.
  void collect(const Path& folder);
  void write() const;

 private:
  const LaunchFlags& flags_;
};

}  // namespace tcsim::cli
