// Clusters that share global memory, on several host threads. `make test-sanitize-quick` also runs
// these under ThreadSanitizer.
#include <gtest/gtest.h>

#include "tcsim/launch.h"

namespace tcsim {
namespace {

constexpr std::uint32_t kBlocks = 24;

/// `body` has the address of 32 zeroed words in %p, and the block's number in %b.
RunResult run_blocks(const std::string& body, RunOptions options) {
  options.threads = 4;
  return run({.ptx = R"(.version 8.0
                .target sm_80
                .address_size 64
                .entry blocks(.param .u64 words) {
                  .reg .b32 %b, %v;
                  .reg .b64 %p;
                  .reg .pred %wait;
                  ld.param.u64 %p, [words]; mov.u32 %b, %ctaid.x;)" +
                     body + "}",
              .grid = {kBlocks, 1, 1},
              .buffers = {{"words", Array(DType::of<std::uint32_t>(), {32})}},
              .args = {Argument::pointer("words")}},
             options);
}

TEST(Threads, AtomicsFromEveryBlockAddUp) {
  const RunResult result = run_blocks("red.global.add.u32 [%p], %b;", {});
  EXPECT_TRUE(result.report.ok());
  EXPECT_EQ(result.buffer("words").as<std::uint32_t>()[0], kBlocks * (kBlocks - 1) / 2);
}

TEST(Threads, BlocksTakeTurnsInReverseOrder) {
  for (const bool check : {false, true}) {
    const RunResult result = run_blocks(R"(
        sub.u32 %b, 23, %b;
        poll: ld.acquire.gpu.global.u32 %v, [%p]; setp.ne.u32 %wait, %v, %b; @%wait bra poll;
        ld.global.u32 %v, [%p+4]; add.u32 %v, %v, 2; st.global.u32 [%p+4], %v;
        add.u32 %b, %b, 1; st.release.gpu.global.u32 [%p], %b;)",
                                        {.check = check});
    EXPECT_TRUE(result.report.ok());
    EXPECT_EQ(result.buffer("words").as<std::uint32_t>()[1], 2 * kBlocks);
  }
}

TEST(Threads, ABlockThatWaitsForeverIsADeadlock) {
  const RunResult result = run_blocks(
      "poll: ld.acquire.gpu.global.u32 %v, [%p]; setp.lt.u32 %wait, %v, %b; @%wait bra poll;", {});
  ASSERT_EQ(result.report.findings.size(), 1U);
  EXPECT_EQ(result.report.findings[0].kind, FindingKind::deadlock);
}

TEST(Threads, AFaultInEveryBlockIsReportedForTheFirst) {
  const RunResult result = run_blocks("st.global.u32 [%p+128], %b;", {});
  ASSERT_EQ(result.report.findings.size(), 1U);
  EXPECT_EQ(result.report.findings[0].kind, FindingKind::out_of_bounds);
  EXPECT_EQ(result.report.findings[0].sites.at(0).cta, (Dim3{0, 0, 0}));
}

TEST(Threads, TheBlocksOfAGemmGiveTheRecordedBits) {
  const Report report = run(load_launch(TCSIM_TRACES "/kernels/pipelined"), {.threads = 4}).report;
  EXPECT_TRUE(report.ok());
  EXPECT_GT(report.bytes_compared, 0U);
}

}  // namespace
}  // namespace tcsim
