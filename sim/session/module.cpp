#include "sim/session/module.h"

namespace tcsim::sim {

Module::Module(std::string ptx, const ModuleOptions& options, GlobalMemory& memory)
    : text(std::move(ptx)),
      parsed(ptx::parse(text, options.name, options.sources)),
      statics(parsed, memory, options.managed),
      edit_model_(options.edit_model) {}

void Module::require_runs_on(Arch arch) const {
  if (const ref::Chip& chip = ref::chip(arch); !chip.runs(parsed.target)) {
    bad_input("{}: code for .target {} does not run on {}", parsed.file,
              ref::to_string(parsed.target), chip.name);
  }
}

const Program& Module::program(const ptx::Function& kernel, Arch arch, bool observed) {
  std::unique_ptr<const Program>& program = programs_[{&kernel, arch, observed}];
  if (program) return *program;
  require_runs_on(arch);
  program = build_program(statics.addresses(), kernel, arch, {edit_model_, observed});
  return *program;
}

}  // namespace tcsim::sim
