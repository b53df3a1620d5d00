// Mutation tests of the fuzzer: a model that is damaged in any one way must no longer match the
// recorded sweeps, and fuzzing must shrink the difference to a small case.
#include <gmock/gmock.h>

#include "gpu/sweep.h"
#include "ref/mma/mma_sync.h"

namespace tcsim::gpu {
namespace {

using Model = ref::WarpModel;

constexpr const char* kF16 = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";
constexpr const char* kHalfSums = "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16";
constexpr const char* kBf16 = "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32";
constexpr const char* kSparse = "mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 selector 1";
constexpr const char* kFp8 = "wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3";

struct Damage {
  const char* name;
  const char* probe;
  void (*edit)(Model&);
};

const std::vector<Damage> kDamages{
    {"length", kF16, [](Model& m) { m.arithmetic.block.length = 8; }},
    {"narrower", kF16, [](Model& m) { --m.arithmetic.block.width; }},
    {"wider", kF16, [](Model& m) { ++m.arithmetic.block.width; }},
    {"floor_up", kBf16, [](Model& m) { ++m.arithmetic.block.floor; }},
    {"floor_down", kBf16, [](Model& m) { --m.arithmetic.block.floor; }},
    {"f16_floor_up", kHalfSums, [](Model& m) { ++m.arithmetic.block.floor; }},
    {"f16_floor_down", kHalfSums, [](Model& m) { --m.arithmetic.block.floor; }},
    {"rounding", kF16, [](Model& m) { m.arithmetic.block.rounding = ref::Rounding::nearest_even; }},
    {"f16_rounding", kHalfSums,
     [](Model& m) { m.arithmetic.block.rounding = ref::Rounding::toward_zero; }},
    {"kept_bits", kFp8, [](Model& m) { ++m.arithmetic.block.result_bits; }},
    {"a_layout", kF16, [](Model& m) { std::swap(m.a.value_steps[1], m.a.value_steps[2]); }},
    {"b_layout", kF16, [](Model& m) { std::swap(m.b.lane_steps[0], m.b.lane_steps[1]); }},
    {"d_layout", kF16, [](Model& m) { std::swap(m.d.value_steps[0], m.d.value_steps[1]); }},
    {"metadata_layout", kSparse,
     [](Model& m) { std::swap(m.metadata.value_steps[1], m.metadata.value_steps[2]); }},
};

void PrintTo(const Damage& damage, std::ostream* out) { *out << damage.name; }

Probe find_probe(std::string_view name) {
  std::vector<Probe> probes = all_probes(Arch::sm_90a);
  std::erase_if(probes, [&](const Probe& probe) { return probe.name != name; });
  return probes.at(0);
}

/// The undamaged model as a Gpu. The recorded sweeps show that it is a fair stand-in for a real
/// one.
class ModelAsCard final : public Gpu {
 public:
  const Card& card() const override { return card_; }
  std::vector<Array> run(const Launch& launch) override {
    std::vector<Array> arrays;
    for (Buffer& buffer : tcsim::run(launch, {.threads = 1}).buffers)
      arrays.push_back(std::move(buffer.data));
    return arrays;
  }

 private:
  Card card_{Arch::sm_90a, "stand-in", "none", "none"};
};

class DamagedModel : public testing::TestWithParam<Damage> {};

TEST_P(DamagedModel, TheRecordedSweepCatchesIt) {
  const Sweeps recorded = load_sweeps(TCSIM_TRACES "/sm_90a.sweeps.json");
  const Probe probe = find_probe(GetParam().probe);
  const auto replay = [&](const sim::Hooks& hooks) {
    return sweep(probe, recorded, [&](const Probe::Kernel& kernel, Launch launch) {
      return run_on_model(kernel, std::move(launch), hooks);
    });
  };
  EXPECT_EQ(replay({}), recorded.by_probe.at(probe.name));
  EXPECT_NE(replay({.edit_model = GetParam().edit}), recorded.by_probe.at(probe.name));
}

TEST_P(DamagedModel, FuzzingShrinksItToAFewTerms) {
  ModelAsCard card;
  const sim::Hooks damaged{.edit_model = GetParam().edit};
  const FuzzResult result = fuzz(card, find_probe(GetParam().probe), {1, 100'000, damaged});
  ASSERT_TRUE(result.counterexample);
  const auto& [trace, explanation] = *result.counterexample;
  EXPECT_THAT(explanation, testing::HasSubstr("the GPU gives"));
  EXPECT_LE(std::count(explanation.begin(), explanation.end(), '='), 20) << explanation;
  EXPECT_TRUE(tcsim::run(trace).report.ok());
  EXPECT_FALSE(sim::run(trace, {}, damaged).report.ok());
}

INSTANTIATE_TEST_SUITE_P(, DamagedModel, testing::ValuesIn(kDamages));

}  // namespace
}  // namespace tcsim::gpu
