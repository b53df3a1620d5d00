// Times the tcsim command, start-up and files included, against Eigen's float GEMM. Each repetition
// runs both, and "ratio" is tcsim's fastest time over Eigen's.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <random>

#include "bench/yardstick.h"
#include "ref/tile.h"
#include "tcsim/instruction.h"
#include "tcsim/launch.h"

namespace tcsim::bench {
namespace {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

constexpr int kSize = 2048;
constexpr std::size_t kElements = std::size_t{kSize} * kSize;

const fs::path& scratch() {
  static const fs::path folder =
      fs::temp_directory_path() / fmt::format("tcsim-bench-{}", getpid());
  return folder;
}

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void run_tcsim(Arguments arguments) {
  arguments.insert(arguments.begin(), TCSIM_BINARY);
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t process = 0;
  int status = 1;
  if (posix_spawn(&process, words[0], &quiet, nullptr, words.data(), environ) == 0)
    waitpid(process, &status, 0);
  posix_spawn_file_actions_destroy(&quiet);
  if (status != 0) throw Error("tcsim failed");
}

/// Normal random values as raw bits, with `percent` of them NaN, infinite or subnormal.
Array random_bits(Format format, std::vector<std::size_t> shape, unsigned seed,
                  unsigned percent = 0) {
  const ref::FormatInfo& info = ref::info(format);
  Array array({'u', static_cast<std::size_t>(ceil_div(info.bits, 8))}, std::move(shape));
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  for (std::size_t i = 0; i < array.size(); ++i) {
    u64 bits = encode(format, info.is_signed ? normal(random) : std::exp2(normal(random)));
    if (random() % 100 < percent)
      bits = std::array{info.canonical_nan(), info.largest_finite() + 1, u64{5}}.at(random() % 3);
    std::memcpy(&array.bytes()[i * array.dtype().size], &bits, array.dtype().size);
  }
  return array;
}

void measure(benchmark::State& state, const Arguments& arguments) {
  const std::vector<float> a = random_bits(Format::f32, {kElements}, 1).as<float>();
  std::vector<float> d(kElements);
  double eigen = std::numeric_limits<double>::infinity();
  double own = eigen;
  for ([[maybe_unused]] const auto repetition : state) {
    eigen = std::min(eigen, seconds_of([&] { eigen_gemm(a.data(), a.data(), d.data(), kSize); }));
    const double spent = seconds_of([&] { run_tcsim(arguments); });
    state.SetIterationTime(spent);
    own = std::min(own, spent);
  }
  state.counters["Eigen_ms"] = 1000 * eigen;
  state.counters["ratio"] = own / eigen;
  remove_all(scratch());
}

void gemm(benchmark::State& state, const std::string& spelling, const std::string& arch,
          unsigned specials) {
  const ref::Variant variant = ref::parse_variant(spelling);
  Arguments arguments{"gemm",      spelling, "--arch", arch,
                      "--threads", "1",      "--out",  scratch() / "d.npy"};
  const auto add = [&](const std::string& name, Format format, std::size_t rows, std::size_t cols) {
    save_npy(random_bits(format, {rows, cols}, arguments.size(), specials), scratch() / name);
    arguments.insert(arguments.end(), {"--" + name, scratch() / name});
  };
  add("a", variant.a, kSize, kSize);
  add("b", variant.b, kSize, kSize);
  if (const std::size_t blocks = kSize / variant.shape.k * variant.scaling.count; blocks != 0) {
    add("sfa", variant.scaling.format, kSize, blocks);
    add("sfb", variant.scaling.format, blocks, kSize);
  }
  measure(state, arguments);
}

/// One of gpu/kernels' f16 GEMMs, with its trace's launch made larger.
void kernel(benchmark::State& state, const std::string& name, const Arguments& flags) {
  Launch launch = load_launch(TCSIM_TRACES "/kernels/" + name);
  launch.buffers = {{"a", random_bits(Format::f16, {kSize, kSize}, 1)},
                    {"b", random_bits(Format::f16, {kSize, kSize}, 2)},
                    {"d", Array({'f', 4}, {kSize, kSize})}};
  launch.grid = {kSize / 128, kSize / 128, 1};
  for (Argument& argument : launch.args) {
    if (argument.fields.empty()) {
      argument = Argument::of(kSize);
    } else if (auto* map = std::get_if<TensorMap>(&argument.fields[0].value)) {
      map->dims = {kSize, kSize};
      map->strides = {u64{2} * kSize};
    }
  }
  save_launch(launch, scratch());
  Arguments arguments{"run", scratch()};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  measure(state, arguments);
}

template <class... Parameters>
void add(const std::string& name, Parameters... parameters) {
  benchmark::RegisterBenchmark(name.c_str(), parameters...)
      ->UseManualTime()
      ->Iterations(3)
      ->Unit(benchmark::kMillisecond);
}

void add_all() {
  add("gemm/f16/sm_90a", gemm, "mma.m16n8k16.f32.f16.f16.f32", "sm_90a", 0);
  add("gemm/f16/sm_90a/specials", gemm, "mma.m16n8k16.f32.f16.f16.f32", "sm_90a", 1);
  add("gemm/bf16/sm_90a", gemm, "mma.m16n8k16.f32.bf16.bf16.f32", "sm_90a", 0);
  add("gemm/tf32/sm_90a", gemm, "mma.m16n8k8.f32.tf32.tf32.f32", "sm_90a", 0);
  add("gemm/fp8/sm_90a", gemm, "wgmma.m64n8k32.f32.e4m3.e4m3", "sm_90a", 0);
  add("gemm/mxfp8/sm_100a", gemm,
      "tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.m128n8k32.f32.e4m3.e4m3.ue8m0",
      "sm_100a", 0);
  add("gemm/nvfp4/sm_100a", gemm,
      "tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16.m128n8k64.f32.e2m1.e2m1.ue4m3",
      "sm_100a", 0);
  add("gemm/f16/sm_70", gemm, "mma.m8n8k4.f32.f16.f16.f32", "sm_70", 0);
  add("gemm/f16/sm_80", gemm, "mma.m16n8k16.f32.f16.f16.f32", "sm_80", 0);
  for (const std::string name : {"pipelined", "specialised_fp16"}) {
    add("kernel/" + name + "/unchecked", kernel, name, Arguments{"--threads", "1", "--no-check"});
    add("kernel/" + name + "/checked", kernel, name, Arguments{"--threads", "1"});
    add("kernel/" + name + "/two_threads", kernel, name, Arguments{"--threads", "2", "--no-check"});
  }
}

}  // namespace
}  // namespace tcsim::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  benchmark::AddCustomContext("vector unit", tcsim::ref::vector_target());
  tcsim::bench::add_all();
  benchmark::RunSpecifiedBenchmarks();
}
