#include "gpu/support.h"

#include "gpu/probes/scalar_forms.h"
#include "ref/arithmetic/arithmetic.h"
#include "ref/catalogue/catalogue.h"
#include "ref/mma/instruction_descriptor.h"
#include "ref/mma/matrix_move.h"
#include "sim/isa/approximate.h"

namespace tcsim::gpu {
namespace {

std::string_view inputs_of(const ref::Variant& variant) {
  const ref::FormatInfo& a = ref::info(variant.a);
  if (variant.is_quadpair()) return "f16 m8n8k4";
  if (variant.looks_up_b) return "B from lookup tables";
  if (variant.scaling.count != 0) return "block-scaled";
  if (!a.is_float()) return "integer";
  return a.bits <= 8 ? "fp8, fp6, fp4" : a.bits == 16 ? "f16, bf16" : a.name;
}

std::string family_of(const ref::Variant& variant) {
  constexpr std::array<std::string_view, 4> kUnits{"mma", "wmma.mma", "wgmma", "tcgen05.mma"};
  return fmt::format("{}{} {}", kUnits.at(static_cast<std::size_t>(variant.unit)),
                     variant.is_sparse() ? ".sp" : "", inputs_of(variant));
}

}  // namespace

Traces read_traces(const std::filesystem::path& folder) {
  Traces traces;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (name.ends_with(".sweeps.json")) traces[name] = load_sweeps(entry.path());
  }
  if (error) bad_input("{}: {}", folder.string(), error.message());
  return traces;
}

std::vector<Support> support_of(Arch arch) {
  using enum ref::Unit;
  const ref::Target target = ref::chip(arch).target;
  std::vector<Support> all;
  for (const ref::Unit unit : {mma, wmma, wgmma, tcgen05}) {
    for (const ref::Variant& variant : ref::variants(unit, target))
      all.push_back({family_of(variant), evidence_of(variant, arch)});
  }
  for (const ref::MatrixMove& move : ref::matrix_moves(arch)) {
    if (!move.targets.includes(target)) continue;
    const std::string family = move.head.substr(0, move.head.find('.', 5));
    all.push_back({move.extends_sign() ? family + " s4" : family, evidence_of(move, arch)});
  }
  for (const ScalarForm& form : scalar_forms(target)) {
    const std::string& code = form.code;
    if (code.find(' ') == std::string::npos &&
        (code.find(".approx") != std::string::npos || code.starts_with("div.full")))
      all.push_back({".approx, div.full", sim::evidence_of_approximation(code, arch)});
  }
  return all;
}

std::vector<Support> support_of(Arch arch, const Traces& traces) {
  // For each instruction, a sweeps file; empty if one of its probes has none.
  std::map<std::string, std::string> files;
  for (const Probe& probe : all_probes(arch)) {
    const auto file = std::ranges::find_if(traces, [&](const auto& entry) {
      return entry.second.arch == arch && entry.second.by_probe.contains(probe.name);
    });
    if (file == traces.end()) {
      files[probe.instruction] = "";
    } else {
      files.try_emplace(probe.instruction, file->first);
    }
  }
  std::vector<Support> all = support_of(arch);
  for (auto& [family, evidence] : all) {
    const bool by_descriptor = evidence.instruction.starts_with("tcgen05");
    if (const std::string& file =
            files[by_descriptor ? opcode_of(ref::parse_variant(evidence.instruction))
                                : evidence.instruction];
        !file.empty()) {
      evidence = {evidence.instruction, EvidenceLevel::silicon, file};
    } else if (evidence.level == EvidenceLevel::silicon) {
      evidence = {evidence.instruction, EvidenceLevel::inferred, "no sweep in this folder"};
    }
  }
  return all;
}

}  // namespace tcsim::gpu
