// Probes of distributed shared memory: accesses by one CTA of a cluster to another.
#include "gpu/probes/probe.h"

namespace tcsim::gpu {
namespace {

constexpr u32 kCtas = 4;
/// Each CTA has a send buffer of this size at %smem, followed by a receive buffer at %inbox.
constexpr u32 kClusterProbeBytes = 512;

/// One way to send data to a peer CTA. `code` runs between two cluster barriers. %to and %their_bar
/// are the peer's inbox and mbarrier, %w0 to %w3 are the thread's 16 bytes, and %mask is the
/// multicast mask. Each receiving CTA expects `signalled` bytes on its mbarrier.
struct Exchange {
  std::string name;
  std::string code;
  u32 signalled = 0;
  bool multicast = false;
};

std::vector<Exchange> exchanges(Arch arch) {
  constexpr std::string_view kCompleteTx = "mbarrier::complete_tx::bytes";
  const std::string slot = "mad.lo.u32 %x, %t, 16, %to; ";
  std::vector<Exchange> all{
      {"st.shared::cluster", slot + "st.shared::cluster.v4.b32 [%x], {%w0, %w1, %w2, %w3};"},
      {"ld.shared::cluster",
       slot + "ld.shared::cluster.b32 %y, [%x+-512]; getctarank.shared::cluster.u32 %w0, %x; "
              "mad.lo.u32 %x, %t, 16, %inbox; st.shared.v2.b32 [%x], {%y, %w0};"},
      {"atom.shared::cluster",
       slot +
           "atom.shared::cluster.add.u32 %y, [%x], %w0; red.shared::cluster.xor.b32 [%x+4], %y;"},
      {"mapa generic",
       "mad.lo.u32 %x, %t, 16, %inbox; cvt.u64.u32 %at, %x; cvta.shared.u64 %at, %at; mapa.u64 "
       "%at, %at, %peer; st.v2.b32 [%at], {%w0, %to};"},
      {"mbarrier.complete_tx.shared::cluster",
       slot + "st.shared::cluster.b32 [%x], %w0; bar.warp.sync -1; @%first "
              "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [%their_bar], 16;",
       16},
      {"st.async.v4.b32",
       slot + fmt::format(
                  "st.async.shared::cluster.{}.v4.b32 [%x], {{%w0, %w1, %w2, %w3}}, [%their_bar];",
                  kCompleteTx),
       kClusterProbeBytes},
      {"st.async.b32",
       slot + fmt::format("st.async.shared::cluster.{}.b32 [%x], %w1, [%their_bar];", kCompleteTx),
       kClusterProbeBytes / 4},
      {"cp.async.bulk between CTAs",
       fmt::format("@%first cp.async.bulk.shared::cluster.shared::cta.{} [%to], [%smem], 512, "
                   "[%their_bar];",
                   kCompleteTx),
       kClusterProbeBytes},
  };
  for (const std::string_view operation :
       split("add.u32 min.s32 max.u32 inc.u32 dec.u32 and.b32 or.b32 xor.b32", ' ')) {
    all.push_back(
        {fmt::format("red.async.{}", operation),
         slot +
             fmt::format("red.async.relaxed.cluster.shared::cluster.{}.{} [%x], %w0, [%their_bar];",
                         kCompleteTx, operation),
         kClusterProbeBytes / 4});
    all.push_back({fmt::format("cp.reduce.async.bulk.{} between CTAs", operation),
                   fmt::format("@%first cp.reduce.async.bulk.shared::cluster.shared::cta.{}.{} "
                               "[%to], [%smem], 512, [%their_bar];",
                               kCompleteTx, operation),
                   kClusterProbeBytes});
  }
  if (arch >= Arch::sm_120a) return all;
  const std::string sender = "setp.eq.and.u32 %more, %peer, 0, %first; cvt.u16.u32 %h, %mask; ";
  all.push_back(
      {"cp.async.bulk multicast",
       sender + fmt::format("@%more cp.async.bulk.shared::cluster.global.{}.multicast::cluster "
                            "[%inbox], [%a_at], 512, [%bar], %h;",
                            kCompleteTx),
       kClusterProbeBytes, true});
  all.push_back(
      {"cp.async.bulk.tensor multicast",
       sender + fmt::format(
                    "@%more cp.async.bulk.tensor.2d.shared::cluster.global.{}.multicast::cluster "
                    "[%inbox], [%map, {{%zero, %rank}}], [%bar], %h;",
                    kCompleteTx),
       kClusterProbeBytes, true});
  if (arch != Arch::sm_107a) return all;
  all.push_back(
      {"cp.async.bulk multicast::32b",
       sender +
           fmt::format("@%more cp.async.bulk.shared::cluster.global.{}.multicast::cluster::32b "
                       "[%inbox], [%a_at], 512, [%bar], %mask;",
                       kCompleteTx),
       kClusterProbeBytes, true});
  all.push_back({"mbarrier.complete_tx multicast::32b",
                 sender + "@%more "
                          "mbarrier.complete_tx.relaxed.cluster.shared::cluster.multicast::cluster:"
                          ":32b.b64 [%bar], 16, %mask;",
                 16, true});
  return all;
}

Probe::Kernel build(const Exchange& exchange, Arch arch) {
  const Probe::Part a{"a", {'u', 4}, {kCtas, kClusterProbeBytes / 4}};
  const Probe::Part d{"d", {'u', 4}, {kCtas, kClusterProbeBytes / 4}};
  ProbeWriter ptx(arch, {a, d, {"control", {'u', 4}, {2}}}, 24);
  ptx.line(".reg .b32 %rank, %peer, %mask, %inbox, %to, %their_bar, %zero, %w<4>; .reg .b16 %h;");
  ptx.line(
      "mov.u32 %rank, %cluster_ctarank; mov.u32 %zero, 0; ld.global.v2.b32 {{%peer, %mask}}, "
      "[%control_at]; xor.b32 %peer, %peer, %rank;");
  ptx.line(
      "mad.wide.u32 %a_at, %rank, {0}, %a_at; mad.wide.u32 %d_at, %rank, {0}, %d_at; add.u32 "
      "%inbox, %smem, {0};",
      kClusterProbeBytes);
  for (const auto& [part, place] : {std::pair("d", "inbox"), {"a", "smem"}}) {
    ptx.line("mad.wide.u32 %at, %t, 16, %{}_at; ld.global.v4.b32 {{%w0, %w1, %w2, %w3}}, [%at];",
             part);
    ptx.line("mad.lo.u32 %x, %t, 16, %{}; st.shared.v4.b32 [%x], {{%w0, %w1, %w2, %w3}};", place);
  }
  ptx.make_barrier(std::size_t{2} * kClusterProbeBytes);
  ptx.line(
      "mapa.shared::cluster.u32 %to, %inbox, %peer; mapa.shared::cluster.u32 %their_bar, %bar, "
      "%peer;");
  ptx.line("bfe.u32 %x, {}, %rank, 1; mul.lo.u32 %x, %x, {};", exchange.multicast ? "%mask" : "15",
           exchange.signalled);
  ptx.line("@%first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], %x;");
  ptx.line("barrier.cluster.arrive; barrier.cluster.wait;");
  ptx.line("{}", exchange.code);
  ptx.await_barrier();
  ptx.line("barrier.cluster.arrive; barrier.cluster.wait;");
  ptx.line("mad.lo.u32 %x, %t, 16, %inbox; ld.shared.v4.b32 {{%w0, %w1, %w2, %w3}}, [%x];");
  ptx.line("mad.wide.u32 %at, %t, 16, %d_at; st.global.v4.b32 [%at], {{%w0, %w1, %w2, %w3}};");
  Probe::Kernel kernel = ptx.finish({});
  kernel.fill_with_map = [](Random& random, const CaseBytes& bytes) {
    for (const int part : {0, 1}) fill_with_edges({}, 32, random, bytes[part]);
    write_bits(bytes[2], 0, 32, random.between(1, kCtas - 1));
    write_bits(bytes[2], 32, 32, random.between(1, (1 << kCtas) - 1));
    return TensorMap{{"a"}, "uint32", {32, 16}, {128}, {32, 4}, {}, random.pick({0U, 128U})};
  };
  kernel.cluster = kCtas;
  kernel.shared_bytes = 2 * kClusterProbeBytes + 8;
  add_word_terms(a, kernel.inputs);
  add_word_terms(d, kernel.outputs);
  return kernel;
}

}  // namespace

std::vector<Probe> cluster_probes(Arch arch) {
  if (arch < Arch::sm_90a) return {};
  std::vector<Probe> probes;
  for (const Exchange& exchange : exchanges(arch))
    probes.push_back(
        {"cluster " + exchange.name, exchange.name, [=] { return build(exchange, arch); }});
  return probes;
}

}  // namespace tcsim::gpu
