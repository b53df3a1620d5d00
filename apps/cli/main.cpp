// The command line: flags in, one command run, errors out as exit statuses.
#include <CLI/CLI.hpp>
#include <charconv>

#include "apps/cli/commands.h"
#include "gpu/device.h"
#include "ref/base.h"

namespace tcsim::cli {
namespace {

/// Accepts 1000000, 1,000,000 and 1e6, but nothing negative or fractional.
CLI::Validator count(u64 least, u64 most = ~u64{0}) {
  const auto check = [=](std::string& text) {
    std::string digits = text;
    std::erase_if(digits, [](char c) { return c == ',' || c == '_'; });
    const char* end = digits.data() + digits.size();
    u64 value = 0;
    double real = 0;
    const auto whole = [&](std::from_chars_result result) {
      return result.ec == std::errc{} && result.ptr == end;
    };
    bool valid = whole(std::from_chars(digits.data(), end, value));
    if (!valid && whole(std::from_chars(digits.data(), end, real)) && real >= 0 && real < 0x1p64) {
      value = static_cast<u64>(real);
      valid = static_cast<double>(value) == real;
    }
    if (!valid || value < least || value > most)
      return fmt::format("'{}' is not a whole number from {} to {}", text, least, most);
    text = std::to_string(value);
    return std::string();
  };
  return {check, ""};
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "tcsim " TCSIM_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Exit status: 0 done, 1 a mismatch or an error finding, 2 bad input, 3 unsupported or no "
        "GPU.");
    add_run();
    add_product("dot", "Compute d[i] = c[i] + a[i] . b[i] as one chip's instruction does", dot,
                false);
    add_product("gemm", "Compute D = A B + C, chaining one chip's instruction along K", gemm, true);
    add_record();
    add_diff();
    add_fuzz();
    add_support();
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kDone : kBadInput;
    }
    if (!chosen_) {
      fmt::print(stderr, "{}", app_.help());
      return kBadInput;
    }
    try {
      return chosen_();
    } catch (const gpu::NoGpu& error) {
      fmt::print(stderr, "tcsim: {}\n", error.what());
      const char* setting = std::getenv("TCSIM_REQUIRE_GPU");
      return gpu_.required || (setting != nullptr && setting == std::string_view("1"))
                 ? kFailed
                 : kUnsupported;
    }
  }

 private:
  CLI::App& command(const std::string& name, const std::string& help, std::function<int()> action) {
    return *app_.add_subcommand(name, help)->callback([this, action = std::move(action)] {
      chosen_ = action;
    });
  }

  static void path(CLI::App& app, const std::string& name, Path& to, const std::string& help,
                   bool required = false) {
    app.add_option_function<std::string>(
           name, [&to](const std::string& text) { to = text; }, help)
        ->type_name("PATH")
        ->required(required);
  }

  static void threads(CLI::App& app, int& to) {
    app.add_option("--threads", to, "Host threads (default: every core)")
        ->transform(count(0, 1 << 16));
  }

  static void suite(CLI::App& app, SuiteFlags& flags) {
    path(app, "--report", flags.report, "Write the results as JSON");
    path(app, "--junit", flags.junit, "Write the results as JUnit XML");
    app.add_option("--shard", flags.shard,
                   "Take only the I-th of N shares of the work, counted from 1")
        ->type_name("I/N");
  }

  void launches(CLI::App& app) {
    app.add_option_function<std::vector<std::string>>(
           "launch",
           [this](const auto& names) { launch_.launches.assign(names.begin(), names.end()); },
           "launch.json files, or folders to search for them")
        ->required();
    path(app, "--ptx", launch_.ptx, "Use this PTX in place of the launch's own");
    suite(app, launch_.suite);
  }

  void model(CLI::App& app) {
    RunOptions& options = launch_.options;
    app.add_flag_callback(
        "--no-check", [&options] { options.check = false; },
        "Do not look for faults that a GPU lets pass");
    app.add_flag("--check-grid", options.check_grid,
                 "Also look for races between clusters, on one thread")
        ->excludes("--no-check");
    app.add_option("--warnings", launch_.warnings,
                   "One line each, in full, not at all, or as errors")
        ->check(CLI::IsMember({"brief", "full", "off", "error"}))
        ->capture_default_str();
    app.add_option_function<u32>(
           "--timeline", [&options](u32 address) { options.timeline = address; },
           "Print the events of the first cluster's mbarrier at this shared address")
        ->type_name("ADDRESS");
    threads(app, options.threads);
    app.add_option("--seed", options.seed,
                   "Shuffle warps and async work (default 0: in order, async work late)")
        ->transform(count(0));
    app.add_option("--max-steps", options.step_budget,
                   "Warp instructions before a cluster counts as hung")
        ->transform(count(1))
        ->capture_default_str();
  }

  void card(CLI::App& app, bool repeats) {
    app.add_flag("--require-gpu", gpu_.required,
                 "With no GPU, exit 1 instead of 3; so does TCSIM_REQUIRE_GPU=1");
    app.add_option("--timeout", gpu_.timeout, "Seconds before a kernel on the GPU counts as hung")
        ->check(CLI::Range(0.001, 1e6))
        ->capture_default_str();
    if (repeats)
      app.add_option("--runs", gpu_.runs, "GPU runs, which must all agree")
          ->transform(count(1, 1 << 20))
          ->capture_default_str();
  }

  void add_run() {
    CLI::App& app =
        command("run", "Run launches on the CPU, and compare with their expected outputs",
                [this] { return run(launch_); });
    launches(app);
    path(app, "--out", launch_.out, "Write every buffer to this folder as NAME.npy");
    app.add_option("--arch", launch_.arch, "The chip to simulate (default: the launch's)");
    model(app);
  }

  void add_product(const std::string& name, const std::string& help,
                   int (*action)(const MatrixFlags&), bool whole) {
    CLI::App& app = command(name, help, [this, action] { return action(matrix_); });
    app.add_option("instruction", matrix_.instruction, "Such as mma.m16n8k16.f32.f16.f16.f32")
        ->required();
    app.add_option("--arch", matrix_.arch, "The chip, such as sm_90a")->required();
    path(app, "--a", matrix_.a, whole ? "[M, K]" : "[n, K]", true);
    path(app, "--b", matrix_.b, whole ? "[K, N]" : "[n, K]", true);
    path(app, "--c", matrix_.c, whole ? "[M, N] (default: zeros)" : "[n] (default: zeros)");
    path(app, "--sfa", matrix_.scale_a,
         whole ? "A's block scales, [M, blocks]" : "a's block scales, [n, blocks]");
    path(app, "--sfb", matrix_.scale_b,
         whole ? "B's block scales, [blocks, N]" : "b's block scales, [n, blocks]");
    path(app, "--out", matrix_.out,
         whole ? "Where to write D" : "Where to write d (default: print it)", whole);
    threads(app, matrix_.threads);
    app.footer("Arrays are .npy files. An unsigned array holds raw bits; any other holds values.");
  }

  void add_record() {
    CLI::App& app = command("record", "Run launches on the GPU, and save them as traces",
                            [this] { return record(launch_, gpu_); });
    launches(app);
    path(app, "--out", launch_.out, "A new folder for the trace", true);
    card(app, true);
  }

  void add_diff() {
    CLI::App& app =
        command("diff", "Run launches on the GPU and on the CPU, and compare every byte",
                [this] { return diff(launch_, gpu_); });
    launches(app);
    model(app);
    card(app, true);
  }

  void add_fuzz() {
    CLI::App& app = command("fuzz", "Test the model of every instruction against the GPU",
                            [this] { return fuzz(fuzz_, gpu_); });
    app.add_option("--only", fuzz_.only,
                   "Take the probes whose names match one of these patterns, such as 'mma.sp*'");
    app.add_option_function<u64>(
           "--seed", [this](u64 seed) { fuzz_.seed = seed; }, "(default: a new one)")
        ->transform(count(0));
    app.add_option("--outputs", fuzz_.outputs, "Outputs to compare for each probe")
        ->transform(count(1, u64{1} << 40))
        ->capture_default_str();
    threads(app, fuzz_.threads);
    path(app, "--out", fuzz_.out,
         "Where mismatches are saved as traces (default: counterexamples)");
    path(app, "--record", fuzz_.record, "Save hashes of the GPU's outputs as a sweeps file");
    path(app, "--replay", fuzz_.replay, "Test the model against a sweeps file, with no GPU");
    app.add_option("--list", fuzz_.list, "Only name the probes that this chip has")
        ->type_name("ARCH");
    path(app, "--save", fuzz_.save,
         "With --list, also write each probe to this folder as a launch");
    app.get_option("--save")->needs("--list");
    for (const char* other : {"--record", "--list", "--seed", "--outputs"})
      app.get_option("--replay")->excludes(other);
    app.get_option("--list")->excludes("--record");
    suite(app, fuzz_.suite);
    card(app, false);
  }

  void add_support() {
    CLI::App& app = command("support", "Show what the model of each chip's instructions rests on",
                            [this] { return support(support_); });
    app.add_option("--arch", support_.arch, "List every instruction of this chip");
    app.add_option("--format", support_.format)
        ->check(CLI::IsMember({"table", "markdown", "csv", "json"}))
        ->capture_default_str();
    path(app, "--traces", support_.traces,
         "Count as silicon exactly what this folder's sweeps cover");
  }

  CLI::App app_{"Runs NVIDIA tensor-core kernels on a CPU, and gives the GPU's exact bits.",
                "tcsim"};
  std::function<int()> chosen_;
  LaunchFlags launch_;
  GpuFlags gpu_;
  MatrixFlags matrix_;
  FuzzFlags fuzz_;
  SupportFlags support_;
};

int fail(std::string_view message, ExitStatus status) {
  std::fflush(stdout);
  std::fputs(fmt::format("tcsim: {}\n", message).c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace tcsim::cli

int main(int argc, char** argv) try {
  if (argc == 2 && argv[1] == tcsim::gpu::kWorkerCommand) {
    tcsim::gpu::serve();
    return tcsim::cli::kDone;
  }
  return tcsim::cli::CommandLine().execute(argc, argv);
} catch (const tcsim::UnsupportedError& error) {
  return tcsim::cli::fail(error.what(), tcsim::cli::kUnsupported);
} catch (const std::bad_alloc&) {
  return tcsim::cli::fail("this machine has too little memory", tcsim::cli::kUnsupported);
} catch (const std::exception& error) {
  return tcsim::cli::fail(error.what(), tcsim::cli::kBadInput);
}
