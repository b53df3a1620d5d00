// diff and record of a program that runs on the card.
#include <fmt/format.h>

#include "apps/cli/monitored_program.h"
#include "apps/cli/result_files.h"
#include "base/files.h"
#include "base/terminal.h"
#include "gpu/device.h"
#include "gpu/live/server.h"
#include "gpu/live/stopped_launch.h"
#include "sim/capture/names.h"
#include "sim/launch/launch_folders.h"

namespace tcsim::cli {
namespace {

using gpu::Skipped;
using gpu::live::Event;
using gpu::live::Image;
using gpu::live::Notice;
using gpu::live::Remote;
using Verdict = gpu::Difference::Verdict;

void tell_user(std::string_view text) { io::print(stderr, "tcsim: {}\n", text); }

/// The code images that one process has loaded. An image that cannot be used is fetched only once.
class Images {
 public:
  Image& get(const Remote& remote, const Notice& notice, const std::string& kernel) {
    if (notice.event == Event::graph_launch) throw Skipped("CUDA graphs that cannot be split");
    if (notice.event == Event::launch_in_capture) throw Skipped("beside a stream capture");
    if (notice.image == 0) throw Skipped("no PTX");
    const Arch arch = gpu::arch_of_card(notice.major, notice.minor);
    auto& [image, failure] = known_[{notice.image, arch}];
    try {
      if (!image && !failure) image = std::make_unique<Image>(session_, remote, arch, kernel);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    if (failure) std::rethrow_exception(failure);
    return *image;
  }

 private:
  sim::Session session_;
  std::map<std::pair<u32, Arch>, std::pair<std::unique_ptr<Image>, std::exception_ptr>> known_;
};

class ProgramRun {
 public:
  enum class Mode { diff, record };

  ProgramRun(Mode mode, const LaunchFlags& flags, const GpuFlags& gpu_flags)
      : mode_(mode),
        flags_(flags),
        gpu_flags_(gpu_flags),
        device_options_{.timeout = std::chrono::duration<double>(gpu_flags.timeout)},
        card_(gpu::Device(device_options_).card()),
        out_(flags.out.empty() ? "tcsim-traces" : flags.out),
        last_number_(io::last_number_in(out_) + gpu_flags.most_traces) {}

  int run() {
    protect_baseline(review_, flags_);
    MonitoredProgram program(flags_);
    const std::string library = "libtcsim_injection.so";
    const std::string socket = program.scratch.path / "socket";
    const Path libraries = link_libraries(program.scratch, library);
    setenv("CUDA_INJECTION64_PATH", (libraries / library).c_str(), 1);
    append_to_variable("LD_PRELOAD", libraries / "libtcsim_build_hook.so");
    setenv(gpu::live::kSocketVariable, socket.c_str(), 1);
    setenv(gpu::live::kLedgerVariable, program.ledger_file.c_str(), 1);
    int status = 0;
    {
      const gpu::live::Server server(socket, [this](const Remote& remote) { serve(remote); });
      status = program.run();
    }
    return finish(status, program.verdict);
  }

 private:
  void serve(const Remote& remote) {
    for (Images images;; remote.resume()) {
      const auto [notice, kernel] = remote.next();
      const u64 number = ++launches_;
      const auto start = std::chrono::steady_clock::now();
      const auto conclude = [&, &symbol = kernel](Outcome outcome) {
        const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
        add_case(fmt::format("launch {}, {}", number, sim::kernel_title(symbol)),
                 std::move(outcome), spent.count());
      };
      try {
        if (notice.event == Event::launch && !sim::matches_kernel(gpu_flags_.only, kernel))
          throw Skipped("--only");
        Image& image = images.get(remote, notice, kernel);
        const std::lock_guard one_at_a_time(model_mutex_);
        if (!sampler_.takes(fmt::format("{} {} {} {} {}", kernel, image.module.text.size(),
                                        sim::to_string(notice.grid), sim::to_string(notice.block),
                                        notice.shared_bytes)))
          throw Skipped("--sample");
        conclude(mode_ == Mode::diff ? compare(remote, image, notice, kernel)
                                     : record(remote, image, notice, kernel));
      } catch (const Skipped& reason) {
        const std::lock_guard lock(mutex_);
        ++skipped_[reason.what()];
      } catch (const gpu::KernelFailed& error) {
        conclude({kFailed, error.what(), "", {}, std::string(name(Verdict::gpu_failed))});
      } catch (const Error& error) {
        conclude({kUnsupported, error.what()});
      } catch (const std::bad_alloc& error) {
        conclude({kUnsupported, io::message_of(error)});
      }
    }
  }

  /// Saves a trace. Returns a phrase that says where, or why it was not saved.
  std::string save(Launch trace) {
    trace.origin = card_.origin();
    try {
      const Path folder =
          io::save_numbered(trace, out_, sim::short_name(trace.kernel), last_number_);
      if (folder.empty()) return "not saved, since --max-captures is reached";
      ++saved_;
      return fmt::format("saved as {}{}{}", folder.string(),
                         trace.caveat.empty() ? "" : ", which will not replay: ", trace.caveat);
    } catch (const InputError& error) {
      cannot_save_ = true;
      return error.what();
    }
  }

  Outcome record(const Remote& remote, Image& image, const Notice& notice,
                 const std::string& kernel) {
    if (saved_ == gpu_flags_.most_traces) throw Skipped("--max-captures");
    Launch trace = gpu::live::StoppedLaunch(remote, image, notice, kernel).record(flags_.options);
    const bool replays = trace.caveat.empty();
    const u64 before = saved_;
    const std::string place = save(std::move(trace));
    return {saved_ == before ? kBadInput : replays ? kDone : kUnsupported, place};
  }

  Outcome compare(const Remote& remote, Image& image, const Notice& notice,
                  const std::string& kernel) {
    auto [result, trace] = gpu::live::StoppedLaunch(remote, image, notice, kernel)
                               .compare(flags_.options, gpu_flags_.ctas);
    if (result.verdict == Verdict::different && trace) look_for_cause(*trace, result);
    Outcome outcome = LaunchCase{kernel, card_.origin()}.judge(result, review_, &warning_patterns_);
    if (result.verdict == Verdict::not_comparable && outcome.status != kFailed) {
      tell_once(fmt::format("{}: {}", sim::kernel_title(kernel), result.explanation));
      throw Skipped("not comparable");
    }
    clusters_ += result.clusters;
    clusters_simulated_ += result.clusters_simulated;
    // A launch whose findings are all allowed is not worth the disk.
    if (trace && outcome.status != kDone) {
      if (result.clusters_simulated != result.clusters && trace->caveat.empty())
        trace->caveat = "it holds only the memory that a sample of its clusters uses";
      outcome.summary += "; " + save(*std::move(trace));
    }
    return outcome;
  }

  /// Replays a differing launch from its trace, in another process, to tell a fault of the model
  /// from nondeterminism or fusion. The program itself ran the launch only once.
  void look_for_cause(const Launch& trace, gpu::Difference& result) {
    const std::string races = gpu::mention_of_races(result.report);
    try {
      if (!trace.caveat.empty() || result.report.mismatches.empty()) throw Skipped("");
      gpu::Device device(device_options_);
      const gpu::Difference again =
          gpu::diff(device, trace, gpu_flags_.runs, flags_.options, gpu_flags_.ctas);
      if (one_of(again.verdict, {Verdict::different, Verdict::not_deterministic, Verdict::fusion,
                                 Verdict::compiler})) {
        result.verdict = again.verdict;
        result.explanation = again.explanation;
        return;
      }
      if (again.verdict == Verdict::not_comparable) {
        result.verdict = again.verdict;
        result.explanation = again.explanation;
        return result.report.mismatches.clear();
      }
      if (again.verdict == Verdict::same)
        result.explanation +=
            ", but not when the driver compiles the PTX and runs it alone: the program's machine "
            "code may be built with other options, or the result may depend on timing";
      result.explanation += races;
    } catch (const Error&) {
      result.explanation += races;
    }
  }

  void tell_once(const std::string& text) {
    const std::lock_guard lock(mutex_);
    if (told_.insert(text).second) tell_user(text);
  }

  void add_case(const std::string& name, Outcome outcome, double seconds) {
    const std::lock_guard lock(mutex_);
    const bool is_news = outcome.status != kUnsupported || told_.insert(outcome.summary).second;
    io::print(stderr, "{}", outcome.details);
    if (outcome.status != kDone && is_news)
      tell_user(
          fmt::format("{}{}: {}", outcome.status == kFailed ? "FAIL " : "", name, outcome.summary));
    cases_.push_back({name, std::move(outcome), seconds});
  }

  std::string tally() const {
    std::map<std::string, u64> verdicts;
    u64 address_words = 0;
    for (const auto& [name, outcome, seconds] : cases_) {
      const bool has_errors = outcome.verdict == "same" && outcome.status != kDone;
      ++verdicts[has_errors                 ? outcome.status == kFailed ? "same but with errors"
                                                                        : "same but not fully checked"
                 : !outcome.verdict.empty() ? outcome.verdict
                 : outcome.status == kUnsupported ? "unsupported"
                 : outcome.status == kDone        ? "recorded"
                                                  : "not saved"];
      address_words += outcome.report ? outcome.report->value("address_words", u64{0}) : 0;
    }
    std::vector<std::string> parts;
    parts.reserve(verdicts.size() + skipped_.size());
    for (const auto& [verdict, count] : verdicts)
      parts.push_back(fmt::format("{} {}", grouped(count), verdict));
    for (const auto& [reason, count] : skipped_)
      parts.push_back(fmt::format("{} skipped ({})", grouped(count), reason));
    std::string text =
        fmt::format("{} launch{} on {}{}{}", grouped(launches_), launches_ == 1 ? "" : "es",
                    card_.name, parts.empty() ? "" : ": ", fmt::join(parts, ", "));
    if (clusters_simulated_ != clusters_) {
      text += fmt::format("; of the compared launches' {} clusters, {} were simulated",
                          grouped(clusters_), grouped(clusters_simulated_));
    }
    if (address_words != 0) text += "; " + address_words_left_out(address_words);
    if (saved_ != 0) text += fmt::format("; {} saved in {}", saved_, out_.string());
    return text + sim::reservations(review_.totals());
  }

  int finish(int program_status, const sim::Verdict& verdict) {
    if (!verdict.unsupported.empty()) add_case("CUPTI", {kUnsupported, verdict.unsupported}, 0);
    for (const std::string& limit : verdict.limits) add_case("limit", {kUnsupported, limit}, 0);
    const bool took_none = cases_.empty() && launches_ != 0;
    const auto any = [&](ExitStatus status) {
      return std::ranges::any_of(cases_,
                                 [&](const Case& done) { return done.outcome.status == status; });
    };
    const int status = any(kFailed)                     ? kFailed
                       : cannot_save_                   ? kBadInput
                       : program_status != 0            ? program_status
                       : any(kUnsupported) || took_none ? kUnsupported
                                                        : kDone;
    if (mode_ == Mode::diff)
      conclude_review(review_, flags_,
                      program_status == 0 && !skipped_.contains("--only") &&
                          gpu_flags_.sample == 0 && gpu_flags_.ctas == 0 && !any(kUnsupported));
    tell_user(tally());
    if (program_status != 0) {
      cases_.push_back(
          {"program", {kFailed, fmt::format("the program ended with status {}", program_status)}});
    } else if (took_none) {
      cases_.push_back(
          {"program",
           {kUnsupported, mode_ == Mode::diff ? "nothing was compared" : "nothing was recorded"}});
    }
    if (program_status != 0 || took_none) tell_user(cases_.back().outcome.summary);

    u64 skipped = 0;
    for (const auto& [reason, count] : skipped_) skipped += count;
    if (!flags_.suite.report.empty()) {
      auto more = review_.stale();
      more.update(
          {{"launches", launches_.load()}, {"skipped", skipped}, {"status", program_status}});
      io::write_file(flags_.suite.report, to_json(cases_, card_.origin(), more));
    }
    if (!flags_.suite.junit.empty())
      io::write_file(flags_.suite.junit,
                     to_junit(mode_ == Mode::diff ? "diff" : "record", cases_, card_.origin()));
    return status;
  }

  Mode mode_;
  const LaunchFlags& flags_;
  const GpuFlags& gpu_flags_;
  gpu::DeviceOptions device_options_;
  gpu::Card card_;
  Path out_;
  u64 last_number_;
  std::atomic<u64> launches_ = 0;

  std::mutex model_mutex_;
  sim::Review review_{flags_.policy};
  std::set<std::string> warning_patterns_;
  gpu::LaunchSampler sampler_{gpu_flags_.sample, flags_.options.seed};
  u64 clusters_ = 0;
  u64 clusters_simulated_ = 0;
  u64 saved_ = 0;
  bool cannot_save_ = false;

  std::mutex mutex_;
  std::vector<Case> cases_;
  std::map<std::string, u64> skipped_;  ///< By reason.
  std::set<std::string> told_;
};

}  // namespace

int diff_program(const LaunchFlags& flags, const GpuFlags& gpu_flags) {
  return ProgramRun(ProgramRun::Mode::diff, flags, gpu_flags).run();
}

int record_program(const LaunchFlags& flags, const GpuFlags& gpu_flags) {
  io::require_room_for_folder(flags.out);
  return ProgramRun(ProgramRun::Mode::record, flags, gpu_flags).run();
}

}  // namespace tcsim::cli
