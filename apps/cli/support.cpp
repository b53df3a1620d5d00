// The command `support`: the evidence for each instruction on each chip.
#include "gpu/support.h"

#include "apps/cli/commands.h"
#include "apps/render/table.h"
#include "base/terminal.h"
#include "ref/catalogue/chip.h"

namespace tcsim::cli {
namespace {

render::Table list_of(const std::vector<gpu::Support>& all) {
  render::Table table{{"instruction", "evidence", "source"}};
  for (const auto& [family, evidence] : all)
    table.push_back({evidence.instruction, std::string(name(evidence.level)), evidence.source});
  return table;
}

/// Instruction families by chips. Each cell has the weakest evidence among the family's forms.
render::Table matrix_of(const std::function<std::vector<gpu::Support>(Arch)>& support_of) {
  render::Table table{{"instruction"}};
  std::map<std::string, std::map<Arch, EvidenceLevel>> families;
  for (const ref::Chip& chip : ref::chips()) {
    table[0].emplace_back(chip.name);
    for (const auto& [family, evidence] : support_of(chip.arch)) {
      EvidenceLevel& weakest = families[family][chip.arch];
      weakest = std::max(weakest, evidence.level);
    }
  }
  for (const auto& [family, levels] : families) {
    auto& row = table.emplace_back(1, family);
    for (const ref::Chip& chip : ref::chips())
      row.emplace_back(levels.contains(chip.arch) ? name(levels.at(chip.arch)) : "-");
  }
  return table;
}

}  // namespace

int support(const SupportFlags& flags) {
  const auto traces =
      flags.traces.empty() ? std::nullopt : std::optional(gpu::read_traces(flags.traces));
  const auto support_of = [&](Arch arch) {
    return traces ? gpu::support_of(arch, *traces) : gpu::support_of(arch);
  };
  io::print("{}", render::to_text(flags.arch.empty() ? matrix_of(support_of)
                                                     : list_of(support_of(parse_arch(flags.arch))),
                                  flags.format));
  return kDone;
}

}  // namespace tcsim::cli
