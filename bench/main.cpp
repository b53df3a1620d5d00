// Times the tcsim command, start-up and files included, against Eigen's float GEMM. Each repetition
// runs both, and "ratio" is tcsim's fastest time over Eigen's.
//
// If TCSIM_BENCH_BASELINE names another tcsim binary, every command is timed with that one too. The
// counters that end in "vs_baseline" are then this build's time over the other's.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <functional>
#include <random>

#include "base/files.h"
#include "base/host_vectors.h"
#include "bench/pocl.h"
#include "bench/scalar_forms.h"
#include "bench/yardstick.h"
#include "ref/arithmetic/tile.h"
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

/// With TCSIM_BENCH_CPU_TIME, the clock counts the CPU time of this process and its children. On a
/// busy machine that is steadier than the time that passes, but it shows no gain from threads.
double now() {
  if (std::getenv("TCSIM_BENCH_CPU_TIME") == nullptr)
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  double seconds = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  }
  return seconds;
}

template <class Work>
double seconds_of(Work work) {
  const double start = now();
  work();
  return now() - start;
}

/// Runs a tcsim binary with its output discarded. Returns an upper bound on its peak resident
/// memory in MB: Linux counts this process's memory at the spawn too.
double run_tcsim(const fs::path& binary, Arguments arguments, int expected_status) {
  arguments.insert(arguments.begin(), binary);
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&quiet, stream, "/dev/null", O_WRONLY, 0);
  pid_t process = 0;
  int status = -1;
  rusage usage{};
  if (posix_spawn(&process, words[0], &quiet, nullptr, words.data(), environ) == 0)
    wait4(process, &status, 0, &usage);
  posix_spawn_file_actions_destroy(&quiet);
  if (!WIFEXITED(status) || WEXITSTATUS(status) != expected_status)
    throw Error(fmt::format("this failed: {}", fmt::join(arguments, " ")));
  return static_cast<double>(usage.ru_maxrss) / 1000;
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

/// Times the command `arguments`. Each command in `others` is timed in the same repetitions, and
/// reported as a multiple of that time. Taking turns spreads the machine's noise over all of them.
void measure(benchmark::State& state, const Arguments& arguments,
             const std::map<std::string, Arguments>& others = {}, int expected_status = 0) {
  static const std::vector<float> a = random_bits(Format::f32, {kElements}, 1).as<float>();
  const char* const baseline = std::getenv("TCSIM_BENCH_BASELINE");
  std::vector<float> d(kElements);
  std::map<std::string, double> fastest;
  const auto time = [&](const std::string& name, auto work) {
    const double spent = seconds_of(work);
    return fastest[name] = std::min(fastest.try_emplace(name, spent).first->second, spent);
  };
  const auto time_command = [&](const std::string& name, const Arguments& command) {
    double peak = 0;
    time(name, [&] { peak = run_tcsim(TCSIM_BINARY, command, expected_status); });
    if (name == "checked" || name == "launches_x10") state.counters["peak_MB"] = peak;
    if (baseline == nullptr) return;
    try {
      const double theirs =
          time(name + " baseline", [&] { run_tcsim(baseline, command, expected_status); });
      state.counters[name + "_vs_baseline"] = fastest[name] / theirs;
    } catch (const Error&) {
      state.SetLabel("the baseline fails");  // An older build may lack an option or a verdict.
    }
  };
  for ([[maybe_unused]] const auto repetition : state) {
    time("Eigen", [&] { eigen_gemm(a.data(), a.data(), d.data(), kSize); });
    time_command("time", arguments);
    state.SetIterationTime(fastest["time"]);
    for (const auto& [name, command] : others) {
      time_command(name, command);
      state.counters[name] = fastest[name] / fastest["time"];
    }
  }
  state.counters["Eigen_ms"] = 1000 * fastest["Eigen"];
  state.counters["ratio"] = fastest["time"] / fastest["Eigen"];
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

void integer_gemm(benchmark::State& state) {
  const auto operand = [](const char* name) {
    return fs::path(TCSIM_WORKLOADS) / "integers/wgmma" / name;
  };
  measure(state, {"gemm", "mma.m16n8k16.f32.f16.f16.f32", "--arch=sm_90a", "--threads=1", "--a",
                  operand("a.npy"), "--b", operand("b.npy"), "--out", scratch() / "d.npy"});
}

void kernel(benchmark::State& state, const std::string& name) {
  const std::string folder = fs::path(TCSIM_WORKLOADS) / name;
  std::map<std::string, Arguments> others{{"checked", {"run", folder, "--threads=1"}}};
  if (name.starts_with("kernel/"))
    others["two_threads"] = {"run", folder, "--threads=2", "--no-check"};
  measure(state, {"run", folder, "--threads=1", "--no-check"}, others);
}

/// How the time of a checked run grows with the grid and with K.
void growth(benchmark::State& state) {
  const auto run = [](const char* name) {
    return Arguments{"run", fs::path(TCSIM_WORKLOADS) / "growth" / name, "--threads=1"};
  };
  measure(state, run("base"), {{"grid_x9", run("grid_x9")}, {"k_x10", run("k_x10")}});
}

Arguments exec(const Arguments& program, const Arguments& flags = {}) {
  Arguments arguments{"exec", "--arch=sm_90a", "--threads=1"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  arguments.emplace_back("--");
  arguments.insert(arguments.end(), program.begin(), program.end());
  return arguments;
}

void whole_program(benchmark::State& state, const Arguments& program) {
  measure(state, exec(program, {"--no-check"}), {{"checked", exec(program)}});
}

/// A kernel of plain_kernels.cl. PoCL's time is the kernel's alone, and tcsim's is the program's.
void over_pocl(benchmark::State& state, const std::string& name) {
  const Arguments program{TCSIM_WORKLOADS "/references", name};
  const std::function<void()> native = compile_with_pocl(name);
  double pocl = std::numeric_limits<double>::infinity();
  double checked = pocl;
  double unchecked = pocl;
  for ([[maybe_unused]] const auto repetition : state) {
    pocl = std::min(pocl, seconds_of(native));
    checked = std::min(checked, seconds_of([&] { run_tcsim(TCSIM_BINARY, exec(program), 0); }));
    unchecked = std::min(
        unchecked, seconds_of([&] { run_tcsim(TCSIM_BINARY, exec(program, {"--no-check"}), 0); }));
    state.SetIterationTime(checked);
  }
  state.counters["over_PoCL"] = checked / pocl;
  state.counters["unchecked_over_PoCL"] = unchecked / pocl;
}

void repeated_launch(benchmark::State& state) {
  measure(state, exec({TCSIM_WORKLOADS "/references", "gemm"}),
          {{"launches_x100", exec({TCSIM_WORKLOADS "/references", "repeated"})}});
}

void empty_launches(benchmark::State& state) {
  const auto run = [](const char* count) {
    return exec({TCSIM_WORKLOADS "/empty_launches", count});
  };
  measure(state, run("1000"), {{"launches_x10", run("10000")}});
}

/// Only `cached_x10` can use the cache of ptxas's results.
void many_kernels(benchmark::State& state) {
  const auto run = [](const char* program, const std::string& cache) {
    return exec({"env", "XDG_CACHE_HOME=" + cache, fs::path(TCSIM_WORKLOADS) / program});
  };
  measure(state, run("kernels_10", "/dev/null"),
          {{"kernels_x10", run("kernels_100", "/dev/null")},
           {"cached_x10", run("kernels_100", scratch())}});
}

/// The row's own time is PyTorch's start-up, which `with_20000` adds that many operators to.
void aten_operator(benchmark::State& state) {
  const auto run = [](const char* count) {
    return exec({TCSIM_SOURCE "/.venv/bin/python", TCSIM_SOURCE "/bench/operators.py", count},
                {"--allow=no-launch"});
  };
  measure(state, run("1"), {{"with_20000", run("20001")}});
}

/// How the time of a case of host_growth.cu or grid_growth.cu grows with its size.
void program_growth(benchmark::State& state, const std::string& program, const std::string& name,
                    int size) {
  const auto run = [&](int n) {
    return exec({TCSIM_WORKLOADS "/" + program, name, std::to_string(n)});
  };
  measure(state, run(size), {{"size_x10", run(10 * size)}});
}

Arguments save_kernel(const std::string& body) {
  save_launch({.ptx = ".version 8.0 .target sm_90 .entry k() { .reg .b32 %r<3>; .reg .pred %p;" +
                      body + "}",
               .block = {32, 1, 1}},
              scratch());
  return {"run", scratch(), "--threads=1"};
}

void plain_ptx(benchmark::State& state) {
  constexpr int kRounds = 10'000'000;
  constexpr int kInstructions = 8;
  measure(state, save_kernel(fmt::format(
                     "mov.b32 %r0, 0; mov.b32 %r1, 0; again: mad.lo.u32 %r1, %r1, 5, %r0; shr.u32 "
                     "%r2, %r1, 3; xor.b32 %r1, %r1, "
                     "%r2; fma.rn.f32 %r2, 1.5, 2.5, 3.5; and.b32 %r2, %r2, %r1; add.u32 %r0, %r0, "
                     "1; setp.lt.u32 %p, %r0, {}; @%p bra again;",
                     kRounds)));
  state.counters["warp_instructions"] = {double{kRounds} * kInstructions,
                                         benchmark::Counter::kIsIterationInvariantRate};
}

/// The time until an endless loop is reported. The loop keeps storing, so it is not taken for a
/// wait.
void endless_loop(benchmark::State& state) {
  const Arguments arguments = save_kernel(
      ".shared .b32 s[32]; mov.u32 %r0, %tid.x; mov.u32 %r1, s; mad.lo.u32 %r0, %r0, 4, %r1; "
      "again: "
      "ld.shared.b32 %r2, [%r0]; add.u32 %r2, %r2, 1; st.shared.b32 [%r0], %r2; bra again;");
  measure(state, arguments, {}, 1);
}

/// The cost of lacking AVX-512. This row calls the library in this process, where it can choose the
/// vector instructions, so it has no baseline.
void without_avx512(benchmark::State& state) {
  const Instruction mma("mma.m16n8k16.f32.f16.f16.f32", Arch::sm_90a);
  const MatrixOperands operands{random_bits(Format::f16, {kSize, kSize}, 1),
                                random_bits(Format::f16, {kSize, kSize}, 2)};
  const auto time = [&] { return seconds_of([&] { mma.gemm(operands, {1}); }); };
  double narrow = std::numeric_limits<double>::infinity();
  double best = narrow;
  for ([[maybe_unused]] const auto repetition : state) {
    with_host_vectors(std::min(host_vectors, HostVectors::avx2),
                      [&] { narrow = std::min(narrow, time()); });
    best = std::min(best, time());
    state.SetIterationTime(narrow);
  }
  state.counters["over_best"] = narrow / best;
}

void first_result(benchmark::State& state) { measure(state, save_kernel("ret;")); }

/// The time to load a launch, such as one from `tcsim exec --capture`: its kernel returns at once.
void loading(benchmark::State& state, const std::string& folder) {
  Launch launch = load_launch(folder);
  const std::size_t body = launch.ptx.find('{', launch.ptx.find(".entry " + launch.kernel));
  launch.ptx.insert(body + 1, "ret;");
  state.counters["PTX_KB"] = static_cast<double>(launch.ptx.size()) / 1000;
  save_launch(launch, scratch());
  measure(state, {"run", scratch(), "--threads=1"});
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
  add("gemm/integers", integer_gemm);
  for (const std::string name : {"mma", "wgmma", "tcgen05"}) {
    for (const std::string& each : {name, name + "_triton"}) {
      add("kernel/" + each, kernel, "kernel/" + each);
      if (name != "mma") add("integers/" + each, kernel, "integers/" + each);
    }
  }
  add("kernel/attention_triton", kernel, std::string("kernel/attention_triton"));
  add("program/test_suite", whole_program, Arguments{TCSIM_WORKLOADS "/test_suite"});
  add("program/cutlass_48", whole_program,
      Arguments{TCSIM_CUTLASS_48, "--m=256", "--n=256", "--k=256", "--iterations=1"});
  for (const std::string name : {"fp8_gemm", "softmax"})
    add("program/" + name, whole_program, Arguments{TCSIM_WORKLOADS "/references", name});
  add("repeated_launch", repeated_launch);
  add("many_kernels", many_kernels);
  add("aten_operator", aten_operator);
  add("empty_launches", empty_launches);
  for (const std::string name : {"streams", "events", "graph"})
    add("host_growth/" + name, program_growth, "host_growth", name, 1000);
  add("host_growth/arena", program_growth, "host_growth", "arena", 400);
  add("grid_growth/frontier", program_growth, "grid_growth", "frontier", 100);
  add("grid_growth/locks", program_growth, "grid_growth", "locks", 20);
  for (const std::string name : {"look_back", "gather"})
    add("grid_growth/" + name, program_growth, "grid_growth", name, 5000);
  add("endless_loop", endless_loop);
  add("without_avx512", without_avx512);
  add("growth", growth);
  add("plain_ptx", plain_ptx);
  add("first_result", first_result);
  // These come late, since PoCL's memory would count in the peak_MB of later rows.
  for (const std::string name : {"gemm", "hash", "softmax"}) add("pocl/" + name, over_pocl, name);
  add_scalar_forms();
  if (const char* folder = std::getenv("TCSIM_BENCH_LAUNCH"))
    add("loading", loading, std::string(folder));
}

}  // namespace
}  // namespace tcsim::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  benchmark::AddCustomContext("vector unit", tcsim::ref::vector_target());
  tcsim::bench::add_all();
  benchmark::RunSpecifiedBenchmarks();
}
