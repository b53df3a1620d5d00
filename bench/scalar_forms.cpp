#include "bench/scalar_forms.h"

#include <benchmark/benchmark.h>

#include <ctime>

#include "gpu/probes/probe.h"
#include "gpu/probes/scalar_forms.h"

namespace tcsim::bench {
namespace {

constexpr Arch kArch = Arch::sm_100a;

/// The CPU time of one warp instruction, with checks. A short run's time is taken off a long one's.
double seconds_of(const gpu::ScalarForm& form, int repetitions = 3) {
  constexpr u32 kShort = 64;
  constexpr u32 kLong = kShort + (1 << 16);
  const auto fastest = [&](u32 count) {
    const Launch launch = gpu::repeat_scalar_form(form, kArch, count);
    std::clock_t best = std::numeric_limits<std::clock_t>::max();
    for (int repetition = 0; repetition < repetitions; ++repetition) {
      const std::clock_t start = std::clock();
      run(launch, {.threads = 1});
      best = std::min(best, std::clock() - start);
    }
    return static_cast<double>(best) / CLOCKS_PER_SEC;
  };
  return (fastest(kLong) - fastest(kShort)) / (kLong - kShort);
}

}  // namespace

void add_scalar_forms() {
  const auto ratios = std::make_shared<std::vector<double>>();
  const auto add = [](const std::string& name, auto body) {
    benchmark::RegisterBenchmark(("scalar/" + name).c_str(), body)->UseManualTime()->Iterations(1);
  };
  for (const gpu::ScalarForm& form : gpu::scalar_forms(ref::chip(kArch).target)) {
    if (std::ranges::count(form.code, ';') > 1 && !form.code.starts_with("shfl")) continue;
    if (form.code.starts_with("bar")) continue;
    add(form.code, [form, ratios](benchmark::State& state) {
      double seconds = 0;
      for ([[maybe_unused]] const auto once : state)
        state.SetIterationTime(seconds = seconds_of(form));
      static const double of_add = seconds_of({"add.s32", {"s32", "s32", "s32"}}, 100);
      ratios->push_back(seconds / of_add);
      state.counters["over_add"] = ratios->back();
    });
  }
  add("summary", [ratios](benchmark::State& state) {
    for ([[maybe_unused]] const auto once : state) state.SetIterationTime(1e-9);
    if (ratios->empty()) return;
    std::ranges::sort(*ratios);
    state.counters["median"] = (*ratios)[ratios->size() / 2];
    state.counters["percentile_95"] = (*ratios)[ratios->size() * 95 / 100];
    state.counters["slowest"] = ratios->back();
  });
}

}  // namespace tcsim::bench
