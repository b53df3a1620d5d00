// Probes of mma.sync and wmma.mma. Registers are loaded and stored raw, so layouts are tested too.
#include "gpu/probes/fragments.h"
#include "ref/catalogue/catalogue.h"
#include "ref/mma/mma_sync.h"

namespace tcsim::gpu {
namespace {

Probe::Part word_per_lane(std::string name) { return {std::move(name), {'u', 4}, {kWarpSize, 1}}; }

/// Loads the scales and returns their operands. `choice` picks the byte ids and thread ids.
std::string scale_operands(ProbeWriter& ptx, const ref::Variant& variant, int choice) {
  ptx.load("sfa");
  ptx.load("sfb");
  const int count = variant.scaling.count;
  return fmt::format(", %sfa0, {{{}, {}}}, %sfb0, {{{}, {}}}", choice * count % 4, choice % 2,
                     (choice + 1) * count % 4, 3 - choice);
}

Probe::Kernel build(const ref::Variant& variant, Arch arch, int selector, int scale_choice) {
  const ref::WarpModel model(variant, arch);
  const FragmentBuffer a("a", model.a, model.arithmetic.a);
  const FragmentBuffer b("b", model.b, model.arithmetic.b);
  const FragmentBuffer c("c", model.c, variant.c);
  const FragmentBuffer d("d", model.d, variant.d);
  const bool scaled = variant.scaling.count != 0;
  std::vector parts{a.part(), b.part(), c.part(), d.part()};
  if (variant.is_sparse()) parts.push_back(word_per_lane("e"));
  if (scaled) parts.insert(parts.end(), {word_per_lane("sfa"), word_per_lane("sfb")});

  ProbeWriter ptx(arch, parts);
  if (variant.scaling.count == 4 && variant.scaling.format == Format::ue8m0)
    ptx.require_version("9.1");
  std::string operands = ptx.declare("d");
  for (const char* part : {"a", "b", "c"}) operands += ", " + ptx.load(part);
  if (variant.is_sparse()) {
    ptx.load("e");
    operands += fmt::format(", %e0, {}", selector);
  }
  if (scaled) operands += scale_operands(ptx, variant, scale_choice);
  ptx.line("{} {};", spelling(variant), operands);
  ptx.store("d");

  Probe::Kernel kernel = ptx.finish([=](Random& random, const CaseBytes& bytes) {
    const Regime regime = choose_regime(variant.a, variant.b, variant.c, random);
    a.fill_factor(Operand::a, regime, random, bytes[0]);
    b.fill_factor(Operand::b, regime, random, bytes[1]);
    c.fill(regime.c, random, bytes[2]);
    if (variant.is_sparse()) fill_metadata(variant, selector, random, bytes[4]);
    for (const std::span<std::byte> scales : std::span(bytes).last(scaled ? 2 : 0)) {
      for (std::byte& scale : scales)
        scale = static_cast<std::byte>(draw(variant.scaling.format, regime.scales, random));
    }
  });
  for (const FragmentBuffer* input : {&a, &b, &c}) input->add_terms(kernel.inputs);
  d.add_terms(kernel.outputs);
  return kernel;
}

}  // namespace

std::vector<Probe> mma_probes(Arch arch) {
  std::vector<Probe> probes;
  for (const ref::Unit unit : {ref::Unit::mma, ref::Unit::wmma}) {
    for (const ref::Variant& variant : ref::variants(unit, ref::chip(arch).target)) {
      const std::string text = spelling(variant);
      const int selectors = variant.is_sparse() ? ref::selector_count(variant) : 1;
      const int scale_choices = variant.scaling.count != 0 ? 4 : 1;
      for (int i = 0; i < selectors * scale_choices; ++i) {
        std::string name = text;
        if (variant.is_sparse()) name += fmt::format(" selector {}", i % selectors);
        if (scale_choices > 1) name += fmt::format(" scales {}", i / selectors);
        probes.push_back(
            {name, text, [=] { return build(variant, arch, i % selectors, i / selectors); }});
      }
    }
  }
  return probes;
}

}  // namespace tcsim::gpu
