// A PTX module that is loaded into a session's memory, and all that is derived from its code.
#pragma once

#include <set>

#include "sim/isa/build_program.h"
#include "sim/machine/statics.h"

namespace tcsim::sim {

struct ModuleOptions {
  std::string name = "PTX";                                   ///< What messages call the text.
  GlobalMemory::Reach managed = GlobalMemory::Reach::device;  ///< Of `.managed` variables.
  ModelEditor edit_model{};
  ptx::SourceFolders sources{};
};

class Module {
 public:
  /// Parses the text, and allocates its variables. Throws InputError or UnsupportedError.
  Module(std::string ptx, const ModuleOptions& options, GlobalMemory& memory);

  /// Throws InputError unless the chip runs code for the module's `.target`.
  void require_runs_on(Arch arch) const;
  /// Decodes a kernel for a chip on first use. In an `observed` program, each instruction tells
  /// the listener before it runs.
  const Program& program(const ptx::Function& kernel, Arch arch, bool observed = false);

  const std::string text;
  const ptx::Module parsed;
  const Statics statics;
  /// The result of each layout check so far, by program and by a hash of the launch's sizes.
  std::map<std::pair<const Program*, u64>, Report> layout_reports;
  /// The identities of the races whose values have been shown to matter.
  std::set<std::string> harmful_races;

 private:
  ModelEditor edit_model_;
  std::map<std::tuple<const ptx::Function*, Arch, bool>, std::unique_ptr<const Program>> programs_;
};

}  // namespace tcsim::sim
