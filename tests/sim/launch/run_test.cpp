// Launches made in C++, and the event stream.
#include "sim/launch/run.h"

#include <gmock/gmock.h>

#include <numeric>

namespace tcsim::sim {
namespace {

Launch copying_launch() {
  std::vector<u32> numbers(32);
  std::iota(numbers.begin(), numbers.end(), 100);
  return {.ptx = R"(.version 8.0
    .target sm_80
    .address_size 64
    .entry copy(.param .u64 from, .param .u64 to, .param .u32 extra) {
      .shared .align 4 .b8 tile[128];
      .reg .b32 %t, %s, %v, %e;
      .reg .b64 %from, %to;
      mov.u32 %t, %tid.x; mov.u32 %s, tile; mad.lo.u32 %s, %t, 4, %s;
      ld.param.u64 %from, [from]; ld.param.u64 %to, [to]; ld.param.u32 %e, [extra];
      mad.wide.u32 %from, %t, 4, %from; mad.wide.u32 %to, %t, 4, %to;
      cp.async.ca.shared.global [%s], [%from], 4;
      cp.async.commit_group;
      bar.sync 0;
      cp.async.wait_group 0;
      ld.shared.u32 %v, [%s]; add.u32 %v, %v, %e; st.global.u32 [%to], %v;
    })",
          .block = {32, 1, 1},
          .buffers = {{"from", Array::of(numbers)}, {"to", Array(DType::of<u32>(), {32})}},
          .args = {Argument::pointer("from"), Argument::pointer("to"), Argument::of(u32{5})}};
}

TEST(Run, TakesALaunchFromMemory) {
  const RunResult result = tcsim::run(copying_launch());
  EXPECT_TRUE(result.report.ok());
  EXPECT_EQ(result.buffer("to").as<u32>()[31], 136U);
}

TEST(Run, DefersAsyncWorkUntilItsWait) {
  struct Log final : Listener {
    explicit Log(std::vector<std::string>& to) : lines(to) {}
    void on_access(const AccessEvent& event) override {
      if (event.actor.async_id != 0)
        lines.emplace_back(event.kind == AccessKind::read ? "will read" : "will write");
    }
    void on_sync(const SyncEvent& event) override {
      if (event.kind == SyncKind::barrier_pass) lines.emplace_back("barrier");
    }
    void on_async(const AsyncEvent& event) override {
      lines.emplace_back(
          std::array{"issued", "read", "completed"}.at(static_cast<std::size_t>(event.stage)));
    }
    std::vector<std::string>& lines;
  };
  std::vector<std::string> lines;
  run(copying_launch(), {},
      {.make_listener = [&](Cluster&) { return std::make_unique<Log>(lines); }});
  EXPECT_THAT(lines, testing::ElementsAre("issued", "will read", "will write", "barrier", "read",
                                          "completed"));
}

TEST(Run, SavesAndLoadsEveryKindOfArgument) {
  Launch launch = copying_launch();
  TensorMap map{{"from", 16}, "uint32", {4, 2, 1}, {16, 32}, {}, {1, 2, 1}, 32, false, 16};
  map.im2col = {{-1}, {0}, 4, 7};
  launch.args.push_back({std::vector(192, std::byte{9}), {{8, Pointer{"to", 4}}, {64, map}}});
  launch.buffers[1].scratch = true;
  const auto folder = std::filesystem::path(testing::TempDir()) / fmt::format("tcsim-{}", getpid());
  save_launch(launch, folder);
  const Launch loaded = load_launch(folder);
  EXPECT_THROW(save_launch(launch, folder), InputError);
  remove_all(folder);

  const Resolver resolver{[](const std::string& name) { return 256 * name.size(); },
                          [](const TensorMap& which, u64 address) {
                            return ref::encode_tensor_map(which, address, Arch::sm_90a);
                          }};
  for (std::size_t i = 0; i < launch.args.size(); ++i)
    EXPECT_EQ(resolver.argument(loaded, i), resolver.argument(launch, i));
  EXPECT_EQ(loaded.buffers[0].data, launch.buffers[0].data);
  EXPECT_TRUE(loaded.buffers[1].scratch);
}

}  // namespace
}  // namespace tcsim::sim
