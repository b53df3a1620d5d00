// The conversions, which work on whole warps, against their definition in exact arithmetic.
#include <gtest/gtest.h>

#include "gpu/probes/random.h"
#include "sim/machine/float_rules.h"
#include "tcsim/launch.h"

namespace tcsim::sim {
namespace {

/// Runs `code`, which turns the 32-bit register %a into %d, on each input.
std::vector<u32> run_on(const std::string& code, const std::vector<u32>& inputs) {
  Launch launch{.ptx =
                    ".version 9.2 .target sm_100a .address_size 64 .entry k(.param .u64 p) {"
                    ".reg .b32 %a, %d; .reg .b16 %h; .reg .b8 %b; .reg .b64 %at;"
                    "ld.param.u64 %at, [p]; mad.lo.u32 %a, %ctaid.x, 1024, %tid.x;"
                    "mad.wide.u32 %at, %a, 4, %at; ld.global.b32 %a, [%at];" +
                    code + "st.global.b32 [%at], %d; }",
                .grid = {static_cast<u32>(inputs.size() / 1024), 1, 1},
                .block = {1024, 1, 1},
                .buffers = {{"x", Array({'u', 4}, {inputs.size()})}},
                .args = {Argument::pointer("x")}};
  std::memcpy(launch.buffers[0].data.bytes().data(), inputs.data(), 4 * inputs.size());
  return run(std::move(launch), {.check = false}).buffer("x").as<u32>();
}

/// Every upper half of an f32, each with a lower half at or beside a tie.
std::vector<u32> f32_inputs() {
  gpu::Random random(1);
  std::vector<u32> inputs;
  for (u32 upper = 0; upper < 1 << 16; ++upper)
    inputs.push_back(upper << 16 |
                     random.pick<u32>({0, 0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x8000, 0xffff}));
  return inputs;
}

struct Form {
  std::string opcode;
  FloatRules rules;
};

TEST(Conversion, NarrowsAnF32AsItsDefinitionDoes) {
  using enum Format;
  std::vector<Form> forms;
  for (const Format format : {e4m3, e5m2, e2m3, e3m2, e2m1}) {
    for (const bool relu : {false, true}) {
      forms.push_back(
          {fmt::format("rn.satfinite{}.{}x2", relu ? ".relu" : "", ref::info(format).name),
           {.format = format, .relu = relu}});
    }
  }
  forms.push_back({"rz.satfinite.ue8m0x2", {ue8m0, Rounding::toward_zero}});
  forms.push_back({"rp.satfinite.ue8m0x2", {ue8m0, Rounding::up}});
  const std::vector<u32> inputs = f32_inputs();
  for (const auto& [opcode, rules] : forms) {
    const bool is_byte = rules.format == e2m1;
    const std::vector<u32> results =
        run_on(fmt::format("cvt.{0}.f32 {1}, 0.0, %a; cvt.u32.u{2} %d, {1};", opcode,
                           is_byte ? "%b" : "%h", is_byte ? 8 : 16),
               inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      Real value = ref::unpack(f32, inputs[i]);
      value.negative &= rules.info().is_signed;
      ASSERT_EQ(results[i], rules.out(value, {}, ref::Overflow::saturate))
          << opcode << " of " << std::hex << inputs[i];
    }
  }
}

TEST(Conversion, WidensEveryNarrowFloatExactly) {
  using enum Format;
  std::vector<u32> inputs(1024);
  std::iota(inputs.begin(), inputs.end(), 0);
  for (const Format format : {e4m3, e5m2, e2m3, e3m2, ue8m0}) {
    const std::vector<u32> results = run_on(
        fmt::format("cvt.u16.u32 %h, %a; cvt.rn.bf16x2.{}x2 %d, %h;", ref::info(format).name),
        inputs);
    for (u32 bits = 0; bits < 1U << ref::info(format).bits; ++bits)
      ASSERT_EQ(results[bits] & 0xffff, FloatRules{bf16}.out(ref::unpack(format, bits))) << bits;
  }
}

}  // namespace
}  // namespace tcsim::sim
