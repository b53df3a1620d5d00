// The flags of the commands that run kernels.
#include "apps/cli/command_line.h"

namespace tcsim::cli {
namespace {

void suite_options(CLI::App& app, SuiteFlags& flags) {
  path_option(app, "--report", flags.report, "Write the results as JSON");
  path_option(app, "--junit", flags.junit, "Write the results as JUnit XML");
  app.add_option("--shard", flags.shard,
                 "Take only the I-th of N shares of the work, counted from 1")
      ->type_name("I/N");
}

void loading_options(CommandLine& line, CLI::App& app) {
  path_option(app, "--ptx", line.launch.ptx, "Use this PTX in place of the launch's own");
  app.add_option_function<std::vector<std::string>>(
         "--read-from",
         [&line](const auto& names) { line.launch.read_from.assign(names.begin(), names.end()); },
         "Also let launches read data, and quote source files, in and below this folder")
      ->check(CLI::ExistingDirectory)
      ->allow_extra_args(false);
  app.add_option("--as", line.launch.types,
                 "Give a buffer another type and shape, such as 'd=bf16[128,256]'")
      ->type_name("BUFFER=TYPE")
      ->allow_extra_args(false);
}

void launches_options(CommandLine& line, CLI::App& app) {
  app.add_option_function<std::vector<std::string>>(
         "launch",
         [&line](const auto& names) { line.launch.launches.assign(names.begin(), names.end()); },
         "launch.json files, or folders to search for them")
      ->required();
  loading_options(line, app);
  suite_options(app, line.launch.suite);
}

void program_options(CommandLine& line, CLI::App& app) {
  app.get_option("launch")->required(false);
  app.add_option("--only", line.gpu.only,
                 "Of a program's kernels, take those whose names match, such as '*gemm*'");
  app.add_option("--max-captures", line.gpu.most_traces, "The most of a program's launches to save")
      ->transform(count(1, u64{1} << 40))
      ->capture_default_str();
  app.footer(
      "With `-- PROGRAM [ARG...]` in place of launches, it runs the program on the GPU, and "
      "takes each "
      "launch that has PTX.");
}

/// Whether the user named a program, and not launches. `for_programs` are the flags that need one.
bool has_program(CommandLine& line, const std::string& name,
                 std::initializer_list<const char*> for_programs,
                 std::initializer_list<const char*> for_launches = {"--ptx", "--read-from", "--as",
                                                                    "--shard"}) {
  const CLI::App& app = *line.app.get_subcommand(name);
  const bool given = !line.launch.program.empty();
  if (given == !line.launch.launches.empty())
    bad_input("name either launches, or a program after two dashes: {} -- PROGRAM", name);
  for (const char* flag : given ? for_launches : for_programs) {
    if (app.count(flag) != 0)
      bad_input("{} does not go with {}", flag, given ? "a program" : "launches");
  }
  return given;
}

void entry_option(CommandLine& line, CLI::App& app, const std::string& action,
                  const std::string& help) {
  app.add_option_function<std::string>(
         "--" + action,
         [&line, action](const std::string& text) {
           line.launch.policy.entries.emplace_back(action, text);
         },
         help)
      ->type_name("RULE")
      ->trigger_on_parse();  // Ties go to the later of an --allow and a --deny.
}

CLI::Option* expect_option(CommandLine& line, CLI::App& app) {
  return app
      .add_option("--expect", line.launch.policy.expect,
                  "The product that the kernel must compute, such as 'd[m,n] = a[m,k] * b[n,k]'")
      ->type_name("PRODUCT")
      ->allow_extra_args(false);
}

void policy_options(CommandLine& line, CLI::App& app) {
  sim::PolicyOptions& policy = line.launch.policy;
  entry_option(line, app, "allow",
               "Accept an id, a kind or a pattern of rules; RULE@kernel=NAME and RULE@path=PATH "
               "say where");
  entry_option(line, app, "deny", "Make a rule's findings errors; takes what --allow takes");
  app.add_option("--warnings", policy.warnings,
                 "Print warnings as one line each (the default), in full, not at all, or as errors")
      ->check(CLI::IsMember({"brief", "full", "off", "error"}));
  app.add_option("--baseline", policy.baseline, "Accept the known findings in this file")
      ->type_name("PATH");
  app.add_flag("--update-baseline", policy.update_baseline,
               "Write this run's findings to the baseline")
      ->excludes("--no-check");
  app.add_option("--settings", policy.settings,
                 "The settings file, or a folder to search up from (default: the working one)")
      ->type_name("PATH");
  path_option(app, "--sarif", line.launch.sarif, "Write the findings as SARIF, for code review");
}

void simulation_options(CommandLine& line, CLI::App& app) {
  RunOptions& options = line.launch.options;
  app.add_flag_callback(
      "--no-check", [&options] { options.check = false; },
      "Turn the checks off, and report only the faults that would stop a GPU");
  policy_options(line, app);
  app.add_option_function<u32>(
         "--timeline", [&options](u32 address) { options.timeline = address; },
         "Print the events of the first cluster's mbarrier at this shared address")
      ->type_name("ADDRESS");
  threads_option(app, options.threads);
  app.add_option("--seed", options.seed,
                 "Shuffle the order of warps and asynchronous work (default: 0, no shuffle)")
      ->transform(count(0));
  app.add_option("--max-steps", options.step_budget,
                 "Warp instructions before a cluster counts as hung")
      ->transform(count(1))
      ->capture_default_str();
}

void gpu_options(CommandLine& line, CLI::App& app, bool repeats) {
  app.add_flag("--require-gpu", line.gpu.required,
               "With no GPU, exit 1 instead of 3; so does TCSIM_REQUIRE_GPU=1");
  app.add_option("--timeout", line.gpu.timeout, "Seconds before a kernel on the GPU counts as hung")
      ->check(CLI::Range(0.001, 1e6))
      ->capture_default_str();
  if (repeats)
    app.add_option("--runs", line.gpu.runs, "GPU runs, which must all agree")
        ->transform(count(1, 1 << 20))
        ->capture_default_str();
}

void one_launch_options(CommandLine& line, CLI::App& app) {
  loading_options(line, app);
  app.add_option("--arch", line.launch.arch, "The chip");
  app.add_option("--seed", line.launch.options.seed, "As for run")->transform(count(0));
  app.add_option("--max-steps", line.launch.options.step_budget, "As for run")->transform(count(1));
}

void inspection_options(CommandLine& line, CLI::App& app) {
  path_option(app, "--coverage", line.launch.coverage,
              "Write which lines and branches of device code ran, as LCOV");
  path_option(app, "--trace", line.launch.trace,
              "Write the waits and asynchronous work of each warp, for Perfetto");
  sim::DumpPoint& point = line.launch.dump;
  auto* dump = app.add_option("--dump", point.line,
                              "Print the operands at this line, such as 214 or gemm.cu:88; "
                              "--out also gets shared memory and TMEM")
                   ->type_name("LINE");
  app.add_option("--cta", point.cta, "The CTA whose operands are printed")
      ->type_name("X,Y,Z")
      ->delimiter(',')
      ->needs(dump);
  app.add_option_function<int>(
         "--warp", [&point](int warp) { point.warp = warp; },
         "The warp whose operands are printed (default: the first to reach the line)")
      ->needs(dump);
  app.add_option("--visit", point.visit, "Print when the warp reaches the line for the N-th time")
      ->transform(count(1, 1 << 30))
      ->needs(dump);
}

void add_run(CommandLine& line) {
  CLI::App& app =
      line.command("run", "Run launches on the CPU, and compare with their expected outputs",
                   [&line] { return run(line.launch); });
  launches_options(line, app);
  path_option(app, "--out", line.launch.out, "Write every buffer to this folder as NAME.npy");
  app.add_option("--arch", line.launch.arch, "The chip to simulate (default: the launch's)");
  simulation_options(line, app);
  expect_option(line, app)->excludes("--no-check");
  app.add_flag("--banks", line.launch.banks,
               "Count bank conflicts in shared memory, by instruction");
  inspection_options(line, app);
}

void add_exec(CommandLine& line) {
  CLI::App& app = line.command(
      "exec", "Run a CUDA program with no GPU: exec --arch ARCH -- PROGRAM [ARG...]", [&line] {
        if (line.exec.only != "*" && line.exec.capture.empty() && line.launch.dump.line.empty())
          bad_input("--only requires --capture or --dump");
        return exec(line.exec, line.launch);
      });
  app.footer("PROGRAM needs PTX for the chip. If it has none, build it under `tcsim build`.");
  app.add_option("--arch", line.launch.arch, "The chip, such as sm_100a")->required();
  app.add_option("--sms", line.exec.multiprocessors, "Give the chip fewer multiprocessors")
      ->transform(count(1, 1 << 16));
  path_option(app, "--capture", line.exec.capture, "Save the launches in this new folder");
  app.add_option("--only", line.exec.only,
                 "Capture or dump only the kernels whose names match, such as '*gemm*'");
  app.add_option("--max-captures", line.exec.most_captures, "The most launches to save")
      ->transform(count(1))
      ->capture_default_str()
      ->needs("--capture");
  path_option(app, "--report", line.launch.suite.report, "Write the findings as JSON");
  path_option(app, "--junit", line.launch.suite.junit, "Write a JUnit case for each kernel");
  simulation_options(line, app);
  expect_option(line, app)->excludes("--no-check");
  app.add_option_function<std::string>(
         "--skip-checks",
         [&line](const std::string& pattern) {
           auto& entries = line.launch.policy.entries;
           if (line.exec.skip_checks.empty())
             entries.emplace(entries.begin(), "allow", "skipped-checks");
           line.exec.skip_checks.push_back(pattern);
         },
         "Run the kernels whose names match, such as '*reference*', with no checks")
      ->trigger_on_parse();
  app.add_flag("--times", line.exec.times, "Print where the time went, by kernel");
  app.add_option("--patience", line.exec.patience, "Seconds that a kernel may wait for the host")
      ->check(CLI::Range(0.001, 1e9))
      ->capture_default_str();
  app.remove_option(app.get_option("--timeline"));
  inspection_options(line, app);
  path_option(app, "--out", line.launch.out, "Write the dump to this folder as dump/NAME.npy");
  app.get_option("--out")->needs("--dump");
}

void add_debug(CommandLine& line) {
  CLI::App& app = line.command(
      "debug", "Stop at a line of a kernel, look at its matrices, and step forwards or backwards",
      [&line] {
        if (!line.debug.dap)
          has_program(line, "debug", {"--only", "--max-captures", "--sms"},
                      {"--ptx", "--read-from"});
        return run_debugger(line.debug, line.exec, line.launch);
      });
  app.footer(
      "With `-- PROGRAM [ARG...]` in place of a launch, it runs the program as `exec` does, and "
      "then "
      "debugs its launches. Commands come from standard input, and `help` lists them.");
  app.add_option_function<std::string>(
      "launch", [&line](const std::string& name) { line.launch.launches = {name}; },
      "A launch.json file, or a folder to search for launches");
  path_option(app, "-x,--commands", line.debug.script, "Run the commands in this file first");
  app.add_flag("--dap", line.debug.dap,
               "Serve the Debug Adapter Protocol on standard input and output")
      ->excludes("--commands");
  one_launch_options(line, app);
  app.get_option("--arch")->description(
      "The chip (default: the launch's, or sm_90a for a program)");
  app.add_flag_callback(
      "--no-check", [&line] { line.launch.options.check = false; }, "As for run");
  entry_option(line, app, "allow", "Do not stop at, or list, the findings of a rule");
  entry_option(line, app, "deny", "Make a rule's findings errors");
  app.add_option("--sms", line.exec.multiprocessors, "As for exec")->transform(count(1, 1 << 16));
  app.add_option("--only", line.exec.only,
                 "Of a program's kernels, take those whose names match, such as '*gemm*'");
  app.add_option("--max-captures", line.exec.most_captures,
                 "The most of a program's launches to take")
      ->transform(count(1))
      ->capture_default_str();
}

void add_build(CommandLine& line) {
  line.command("build", "Build with the PTX and line info for exec: build -- COMMAND [ARG...]",
               [&line] { return build(line.launch.program); })
      .footer("Each nvcc call also keeps PTX and line info, and links the shared runtime.");
}

void launch_argument(CommandLine& line, CLI::App& app) {
  app.add_option_function<std::string>(
         "launch", [&line](const std::string& name) { line.launch.launches = {name}; },
         "A launch.json file, or its folder")
      ->required();
}

void add_why(CommandLine& line) {
  CLI::App& app = line.command("why", "Follow one output of a launch back to its inputs",
                               [&line] { return why(line.why, line.launch); });
  launch_argument(line, app);
  app.add_option_function<std::string>(
      "element", [&line](const std::string& text) { line.why.elements = {text}; },
      "Such as 'd[3,5]' (default: the first wrong one)");
  app.add_option("--mma", line.why.mma, "Which MMA of the sum to follow back, counted from 1")
      ->transform(count(1))
      ->capture_default_str();
  app.add_option("--k", line.why.k, "Which of that MMA's products to follow back")
      ->transform(count(0))
      ->capture_default_str();
  app.add_flag("--json", line.why.json, "Print every product as JSON");
  one_launch_options(line, app);
}

void add_explain(CommandLine& line) {
  CLI::App& app =
      line.command("explain", "Say which products a launch computes, and how it feeds them",
                   [&line] { return explain(line.why, line.launch); });
  launch_argument(line, app);
  app.add_flag("--json", line.why.json, "Print it as JSON");
  expect_option(line, app);
  one_launch_options(line, app);
}

void add_compare(CommandLine& line) {
  CLI::App& app = line.command("compare", "Name the pattern in which two arrays differ",
                               [&line] { return compare(line.compare); });
  path_option(app, "expected", line.compare.expected, "A .npy file with the right values", true);
  path_option(app, "actual", line.compare.actual, "A .npy file with the values to check", true);
  path_option(app, "--a", line.compare.a,
              "The product's A; with it and B, a missing slice of K is found");
  path_option(app, "--b", line.compare.b, "The product's B");
  app.add_option("--as", line.compare.type,
                 "Read both as this type and shape, such as e4m3 or 'bf16[128,256]'")
      ->type_name("TYPE");
  app.get_option("--a")->needs("--b");
  app.get_option("--b")->needs("--a");
}

void add_view(CommandLine& line) {
  CLI::App& app =
      line.command("view", "Write an HTML page for a layout, a tiling or a run", [&line] {
        line.layout.arch = line.launch.arch;
        line.launch.launches = {line.layout.instruction};
        std::error_code too_long;
        const bool is_launch =
            exists(line.launch.launches[0], too_long) || !names_a_layout(line.layout);
        return is_launch ? view_run(line.why, line.launch)
                         : view_layout(line.layout, line.launch.out);
      });
  app.add_option("subject", line.layout.instruction,
                 "A launch, a layout, or with --arch an instruction");
  path_option(app, "--out", line.launch.out, "The page", true);
  app.add_option_function<std::string>(
         "--element", [&line](const std::string& text) { line.why.elements.push_back(text); },
         "An output to follow back, such as 'd[3,5]' (default: the first wrong ones)")
      ->trigger_on_parse();
  one_launch_options(line, app);
  view_layout_options(line, app);
}

void add_record(CommandLine& line) {
  CLI::App& app =
      line.command("record", "Run launches on the GPU, and save them as traces", [&line] {
        return has_program(line, "record", {"--only", "--max-captures"})
                   ? record_program(line.launch, line.gpu)
                   : record(line.launch, line.gpu);
      });
  launches_options(line, app);
  program_options(line, app);
  entry_option(line, app, "allow", "Let a note, such as no-launch, leave the status at 0");
  path_option(app, "--out", line.launch.out, "A new folder for the trace", true);
  gpu_options(line, app, true);
}

void add_diff(CommandLine& line) {
  CLI::App& app = line.command(
      "diff", "Run launches on the GPU and on the CPU, and compare every byte", [&line] {
        return has_program(line, "diff", {"--only", "--max-captures", "--out", "--sample"})
                   ? diff_program(line.launch, line.gpu)
                   : diff(line.launch, line.gpu);
      });
  launches_options(line, app);
  program_options(line, app);
  path_option(app, "--out", line.launch.out,
              "Where a program's failing launches are saved (default: tcsim-traces)");
  app.add_option("--sample", line.gpu.sample,
                 "Of a program's launches, compare only this many for each kernel and shape")
      ->transform(count(1));
  app.add_option("--ctas", line.gpu.ctas,
                 "Simulate only this many clusters of a launch, and compare what they write")
      ->transform(count(1));
  simulation_options(line, app);
  gpu_options(line, app, true);
}

void add_fuzz(CommandLine& line) {
  CLI::App& app = line.command("fuzz", "Test the model of every instruction against the GPU",
                               [&line] { return fuzz(line.fuzz, line.gpu); });
  app.add_option("--only", line.fuzz.only,
                 "Take the probes whose names match one of these patterns, such as 'mma.sp*'");
  app.add_option_function<u64>(
         "--seed", [&line](u64 seed) { line.fuzz.seed = seed; }, "(default: a new one)")
      ->transform(count(0));
  app.add_option("--outputs", line.fuzz.outputs, "Outputs to compare for each probe")
      ->transform(count(1, u64{1} << 40))
      ->capture_default_str();
  threads_option(app, line.fuzz.threads);
  path_option(app, "--out", line.fuzz.out,
              "Where mismatches are saved as traces (default: counterexamples)");
  path_option(app, "--record", line.fuzz.record,
              "Save hashes of the GPU's outputs as a sweeps file");
  path_option(app, "--replay", line.fuzz.replay,
              "Test the model against a sweeps file, with no GPU");
  app.add_option("--list", line.fuzz.list, "Only name the probes that this chip has")
      ->type_name("ARCH");
  path_option(app, "--save", line.fuzz.save,
              "With --list, also write each probe to this folder as a launch");
  app.get_option("--save")->needs("--list");
  for (const char* other : {"--record", "--list", "--seed", "--outputs"})
    app.get_option("--replay")->excludes(other);
  app.get_option("--list")->excludes("--record");
  suite_options(app, line.fuzz.suite);
  gpu_options(line, app, false);
}

}  // namespace

void add_launch_commands(CommandLine& line) {
  line.heading = "Run and check kernels, with no GPU";
  add_exec(line);
  add_build(line);
  add_run(line);
  line.heading = "Find out why a result is wrong";
  add_debug(line);
  add_explain(line);
  add_why(line);
  add_compare(line);
  add_view(line);
  line.heading = "Compare with a real GPU";
  add_diff(line);
  add_record(line);
  add_fuzz(line);
}

}  // namespace tcsim::cli
