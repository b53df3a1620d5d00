// Probes of plain bulk copies and reductions, of 256-bit stores, and of mbarriers.
#include <fmt/format.h>

#include "gpu/probes/probe.h"

namespace tcsim::gpu {
namespace {

constexpr u32 kBytes = 1024;

/// A bulk copy or reduction at a random offset and size. `type` is empty for a plain copy.
Probe::Kernel build_copy(const std::string& opcode, std::string_view type, Arch arch) {
  const bool stores = opcode.find("bulk_group") != std::string::npos;
  const Probe::Part a{"a", {'u', 4}, {kBytes / 4}};
  const Probe::Part d{"d", {'u', 4}, {kBytes / 4}};
  ProbeWriter ptx(arch, {a, d, {"control", {'u', 4}, {4}}});
  ptx.copy_to_shared(stores ? "a" : "d");
  ptx.make_barrier(kBytes);
  ptx.line(".reg .b32 %size; ld.global.v4.b32 {{%x, %y, %size, _}}, [%control_at];");
  ptx.line("add.u32 %x, %x, %smem; mad.wide.u32 %at, %y, 1, %{}_at;", stores ? "d" : "a");
  if (stores) {
    ptx.line(
        "@%first {} [%at], [%x], %size; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
        opcode);
  } else {
    ptx.line("@%first cp.async.bulk.prefetch.L2.global [%at], %size;");
    ptx.line(
        "@%first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], %size; @%first {} [%x], [%at], "
        "%size, [%bar];",
        opcode);
    ptx.await_barrier();
    ptx.copy_from_shared("d");
  }
  const int bits = type.ends_with("16") ? 16 : type.ends_with("64") ? 64 : 32;
  Probe::Kernel kernel =
      ptx.finish([bits, format = ref::find_format(type)](Random& random, const CaseBytes& bytes) {
        for (const int part : {0, 1}) fill_with_edges(format, bits, random, bytes[part]);
        for (std::size_t word = 0; word < 3; ++word)
          write_bits(bytes[2], 32 * word, 32,
                     u64{16} * (word < 2 ? random.below(8) : random.between(1, 56)));
      });
  kernel.shared_bytes = kBytes + 8;
  add_word_terms(d, kernel.outputs);
  kernel.inputs = kernel.outputs;
  add_word_terms(a, kernel.inputs);
  return kernel;
}

/// A bulk load with .ignore_oob. The ignored bytes at each end are indeterminate, so the kernel
/// clears them after the copy.
Probe::Kernel build_copy_that_ignores_ends(const std::string& opcode, Arch arch) {
  const Probe::Part a{"a", {'u', 4}, {kBytes / 4}};
  const Probe::Part d{"d", {'u', 4}, {kBytes / 4}};
  ProbeWriter ptx(arch, {a, d, {"ends", {'u', 4}, {2}}});
  ptx.require_version("9.2");
  ptx.make_barrier(kBytes);
  ptx.line("ld.global.v2.b32 {{%x, %y}}, [%ends_at];");
  ptx.line("@%first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], {};", kBytes);
  ptx.line("@%first {} [%smem], [%a_at], {}, %x, %y, [%bar];", opcode, kBytes);
  ptx.await_barrier();
  ptx.line("setp.lt.u32 %more, %t, %x; add.u32 %x, %smem, %t; @%more st.shared.b8 [%x], 0;");
  ptx.line("setp.lt.u32 %more, %t, %y; add.u32 %x, %smem, {}; sub.u32 %x, %x, %t;", kBytes - 1);
  ptx.line("@%more st.shared.b8 [%x], 0;");
  ptx.copy_from_shared("d");
  Probe::Kernel kernel = ptx.finish([](Random& random, const CaseBytes& bytes) {
    fill_with_edges({}, 32, random, bytes[0]);
    for (const std::size_t end : {0, 32}) write_bits(bytes[2], end, 32, random.below(16));
  });
  kernel.shared_bytes = kBytes + 8;
  add_word_terms(d, kernel.outputs);
  add_word_terms(a, kernel.inputs);
  return kernel;
}

/// A 256-bit store of `bits`-wide elements, in which every third element is the sink operand `_`.
Probe::Kernel build_store_with_sinks(const std::string& opcode, int bits, Arch arch) {
  const Probe::Part d{"d", {'u', 4}, {kWarpSize, 8}};
  ProbeWriter ptx(arch, {d});
  std::vector<std::string_view> values;
  values.reserve(256 / bits);
  for (int i = 0; i < 256 / bits; ++i)
    values.emplace_back(i % 3 == 1 ? "_" : bits == 32 ? "%t" : "%wide");
  ptx.line(".reg .b64 %wide; mov.b64 %wide, {{%t, %t}}; mad.wide.u32 %at, %t, 32, %d_at;");
  ptx.line("{} [%at], {{{}}};", opcode, fmt::join(values, ", "));
  Probe::Kernel kernel = ptx.finish(
      [](Random& random, const CaseBytes& bytes) { fill_with_edges({}, 32, random, bytes[0]); });
  add_word_terms(d, kernel.outputs);
  return kernel;
}

/// One thread runs a random sequence of operations on one mbarrier, and tests both parities after
/// each step.
class MbarrierScript {
 public:
  static constexpr std::size_t kSteps = 32;
  enum Action { arrive, drop, no_complete, arrive_and_expect, expect, deliver, kActions };

  static void write(ProbeWriter& ptx) {
    constexpr std::array<std::string_view, kActions> kCode{
        "arrive.shared.b64 %state, [%smem], %y",
        "arrive_drop.shared.b64 %state, [%smem], %y",
        "arrive.noComplete.shared.b64 %state, [%smem], %y; @%more mbarrier.pending_count.b64 "
        "%seen, %state",
        "arrive.expect_tx.shared.b64 %state, [%smem], %y",
        "expect_tx.shared.b64 [%smem], %y",
        "complete_tx.shared.b64 [%smem], %y"};
    ptx.line(
        ".reg .b64 %state; .reg .b32 %seen, %step; mbarrier.init.shared.b64 [%smem], {}; mov.b32 "
        "%step, 0;",
        kCount);
    ptx.line(
        "next: mad.wide.u32 %at, %step, 8, %script_at; ld.global.v2.b32 {{%x, %y}}, [%at]; mov.b32 "
        "%seen, 0;");
    for (int action = 0; action < kActions; ++action)
      ptx.line("setp.eq.u32 %more, %x, {}; @%more mbarrier.{};", action, kCode.at(action));
    ptx.line("shl.b32 %seen, %seen, 3;");
    for (const int parity : {0, 1})
      ptx.line(
          "mbarrier.test_wait.parity.shared.b64 %more, [%smem], {}; @%more or.b32 %seen, %seen, "
          "{};",
          parity, 1 << parity);
    ptx.line(
        "setp.lt.u32 %more, %x, {}; @%more mbarrier.test_wait.shared.b64 %more, [%smem], %state; "
        "@%more or.b32 %seen, %seen, 4;",
        int{expect});
    ptx.line("mad.wide.u32 %at, %step, 4, %d_at; st.global.b32 [%at], %seen;");
    ptx.line("add.u32 %step, %step, 1; setp.lt.u32 %more, %step, {}; @%more bra next;", kSteps);
  }

  /// Draws a step that is legal after the earlier ones, and returns its action and operand.
  std::pair<int, int> next(Random& random) {
    for (;;) {
      const int action = random.below(kActions);
      const int count = action == arrive_and_expect ? 1
                        : action >= expect          ? 0
                                                    : random.between(1, 3);
      if (count > pending_ || (action == no_complete && count == pending_) ||
          (action == drop && count >= expected_) || (action == expect && pending_ == 0))
        continue;
      const int bytes = action < arrive_and_expect        ? 0
                        : action == deliver && bytes_ > 0 ? random.pick({bytes_, bytes_, 16})
                                                          : 16 * random.between(1, 4);
      const int balance = bytes_ + (action == deliver ? -bytes : bytes);
      if (balance < 0 && pending_ == count) continue;
      bytes_ = balance;
      pending_ -= count;
      if (action == drop) expected_ -= count;
      if (pending_ == 0 && bytes_ == 0) pending_ = expected_;
      return {action, bytes != 0 ? bytes : count};
    }
  }

 private:
  static constexpr int kCount = 6;
  int expected_ = kCount;
  int pending_ = kCount;
  int bytes_ = 0;
};

Probe::Kernel build_script(Arch arch) {
  const Probe::Part d{"d", {'u', 4}, {MbarrierScript::kSteps}};
  ProbeWriter ptx(arch, {{"script", {'u', 4}, {MbarrierScript::kSteps, 2}}, d});
  MbarrierScript::write(ptx);
  Probe::Kernel kernel = ptx.finish([](Random& random, const CaseBytes& bytes) {
    MbarrierScript script;
    for (std::size_t step = 0; step < MbarrierScript::kSteps; ++step) {
      const auto [action, value] = script.next(random);
      write_bits(bytes[0], 64 * step, 64, action | static_cast<u64>(value) << 32);
    }
  });
  kernel.threads = 1;
  kernel.shared_bytes = 8;
  add_word_terms(d, kernel.outputs);
  return kernel;
}

}  // namespace

std::vector<Probe> bulk_probes(Arch arch) {
  if (arch < Arch::sm_90a) return {};
  std::vector<Probe> probes{{"mbarrier", "mbarrier", [=] { return build_script(arch); }}};
  const auto add = [&](const std::string& opcode, std::string_view type) {
    probes.push_back({opcode, opcode, [=] { return build_copy(opcode, type, arch); }});
  };
  add("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes", "");
  add("cp.async.bulk.global.shared::cta.bulk_group", "");
  if (arch >= Arch::sm_100a) {
    const std::string opcode =
        "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob";
    probes.push_back({opcode, opcode, [=] { return build_copy_that_ignores_ends(opcode, arch); }});
  }
  for (const int bits : {32, 64}) {
    const std::string opcode = fmt::format("st.global.v{}.b{}", 256 / bits, bits);
    if (arch >= Arch::sm_100a)
      probes.push_back({opcode + " with sinks", opcode,
                        [=] { return build_store_with_sinks(opcode, bits, arch); }});
  }
  for (const auto& [operations, types] : {std::pair("add", "u32 s32 u64 f32 f64"),
                                          {"add.noftz", "f16 bf16"},
                                          {"min max", "u32 s32 u64 s64 f16 bf16"},
                                          {"inc dec", "u32"},
                                          {"and or xor", "b32 b64"}}) {
    for (const std::string_view operation : split(operations, ' ')) {
      for (const std::string_view type : split(types, ' '))
        add(fmt::format("cp.reduce.async.bulk.global.shared::cta.bulk_group.{}.{}", operation,
                        type),
            type);
    }
  }
  return probes;
}

}  // namespace tcsim::gpu
