// The label of a byte is the value that it had in the input, so after a kernel that only moves data
// every labelled byte of the output must equal its label. The interpreter is the reference.
#include "sim/flow/tracker.h"

#include <gtest/gtest.h>

#include <random>

#include "sim/flow/write_log.h"
#include "tests/support/built_kernel.h"

namespace tcsim::sim::flow {
namespace {

/// Each thread has 16 bytes of input at %rd0, and 16 of output at %rd1. It also has 16 bytes of
/// shared memory at %r1, and its number is in %r0.
constexpr std::size_t kBytes = 16 * kWarpSize;
constexpr std::string_view kPrologue = R"(
  .shared .align 16 .b8 tile[512];
  ld.param.u64 %rd0, [data]; mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, 16, %rd0;
  add.u64 %rd1, %rd0, 512; mov.u32 %r1, tile; mad.lo.u32 %r1, %r0, 16, %r1;
  ld.global.v4.b32 {%r4, %r5, %r6, %r7}, [%rd0];)";

/// 0 is no label, so the input has no zero byte.
using Label = u8;

struct Memory {
  std::array<u8, 2 * kBytes> data{};
  MemoryLabels<Label> labels;
  u64 address = 0;
};

class CopyTracker final : public Tracker<Label> {
 public:
  CopyTracker(const Cluster& own, Memory& memory) : Tracker(own), memory_(memory) {
    std::memcpy(&memory.address, own.grid().parameters.data(), sizeof(u64));
    memory.labels.write(memory.address, kBytes, memory.data);
  }

  bool wants_details() const override { return true; }

 private:
  bool on_instruction(const StepEvent& /*event*/, RegisterLabels<Label>& /*registers*/) override {
    return false;
  }
  Label derive(const ResultByte<Label>& result) override {
    const Dependence& from = *result.dependences.begin();
    return from.is_copy() && from.bits == 8 && from.bit % 8 == 0 ? result.source(from) : Label{};
  }
  Value load(const Transfer& from) override {
    return from.gather<Label>([&](Transfer::Offset at) {
      const u64 address = from.addresses[at.piece] + at.bit / 8;
      return memory_.labels.word_at(address)[address % 4];
    });
  }
  void store(const Transfer& to, std::vector<Label> labels) override {
    labels.resize(to.addresses.size() * to.bytes);
    for (std::size_t piece = 0; piece < to.addresses.size(); ++piece)
      memory_.labels.write(to.addresses[piece], to.bytes,
                           std::span(labels).subspan(piece * to.bytes));
  }

  Memory& memory_;
};

/// Runs `body`, which leaves its output in %r4 to %r7. Returns how many bytes of it have labels.
std::size_t labelled_bytes(const std::string& body, std::string_view declarations = "") {
  BuiltKernel kernel(
      fmt::format("{}{} st.global.v4.b32 [%rd1], {{%r4, %r5, %r6, %r7}};", kPrologue, body),
      declarations, {.observed = true});
  Memory memory;
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): failures must repeat.
  std::generate_n(memory.data.begin(), kBytes, [&] { return 1 + random() % 255; });
  kernel.run(kWarpSize, std::as_writable_bytes(std::span(memory.data)),
             [&](Cluster& cluster) { return std::make_unique<CopyTracker>(cluster, memory); });
  std::size_t count = 0;
  for (std::size_t at = kBytes; at < 2 * kBytes; ++at) {
    const Label label = memory.labels.word_at(memory.address + at)[at % 4];
    if (label == 0) continue;
    EXPECT_EQ(label, memory.data[at]) << "byte " << at - kBytes << " after " << body;
    ++count;
  }
  return count;
}

TEST(Tracker, FollowsBytesThroughRegisters) {
  EXPECT_EQ(labelled_bytes(R"(
    mov.b64 %rd2, {%r4, %r5}; mov.b64 {%h0, %h1, %h2, %h3}, %rd2; mov.b32 %r4, {%h3, %h0};
    and.b32 %r2, %r0, 7; mul.lo.u32 %r2, %r2, 0x1001; prmt.b32 %r5, %r5, %r6, %r2;
    shfl.sync.bfly.b32 %r6, %r6, 9, 31, -1; movmatrix.sync.aligned.m8n8.trans.b16 %r7, %r7;)"),
            kBytes);
}

TEST(Tracker, LanesThatAreOffKeepTheirLabels) {
  const std::string odd = "and.b32 %r2, %r0, 1; setp.eq.u32 %p0, %r2, 1;";
  EXPECT_EQ(labelled_bytes(odd + "@%p0 mov.b32 %r4, %r5; @!%p0 ld.global.b32 %r6, [%rd0];"),
            kBytes);
  EXPECT_EQ(labelled_bytes(odd + "@%p0 mov.b32 %r4, 3;"), kBytes - 4 * 16);
  EXPECT_EQ(labelled_bytes(odd + "selp.b32 %r4, %r5, 3, %p0;"), kBytes - 4 * 16);
}

TEST(Tracker, BytesThatOnlyExtendANarrowLoadHaveNoLabel) {
  EXPECT_EQ(labelled_bytes("ld.global.v4.u8 {%r4, %r5, %r6, %r7}, [%rd0];"), kBytes / 4);
}

TEST(Tracker, FollowsFragmentsThroughSharedMemory) {
  EXPECT_EQ(labelled_bytes(R"(
    stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%r1], {%r4, %r5, %r6, %r7};
    ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r7, %r6, %r5, %r4}, [%r1];)"),
            kBytes);
}

TEST(Tracker, EachThreadHasItsOwnLocalMemory) {
  EXPECT_EQ(labelled_bytes(R"(.local .align 8 .b8 own[8];
    st.local.v2.b32 [own], {%r4, %r5}; ld.local.v2.b32 {%r7, %r6}, [own];)"),
            kBytes);
}

TEST(Tracker, AnExchangeLoadsAndStores) {
  EXPECT_EQ(labelled_bytes(R"(st.shared.b32 [%r1], %r5;
    atom.shared.exch.b32 %r4, [%r1], %r4; ld.shared.b32 %r5, [%r1];)"),
            kBytes);
}

TEST(Tracker, FollowsBytesThroughTensorMemory) {
  for (const char* shape : {"32x32b.x4", "16x64b.x4", "16x256b.x1"}) {
    EXPECT_EQ(labelled_bytes(fmt::format(R"(
      tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], 32; ld.shared.b32 %r2, [tile];
      tcgen05.st.sync.aligned.{}.b32 [%r2], {{%r4, %r5, %r6, %r7}}; tcgen05.wait::st.sync.aligned;
      tcgen05.ld.sync.aligned.16x128b.x2.b32 {{%r4, %r5, %r6, %r7}}, [%r2];
      tcgen05.wait::ld.sync.aligned; tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r2, 32;)",
                                         shape)),
              shape[0] == '3' ? kBytes / 2 : kBytes);
  }
}

TEST(Tracker, FollowsArgumentsAndResultsThroughARecursiveCall) {
  // Each level keeps `kept` across its inner call, and the lanes recurse to different depths.
  constexpr std::string_view kFunction = R"(
    .func (.param .b64 out) rotate(.reg .b32 depth, .reg .b32 kept, .param .b32 passed) {
      .reg .b32 value, less; .reg .pred done;
      ld.param.b32 value, [passed]; setp.eq.u32 done, depth, 0; @done bra finish;
      { .param .b32 next; .param .b64 inner;
        sub.u32 less, depth, 1; st.param.b32 [next], kept;
        call (inner), rotate, (less, value, next); ld.param.b32 value, [inner+4]; }
      finish: st.param.v2.b32 [out], {kept, value}; ret; })";
  EXPECT_EQ(labelled_bytes(R"({ .param .b32 argument; .param .b64 result;
    and.b32 %r2, %r0, 3; st.param.b32 [argument], %r5;
    call (result), rotate, (%r2, %r4, argument); ld.param.v2.b32 {%r6, %r7}, [result]; })",
                           kFunction),
            kBytes);
}

TEST(SlotLabels, AssignChangesOnlyTheGivenLanes) {
  SlotLabels<Label> slot(kAllLanes, {1, 2, 3, 4});
  const SlotLabels<Label> copy = slot;
  slot.assign({kAllLanes, {5, 0, 0, 0}}, 0b010);
  slot.assign({}, 0b100);
  EXPECT_EQ(slot[0], copy[1]);
  EXPECT_EQ(slot[1][0], 5);
  EXPECT_FALSE(has_any(slot[2]));
  EXPECT_FALSE(slot.is_uniform(0b011));
  EXPECT_TRUE(copy.is_uniform(kAllLanes));
}

TEST(WriteLog, FindsTheLastWriteToAByteBeforeATime) {
  WriteLog log;
  log.add(10, 30, {1, 7});
  log.add(15, 2, {4, 8});
  const auto time_of = [&](u64 address, u32 time) {
    return log.writer_of(address, time).value_or(Writer{}).time;
  };
  EXPECT_EQ(time_of(16, 5), 4);
  EXPECT_EQ(time_of(16, 4), 1);
  EXPECT_EQ(time_of(17, 5), 1);
  EXPECT_EQ(time_of(39, 5), 1);
  EXPECT_FALSE(log.writer_of(40, 5));
  EXPECT_FALSE(log.writer_of(9, 5));
  EXPECT_FALSE(log.writer_of(10, 1));
}

}  // namespace
}  // namespace tcsim::sim::flow
