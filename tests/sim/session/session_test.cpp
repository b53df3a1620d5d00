// A session keeps what a launch wrote, and a replay does not.
#include "sim/session/session.h"

#include <gtest/gtest.h>

#include <cstring>

#include "sim/session/replay.h"

namespace tcsim::sim {
namespace {

/// Each CTA adds 1 to its own word of a buffer, and to a module variable.
constexpr std::string_view kCounting = R"(.version 8.0
  .target sm_80
  .address_size 64
  .global .u32 total = 100;
  .entry count(.param .u64 words) {
    .reg .b32 %cta, %v;
    .reg .b64 %at;
    mov.u32 %cta, %ctaid.x; ld.param.u64 %at, [words]; mad.wide.u32 %at, %cta, 4, %at;
    ld.global.u32 %v, [%at]; add.u32 %v, %v, 1; st.global.u32 [%at], %v;
    red.global.add.u32 [total], 1;
  })";

class CountingSession : public testing::Test {
 protected:
  CountingSession() { std::memcpy(parameters_.data(), &buffer_.address, sizeof(u64)); }

  Dispatch dispatch() {
    return {module_.program(module_.parsed.kernel("count"), Arch::sm_80),
            {.grid = {3, 1, 1}},
            parameters_,
            session_.memory};
  }
  u32 total() const {
    u32 value = 0;
    std::memcpy(&value, module_.statics.place_of("total").bytes.data(), sizeof value);
    return value;
  }

  using Words = std::array<u32, 3>;
  Words words_{10, 20, 30};
  Session session_;
  Module& module_ = session_.load(std::string(kCounting));
  Allocation& buffer_ = session_.memory.add("words", std::as_writable_bytes(std::span(words_)));
  std::array<std::byte, sizeof(u64)> parameters_{};
};

TEST_F(CountingSession, EachLaunchCountsOnceHoweverOftenItsChecksRunIt) {
  EXPECT_TRUE(session_.launch(dispatch(), {}).report.ok());
  EXPECT_TRUE(session_.launch(dispatch(), {.check = false}).report.ok());
  EXPECT_EQ(words_, (Words{12, 22, 32}));
  EXPECT_EQ(total(), 106U);
}

TEST_F(CountingSession, EachReplayStartsFromTheFirstMemoryAndLeavesNoTrace) {
  {
    Replay replay(dispatch(), {});
    replay.run({});
    EXPECT_EQ(words_, (Words{11, 21, 31}));
    replay.run({.lone_cluster = 0});
    EXPECT_EQ(words_, (Words{11, 20, 30}));
    EXPECT_EQ(total(), 101U);
  }
  EXPECT_EQ(words_, (Words{10, 20, 30}));
  EXPECT_EQ(total(), 100U);
}

TEST_F(CountingSession, ALaunchThatIsInterruptedIsUndone) {
  const auto interrupt = [](double done) {
    if (done > 0.5) throw std::runtime_error("interrupted");
  };
  EXPECT_THROW(session_.launch(dispatch(), {.threads = 1, .on_progress = interrupt}),
               std::runtime_error);
  EXPECT_EQ(words_, (Words{10, 20, 30}));
}

TEST_F(CountingSession, AKernelIsDecodedOnceForEachChip) {
  const ptx::Function& kernel = module_.parsed.kernel("count");
  EXPECT_EQ(&module_.program(kernel, Arch::sm_80), &dispatch().program);
  EXPECT_EQ(module_.program(kernel, Arch::sm_90a).arch, Arch::sm_90a);
  EXPECT_THROW(module_.program(kernel, Arch::sm_75), InputError);
}

}  // namespace
}  // namespace tcsim::sim
