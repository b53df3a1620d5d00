// Probes of Rubin's sparse vectors in registers, its copies that report validity, its hints, and
// per-CTA global memory.
#include "gpu/probes/probe.h"

namespace tcsim::gpu {
namespace {

constexpr int kSparseRepeats = 8;

Probe::Part lane_words(std::string name, int words) {
  return {std::move(name), {'u', 4}, {kWarpSize, static_cast<std::size_t>(words)}};
}

Probe::Kernel with_terms(Probe::Kernel kernel) {
  add_word_terms(kernel.parts[0], kernel.inputs);
  add_word_terms(kernel.parts[1], kernel.outputs);
  return kernel;
}

Probe::Kernel build_compression(const std::string& opcode, int bits, int index_bits) {
  const int index_words = ceil_div(kSparseRepeats * index_bits, bits);
  ProbeWriter ptx(Arch::sm_107a, {lane_words("a", 2 * kSparseRepeats),
                                  lane_words("d", index_words + kSparseRepeats),
                                  {"control", {'u', 4}, {1}}});
  const std::string dense = ptx.load("a");
  ptx.declare("d");
  ptx.line("ld.global.b32 %x, [%control_at];");
  ptx.line("{} {}, {}, {}, %x;", opcode, numbered("d", 0, index_words),
           numbered("d", index_words, kSparseRepeats), dense);
  ptx.store("d");
  return with_terms(ptx.finish([bits](Random& random, const CaseBytes& bytes) {
    using enum Format;
    const std::vector formats =
        bits == 16 ? std::vector{f16, bf16} : std::vector{u8, s8, e5m2, e4m3, e3m2, e2m3};
    const int type = random.below(static_cast<int>(formats.size()));
    fill_with_edges(formats[type], bits, random, bytes[0]);
    write_bits(bytes[2], 0, 32, type << 2 | random.below(4));
  }));
}

Probe::Kernel build_decompression(const std::string& opcode, int bits, int stored, int group) {
  const int index_words = stored * kSparseRepeats / 8;
  const int value_words = stored * bits * kSparseRepeats / 32;
  ProbeWriter ptx(Arch::sm_107a, {lane_words("a", value_words),
                                  lane_words("d", group * bits * kSparseRepeats / 32),
                                  lane_words("indices", index_words)});
  const std::string values = ptx.load("a");
  const std::string indices = ptx.load("indices");
  const std::string dense = ptx.declare("d");
  ptx.line("{} {}, {}, {};", opcode, dense, indices, values);
  ptx.store("d");
  return with_terms(ptx.finish([group](Random& random, const CaseBytes& bytes) {
    random.fill(bytes[0]);
    for (std::size_t bit = 0; bit < 8 * bytes[2].size(); bit += 4)
      write_bits(bytes[2], bit, 4, random.below(group));
  }));
}

/// Copies 64 bytes, of which one element may be the sentinel. Stores whether it was reported,
/// whether the conditional phase completed, and whether the mbarrier has each layout.
Probe::Kernel build_report(const std::string& opcode, u32 sentinel) {
  ProbeWriter ptx(Arch::sm_107a, {{"a", {'u', 4}, {16}}, lane_words("d", 4)});
  ptx.declare("d");
  ptx.line(".reg .pred %first, %reported; setp.eq.u32 %first, %t, 0;");
  ptx.line(
      "@%first mbarrier.init.layout::v1.shared.b64 [%smem+64], 1; fence.proxy.async; bar.sync 0;");
  ptx.line("@%first mbarrier.arrive.expect_tx.shared.b64 _, [%smem+64], 64;");
  ptx.line("@%first {} [%smem], [%a_at], 64, [%smem+64];", opcode);
  ptx.line(
      "again: mbarrier.try_wait.parity.phase_type::primary.shared.b64 %more|%reported, [%smem+64], "
      "0;");
  ptx.line("@!%more bra again; selp.b32 %d0, 1, 0, %reported;");
  ptx.line("mbarrier.test_wait.parity.phase_type::conditional.shared.b64 %more, [%smem+64], 0;");
  ptx.line("selp.b32 %d1, 1, 0, %more;");
  for (const int layout : {0, 1})
    ptx.line(
        "mbarrier.check_layout.layout::v{}.shared::cta.b64 %more, [%smem+64]; selp.b32 %d{}, 1, 0, "
        "%more;",
        layout, 2 + layout);
  ptx.store("d");
  Probe::Kernel kernel = ptx.finish([sentinel](Random& random, const CaseBytes& bytes) {
    const int bits = std::bit_width(sentinel);
    write_bits(bytes[0], static_cast<std::size_t>(bits) * random.below(512 / bits), bits, sentinel);
  });
  kernel.shared_bytes = 72;
  return with_terms(kernel);
}

/// Runs `code` between a load of each lane's words from %at, and their store.
Probe::Kernel build_copy_around(const std::string& code) {
  ProbeWriter ptx(Arch::sm_107a, {lane_words("a", 4), lane_words("d", 4)});
  const std::string words = ptx.load("a");
  ptx.line("{}", code);
  ptx.line("mad.wide.u32 %at, %t, 16, %d_at; st.global.v4.b32 [%at], {};", words);
  return with_terms(
      ptx.finish([](Random& random, const CaseBytes& bytes) { random.fill(bytes[0]); }));
}

/// Passes a word to the neighbouring lane through the end of the CTA's slice.
Probe::Kernel build_cta_memory(const std::string& /*name*/) {
  Probe::Kernel kernel = build_copy_around(
      "mov.u64 %at, %perctamemoryoffset; mov.u32 %x, %perctamemorysize; and.b32 %a1, %x, 1023;\n  "
      "mad.lo.u32 %x, %t, -4, %x; sub.u32 %x, %x, 4; mad.wide.u32 %at, %x, 1, %at;\n  "
      "st.global.b32 [%at], %a0; bar.sync 0; xor.b64 %at, %at, 4; ld.global.b32 %a0, [%at];");
  kernel.ptx.insert(kernel.ptx.find("\n{"), " .minperctamemory 1500");
  return kernel;
}

}  // namespace

std::vector<Probe> rubin_probes(Arch arch) {
  std::vector<Probe> probes;
  if (arch != Arch::sm_107a) return probes;
  const auto add = [&](const std::string& opcode, auto build, auto... arguments) {
    probes.push_back({opcode, opcode, [=] { return build(opcode, arguments...); }});
  };
  for (const int bits : {8, 16}) {
    for (const int index_bits : {2, 4}) {
      add(fmt::format("spcompress.b{}.b{}.sp::2:4.x{}", bits, index_bits, kSparseRepeats),
          build_compression, bits, index_bits);
    }
    for (const int stored : {1, 2, 4}) {
      for (int group = 2 * stored; group <= 16 && stored * bits <= 32; group *= 2) {
        add(fmt::format("spdecompress.b{}.b4.sp::{}:{}.x{}", bits, stored, group, kSparseRepeats),
            build_decompression, bits, stored, group);
      }
    }
  }
  for (const u32 sentinel : {0x8000'0000U, 0x8000U, 0x80U, 0x8U, 0xffU}) {
    add(fmt::format("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.mbarrier::"
                    "report::validity::{}::{:x}",
                    sentinel == 0xff ? "per_element" : "per_16bytes", sentinel),
        build_report, sentinel);
  }
  add("%perctamemoryoffset", build_cta_memory);
  for (const auto& [opcode, operands] :
       {std::pair("prefetch.global.L1::32B.valid_addr", "[%at];"),
        {"ld.global.proxy::readonly.b32", "%a0, [%at+4];"},
        {"cp.async.bulk.prefetch.L2.global.L2::evict_last", "[%at], 16;"},
        {"applypriority.async.bulk.global.bulk_group.L2::evict_normal",
         "[%at], 16; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"}}) {
    probes.push_back({opcode, opcode, [code = fmt::format("{} {}", opcode, operands)] {
                        return build_copy_around(code);
                      }});
  }
  return probes;
}

}  // namespace tcsim::gpu
