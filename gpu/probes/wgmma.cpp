// Probes of wgmma, with random descriptors over an image of shared memory.
#include "ref/mma/wgmma.h"
#include "gpu/probes/fragments.h"
#include "gpu/probes/shared_image.h"
#include "ref/catalogue/catalogue.h"

namespace tcsim::gpu {
namespace {

constexpr std::size_t kThreads = 128;
constexpr u32 kAImageBytes = 10 << 10;

/// The instruction's immediate operands. They are seeded by the probe's name, so that the probes
/// for a family's many values of N together cover every combination.
struct Choices {
  bool a_in_registers;
  bool transpose_a = false;
  bool transpose_b = false;
  int selector = 0;
  std::string operands;

  Choices(const ref::Variant& variant, bool in_registers, Random random)
      : a_in_registers(in_registers) {
    if (variant.is_sparse()) {
      selector = random.below(ref::selector_count(variant));
      operands = fmt::format(", %e0, {}", selector);
    }
    operands += ", %more";
    for (int i = 0; i < 2 && ref::info(variant.a).is_float(); ++i)
      operands += random.percent(30) ? ", -1" : ", 1";
    if (ref::info(variant.a).bits != 16) return;
    transpose_a = !in_registers && random.percent(50);
    transpose_b = random.percent(50);
    if (!in_registers) operands += transpose_a ? ", 1" : ", 0";
    operands += transpose_b ? ", 1" : ", 0";
  }
};

void write_kernel(ProbeWriter& ptx, const ref::Variant& variant, const Choices& choices) {
  ptx.copy_to_shared("image");
  const std::string a = choices.a_in_registers ? ptx.load("a") : "%a_descriptor";
  const std::string d = ptx.load("d");
  ptx.load("e");
  ptx.line(
      ".reg .b64 %a_descriptor, %b_descriptor; ld.global.v2.b64 {{%a_descriptor, %b_descriptor}}, "
      "[%control_at];");
  ptx.line(
      "cvt.u64.u32 %at, %smem; shr.u64 %at, %at, 4; add.u64 %a_descriptor, %a_descriptor, %at; "
      "add.u64 %b_descriptor, %b_descriptor, %at;");
  ptx.line("ld.global.b32 %x, [%control_at+16]; setp.ne.b32 %more, %x, 0;");
  ptx.line("fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;");
  ptx.line("{} {}, {}, %b_descriptor{};", spelling(variant), d, a, choices.operands);
  ptx.line("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  ptx.store("d");
}

Probe::Kernel build(const ref::Variant& variant, Arch arch, const Choices& choices) {
  const ref::WarpgroupMma mma(ref::WarpModel(variant, arch));
  const FragmentBuffer a("a", mma.model().a, variant.a);
  const FragmentBuffer d("d", mma.model().d, variant.d);
  const u32 image_bytes = kAImageBytes + 128 * variant.shape.n + 4096;
  const Probe::Part image{"image", {'u', 4}, {image_bytes / 4}};
  ProbeWriter ptx(
      arch,
      {image, a.part(), d.part(), {"e", {'u', 4}, {kThreads, 1}}, {"control", {'u', 8}, {4}}});
  write_kernel(ptx, variant, choices);

  Probe::Kernel kernel = ptx.finish([=](Random& random, const CaseBytes& bytes) {
    const Regime regime = choose_regime(variant.a, variant.b, variant.c, random);
    random.fill(bytes[0]);
    ref::SharedOperand shared_a = mma.a_operand(0, choices.transpose_a, 0);
    ref::SharedOperand shared_b = mma.b_operand(0, choices.transpose_b);
    shared_a.lines = variant.shape.m;
    place_operand(shared_a, 0, kAImageBytes, random);
    place_operand(shared_b, kAImageBytes, image_bytes, random);
    fill_operand(shared_b, variant.b, Operand::b, regime, random, bytes[0]);
    if (choices.a_in_registers) {
      a.fill_factor(Operand::a, regime, random, bytes[1]);
    } else {
      fill_operand(shared_a, variant.a, Operand::a, regime, random, bytes[0]);
    }
    d.fill(regime.c, random, bytes[2]);
    if (variant.is_sparse()) fill_metadata(variant, choices.selector, random, bytes[3]);
    constexpr u64 kUnusedBits = 0x3ff1'c000'c000'c000;
    write_bits(bytes[4], 0, 64, shared_a.descriptor.to_wgmma() | (random.bits() & kUnusedBits));
    write_bits(bytes[4], 64, 64, shared_b.descriptor.to_wgmma());
    write_bits(bytes[4], 128, 1, random.percent(85) ? 1 : 0);
  });
  kernel.threads = kThreads;
  kernel.shared_bytes = image_bytes;
  add_word_terms(image, kernel.inputs);
  if (choices.a_in_registers) a.add_terms(kernel.inputs);
  d.add_terms(kernel.outputs);
  kernel.inputs.insert(kernel.inputs.end(), kernel.outputs.begin(), kernel.outputs.end());
  return kernel;
}

}  // namespace

std::vector<Probe> wgmma_probes(Arch arch) {
  std::vector<Probe> probes;
  for (const ref::Variant& variant : ref::variants(ref::Unit::wgmma, ref::chip(arch).target)) {
    const std::string text = spelling(variant);
    for (const bool in_registers : {false, true}) {
      const std::string name = text + (in_registers ? " A in registers" : "");
      const Choices choices(variant, in_registers, Random(digest(std::as_bytes(std::span(name)))));
      probes.push_back({name, text, [=] { return build(variant, arch, choices); }});
    }
  }
  return probes;
}

}  // namespace tcsim::gpu
