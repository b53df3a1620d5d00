// The commands `run`, `record` and `diff`, which each take many launches.
#include <fmt/format.h>

#include <set>

#include "apps/cli/instrument_files.h"
#include "apps/cli/outputs.h"
#include "apps/cli/result_files.h"
#include "apps/render/table.h"
#include "apps/render/views.h"
#include "base/files.h"
#include "gpu/device.h"
#include "gpu/diff.h"
#include "sim/inspect/bank_counter.h"
#include "sim/launch/element_type.h"
#include "sim/launch/function_pointers.h"
#include "sim/launch/launch_file.h"
#include "sim/launch/launch_folders.h"
#include "sim/launch/report.h"
#include "sim/launch/run.h"

namespace tcsim::cli {
namespace {

struct Job {
  Path file;
  Path named;  ///< The path on the command line that led to `file`.
  Path out;
};

/// Finds the launches. Each writes below --out, at its path relative to the launches' common
/// parent.
std::vector<Job> find_jobs(const LaunchFlags& flags) {
  std::vector<Job> jobs;
  std::set<Path> seen;
  for (const Path& named : flags.launches) {
    for (const Path& file : io::find_launches({named})) {
      const Path whole = absolute(file).lexically_normal();
      if (seen.insert(whole).second)
        jobs.push_back(
            {file, named, whole.filename() == "launch.json" ? whole.parent_path() : whole});
    }
  }
  Path shared = jobs[0].out;
  for (const Job& job : jobs) {
    while (*job.out.lexically_relative(shared).begin() == "..") shared = shared.parent_path();
  }
  for (Job& job : jobs)
    job.out = job.out == shared ? flags.out : flags.out / job.out.lexically_relative(shared);
  return jobs;
}

void for_each_launch(Suite& suite, const LaunchFlags& flags,
                     const std::function<Outcome(Launch, const Path& out)>& body) {
  const Inputs inputs(flags);
  for (const Path& output :
       {flags.suite.report, flags.suite.junit, flags.sarif, flags.coverage, flags.trace})
    inputs.require_distinct(output);
  const std::vector<Job> jobs = suite.share(find_jobs(flags));
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Path& file = jobs[i].file;
    const Path name =
        file.filename() == "launch.json" && file.has_parent_path() ? file.parent_path() : file;
    suite.run(i, name.string(),
              [&] { return body(load(file, jobs[i].named, flags), jobs[i].out); });
  }
}

int review_each_launch(Suite& suite, const LaunchFlags& flags,
                       const std::function<Outcome(Launch, const Path& out, sim::Review&)>& body) {
  sim::Review review(flags.policy);
  protect_baseline(review, flags);
  for_each_launch(suite, flags, [&](Launch launch, const Path& out) {
    return body(std::move(launch), out, review);
  });
  conclude_review(review, flags, suite.is_whole());
  return suite.finish(review);
}

RunOptions options_for(const LaunchFlags& flags, const sim::Review& review, Suite& suite) {
  RunOptions options = flags.options;
  options.expect = review.policy().expect;
  options.on_progress = [&suite](double fraction) { suite.show_progress(fraction); };
  return options;
}

std::string table_of(const sim::BankCounter& counter) {
  render::Table table{
      {"ptx", "source", "instruction", "runs", "passes", "least", "worst conflict"}};
  for (const auto& [number, line] : counter.lines()) {
    table.push_back({std::to_string(number), line.site.source, line.site.instruction,
                     std::to_string(line.runs), std::to_string(line.use.passes),
                     std::to_string(line.use.least),
                     line.use.worst == 1 ? "none" : fmt::format("{}-way", line.use.worst)});
  }
  return render::to_text(table, "table");
}

std::string dump(const Launch& launch, const LaunchFlags& flags, const Path& out) {
  const sim::Operands found = sim::dump(launch, flags.options, flags.dump);
  if (!flags.out.empty()) sim::save_dump(found, out / "dump");
  return render::to_text(found);
}

}  // namespace

void give_type(Launch& launch, const std::string& given) {
  const std::size_t equals = given.rfind('=');
  if (equals == std::string::npos)
    bad_input("--as {}: expected BUFFER=TYPE, such as d=bf16[128,256]", given);
  const auto buffer = std::ranges::find(launch.buffers, given.substr(0, equals), &Buffer::name);
  if (buffer == launch.buffers.end())
    bad_input("--as {}: the launch has no buffer '{}'", given, given.substr(0, equals));
  with_context([&] { return "--as " + given; },
               [&] { sim::reinterpret(*buffer, given.substr(equals + 1)); });
}

Launch load(const Path& file, const Path& named, const LaunchFlags& flags) {
  std::vector<Path> folders = flags.read_from;
  folders.push_back(io::folder_named_by(named));
  Launch launch = io::load_launch_within(file, std::move(folders));
  if (!flags.arch.empty()) launch.arch = parse_arch(flags.arch);
  if (!flags.ptx.empty()) {
    launch.ptx = io::read_file(flags.ptx);
    launch.ptx_name = flags.ptx.string();
    if (launch.source_folders) launch.source_folders->push_back(io::folder_named_by(flags.ptx));
    sim::set_function_pointers(launch);
  }
  for (const std::string& given : flags.types) give_type(launch, given);
  if (!launch.caveat.empty()) unsupported("the capture does not replay: {}", launch.caveat);
  return launch;
}

int run(const LaunchFlags& flags) {
  Suite suite("run", flags.suite);
  if (!flags.arch.empty()) parse_arch(flags.arch);
  const Inputs inputs(flags);
  InstrumentFiles instruments(flags);
  const auto run_one = [&](Launch launch, const Path& out, sim::Review& review) {
    for (const Buffer& buffer : launch.buffers) {
      if (!flags.out.empty()) inputs.require_distinct(out / (buffer.name + ".npy"));
    }
    const std::string dumped = flags.dump.line.empty() ? "" : dump(launch, flags, out);
    sim::BankCounter banks;
    const LaunchCase subject{io::kernel_of(launch), launch.origin, launch.ptx_name};
    const RunOptions options = options_for(flags, review, suite);
    const auto observe = [&](sim::Session& session, const sim::Dispatch& dispatch) {
      const auto launcher = [&](const sim::Dispatch& chosen, const sim::ListenerFactory& more) {
        return session.launch(
            chosen, options,
            {flags.banks ? sim::combine_listeners({banks.factory(), more}) : more});
      };
      return instruments.launch(session, dispatch, launcher, subject.ptx_file);
    };
    RunResult result = sim::run(std::move(launch), options, {.launch = observe});
    if (!flags.out.empty() && result.report.finished) {
      for (const Buffer& buffer : result.buffers)
        save_npy(buffer.data, out / (buffer.name + ".npy"));
    }
    if (!result.printed.empty() && !result.printed.ends_with('\n')) result.printed += '\n';
    Outcome outcome = subject.judge(result.report, review);
    outcome.details.insert(0, dumped + result.printed + (flags.banks ? table_of(banks) : ""));
    return outcome;
  };
  const int status = review_each_launch(suite, flags, run_one);
  instruments.write();
  return status;
}

int record(const LaunchFlags& flags, const GpuFlags& gpu_flags) {
  Suite suite("record", flags.suite);
  gpu::Device device({.timeout = std::chrono::duration<double>(gpu_flags.timeout)});
  for_each_launch(suite, flags, [&](Launch launch, const Path& out) {
    io::require_room_for_folder(out);
    const Launch trace = gpu::record(device, std::move(launch), gpu_flags.runs);
    const io::DeferredInterrupts deferred;
    save_launch(trace, out);
    return Outcome{kDone, fmt::format("recorded on {} as {}", device.card().name, out.string())};
  });
  return suite.finish();
}

int diff(const LaunchFlags& flags, const GpuFlags& gpu_flags) {
  Suite suite("diff", flags.suite);
  gpu::Device device({.timeout = std::chrono::duration<double>(gpu_flags.timeout)});
  for (const auto& [key, value] : device.card().origin()) suite.note(key, value);
  return review_each_launch(suite, flags, [&](Launch launch, const Path&, sim::Review& review) {
    LaunchCase subject{io::kernel_of(launch), device.card().origin(), launch.ptx_name};
    return subject.judge(gpu::diff(device, std::move(launch), gpu_flags.runs,
                                   options_for(flags, review, suite), gpu_flags.ctas),
                         review);
  });
}

}  // namespace tcsim::cli
