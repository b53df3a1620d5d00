// The passes, the fusion of products, register allocation and the linker, on small kernels.
#include <gmock/gmock.h>

#include "tests/support/built_kernel.h"

namespace tcsim::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Passes, BasicBlocksEndAtBranchesAndStartAtTargets) {
  const BuiltKernel kernel(R"(
    mov.u32 %r0, 0;
    again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 9; @%p0 bra again;
    bra done;
    trap;
    done: exit;)");
  std::vector<std::string> blocks;
  for (const ir::BasicBlock& block : kernel.program().kernel().blocks)
    blocks.push_back(
        fmt::format("{}-{} to {}", block.first, block.end, fmt::join(block.successors, ",")));
  EXPECT_THAT(blocks,
              ElementsAre("0-1 to 1", "1-4 to 1,2", "4-5 to 4", "5-6 to 4", "6-7 to ", "7-8 to "));
}

TEST(Passes, ARegisterIsConstantOnlyIfOneUnguardedMoveSetsIt) {
  const BuiltKernel kernel(R"(
    mov.u32 %r0, 5; mov.u32 %r1, %r0;
    mov.u32 %r2, 5; mov.u32 %r2, 6;
    @%p0 mov.u32 %r3, 5;
    mov.u32 %r4, %tid.x;)");
  EXPECT_THAT(kernel.program().constant_registers,
              testing::UnorderedElementsAre(kernel.slot("%r0"), kernel.slot("%r1")));
}

TEST(Passes, AResultIsUsedIfAnyInstructionReadsItsRegister) {
  const BuiltKernel kernel(R"(
    ld.param.u64 %rd0, [data]; ld.u32 %r0, [%rd0]; setp.eq.u32 %p0, %r1, 0; @%p0 exit;)");
  EXPECT_TRUE(kernel[0].result_is_used);
  EXPECT_FALSE(kernel[1].result_is_used);
  EXPECT_TRUE(kernel[2].result_is_used);
}

TEST(Passes, ALoadRepeatsABaseUntilThatRegisterIsWritten) {
  const BuiltKernel kernel(R"(
    ld.global.u32 %r0, [%rd0]; ld.global.u32 %r1, [%rd0+4];
    ld.global.u64 %rd0, [%rd0+8]; ld.global.u32 %r2, [%rd0];
    next: ld.global.u32 %r3, [%rd0+4]; @%p0 bra next;)");
  std::vector<bool> repeats;
  for (std::size_t i = 0; i < 5; ++i) repeats.push_back(kernel[i].repeats_base);
  EXPECT_THAT(repeats, ElementsAre(false, true, true, false, false));
}

TEST(Passes, LoadsThatAlternateBetweenBasesRepeatEach) {
  const BuiltKernel kernel(R"(
    ld.global.u32 %r0, [%rd0]; ld.global.u32 %r1, [%rd1];
    ld.global.u32 %r2, [%rd0+4]; ld.global.u32 %r3, [%rd1+4];)");
  for (std::size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(kernel[i].repeats_base, i >= 2);
    EXPECT_EQ(kernel[i].base_entry, i % 2);
  }
}

TEST(Passes, TheResultsOfATmemLoadAreAsyncRegisters) {
  const BuiltKernel kernel("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%r1];");
  ASSERT_EQ(kernel.program().async_registers.size(), 1);
  EXPECT_EQ(kernel.program().async_registers.at(kernel.slot("%r0")).role, ir::AsyncRole::loaded);
}

/// Whether the last statement fuses the product that the first makes.
bool fuses(std::string_view body) {
  const BuiltKernel kernel(body);
  return kernel[kernel.program().kernel().instructions.size() - 2].fusion.has_value();
}

TEST(Fusion, NeedsEveryUseToBeASumInTheSameBlock) {
  EXPECT_TRUE(fuses("mul.f32 %f0, %f1, %f2; add.f32 %f3, %f0, %f4;"));
  EXPECT_TRUE(fuses("mul.f32 %f0, %f1, %f2; add.f32 %f5, %f0, %f4; sub.f32 %f3, %f4, %f0;"));
  EXPECT_FALSE(fuses("mul.f32 %f0, %f1, %f2; st.f32 [%rd0], %f0; add.f32 %f3, %f0, %f4;"));
  EXPECT_FALSE(fuses("mul.f32 %f0, %f1, %f2; @%p0 exit; add.f32 %f3, %f0, %f4;"));
}

// As in the machine code of ptxas 13.0.
TEST(Fusion, CrossesAnExactQuotientOnlyWithAFixedFactor) {
  const std::string rest = "div.rn.f32 %f5, %f1, %f4; add.f32 %f3, %f0, %f5;";
  EXPECT_FALSE(fuses("mul.f32 %f0, %f1, %f2;" + rest));
  EXPECT_TRUE(fuses("mul.f32 %f0, %f1, 1.5;" + rest));
  EXPECT_FALSE(fuses("mul.f32 %f0, %f1, 1.5; @%p0 exit; st.f32 [%rd0], %f0;" + rest));
}

TEST(Fusion, NeedsNoRoundingModifierAndTheSameArithmetic) {
  EXPECT_FALSE(fuses("mul.rn.f32 %f0, %f1, %f2; add.f32 %f3, %f0, %f4;"));
  EXPECT_FALSE(fuses("mul.f32 %f0, %f1, %f2; add.rn.f32 %f3, %f0, %f4;"));
  EXPECT_FALSE(fuses("mul.ftz.f32 %f0, %f1, %f2; add.f32 %f3, %f0, %f4;"));
  EXPECT_FALSE(fuses("mul.sat.f32 %f0, %f1, %f2; add.f32 %f3, %f0, %f4;"));
}

TEST(Fusion, LooksThroughCopiesAndNegations) {
  const BuiltKernel kernel(
      "mul.f32 %f0, %f1, %f2; mov.f32 %f5, %f0; neg.f32 %f6, %f5; add.f32 %f3, %f4, %f6;");
  const ir::Fusion fusion = kernel[3].fusion.value_or(ir::Fusion{});
  EXPECT_EQ(fusion.position, 2);
  EXPECT_TRUE(fusion.negated);
}

TEST(Fusion, OfTwoProductsTakesTheOneWithFewerUses) {
  const BuiltKernel kernel(R"(
    mul.f32 %f0, %f1, %f2; mul.f32 %f3, %f4, %f5; add.f32 %f6, %f0, %f3; add.f32 %f7, %f0, %f1;)");
  EXPECT_FALSE(kernel[0].fusion);
  EXPECT_TRUE(kernel[1].fusion);
  EXPECT_EQ(kernel[2].fusion.value_or(ir::Fusion{}).position, 2);
}

bool share_a_place(const BuiltKernel& kernel, std::string_view one, std::string_view other) {
  return kernel.program().places[kernel.slot(one)] == kernel.program().places[kernel.slot(other)];
}

TEST(RegisterAllocation, RegistersShareAPlaceOnlyIfNeverLiveTogether) {
  constexpr std::string_view kBody =
      "mov.u32 %r0, %tid.x; add.u32 %r1, %r0, 1; add.u32 %r2, %r1, 1; st.u32 [%rd0], %r2;";
  const BuiltKernel kernel(kBody);
  EXPECT_FALSE(share_a_place(kernel, "%r0", "%r1"));
  EXPECT_TRUE(share_a_place(kernel, "%r0", "%r2"));
  EXPECT_FALSE(share_a_place(BuiltKernel(kBody, "", {.observed = true}), "%r0", "%r2"));
}

TEST(RegisterAllocation, ARegisterThatALoopReadsLivesToTheEndOfTheLoop) {
  const BuiltKernel kernel(R"(
    mov.u32 %r0, %tid.x;
    again: add.u32 %r1, %r0, 1; add.u32 %r2, %r1, 1; setp.lt.u32 %p0, %r2, 9; @%p0 bra again;)");
  EXPECT_FALSE(share_a_place(kernel, "%r0", "%r2"));
}

TEST(RegisterAllocation, AGuardedWriteDoesNotStartANewLife) {
  const BuiltKernel kernel(R"(
    mov.u32 %r0, %tid.x; st.u32 [%rd0], %r0; @%p0 mov.u32 %r1, %tid.y; st.u32 [%rd0], %r1;)");
  EXPECT_FALSE(share_a_place(kernel, "%r0", "%r1"));
}

TEST(Linker, ListsOnlyReachableFunctionsAndCalleesFirst) {
  const BuiltKernel kernel("call outer;", R"(
    .func inner() { ret; } .func unused() { ret; } .func outer() { call inner; ret; })");
  std::vector<std::string_view> names;
  for (const ir::Function& function : kernel.program().functions)
    names.push_back(function.source->name);
  EXPECT_THAT(names, ElementsAre("inner", "outer", "test"));
}

TEST(Linker, AlignsSharedVariablesAndPutsTheDynamicOneLast) {
  const BuiltKernel kernel("mov.u32 %r0, small; mov.u32 %r1, wide; mov.u32 %r2, dynamic;", R"(
    .extern .shared .align 16 .b8 dynamic[];
    .shared .b8 small[3];
    .shared .b8 unused[4000];
    .shared .align 64 .b8 wide[65];)");
  const auto address = [&](std::size_t index) {
    return kernel.program().addresses.at(kernel[index].operands[1].variable);
  };
  EXPECT_EQ(address(1), address(0) + 64);
  EXPECT_EQ(address(2), address(1) + 80);
  EXPECT_EQ(kernel.program().static_shared_bytes(), 144);
}

TEST(Linker, AnInnerScopeHidesAnOuterName) {
  const BuiltKernel kernel("mov.u32 %r0, 1; { .reg .b32 %r0; mov.u32 %r0, 2; } mov.u32 %r0, 3;");
  EXPECT_NE(kernel[0].operands[0].slot, kernel[1].operands[0].slot);
  EXPECT_EQ(kernel[0].operands[0].slot, kernel[2].operands[0].slot);
}

TEST(Linker, RefusesMoreMemoryThanAChipHas) {
  EXPECT_THAT([] { BuiltKernel(".local .b8 big[600000]; exit;"); },
              ThrowsMessage<InputError>(HasSubstr("'big' takes local memory past")));
  EXPECT_THAT([] { BuiltKernel("mov.u32 %r0, big;", ".shared .b8 big[300000];"); },
              ThrowsMessage<InputError>(HasSubstr("'big' takes shared memory past")));
}

}  // namespace
}  // namespace tcsim::sim
