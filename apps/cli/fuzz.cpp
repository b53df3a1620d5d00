// The command `fuzz`: runs probes against a card, or against a card's recorded results.
#include <fnmatch.h>

#include <atomic>
#include <random>

#include "apps/cli/suite.h"
#include "base/parallel.h"
#include "base/terminal.h"
#include "gpu/device.h"
#include "gpu/sweep.h"

namespace tcsim::cli {
namespace {

using gpu::Probe;

std::vector<Probe> choose_probes(Arch arch, const std::vector<std::string>& patterns) {
  std::vector<Probe> probes = gpu::all_probes(arch);
  const auto matches = [](const std::string& pattern, const Probe& probe) {
    return pattern == probe.name || fnmatch(pattern.c_str(), probe.name.c_str(), 0) == 0;
  };
  for (const std::string& pattern : patterns) {
    if (std::none_of(probes.begin(), probes.end(),
                     [&](const Probe& probe) { return matches(pattern, probe); })) {
      bad_input("--only '{}' matches no probe; see 'tcsim fuzz --list {}'", pattern, name(arch));
    }
  }
  std::erase_if(probes, [&](const Probe& probe) {
    return !patterns.empty() &&
           std::none_of(patterns.begin(), patterns.end(),
                        [&](const std::string& pattern) { return matches(pattern, probe); });
  });
  return probes;
}

/// An unused path below `parent`, named after the probe.
Path folder_for(const Path& parent, std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](u8 c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  for (int number = 1;; ++number) {
    Path folder = parent / fmt::format("{:.100}-{}", name, number);
    if (!exists(folder)) return folder;
  }
}

int list(const FuzzFlags& flags, Suite& suite) {
  const Arch arch = parse_arch(flags.list);
  for (const Probe& probe : suite.share(choose_probes(arch, flags.only))) {
    io::print("{}\n", probe.name);
    if (flags.save.empty()) continue;
    const Probe::Kernel kernel = probe.build();
    const auto cases =
        static_cast<u32>(std::min<u64>(gpu::cases_for(kernel, flags.outputs), kernel.max_cases));
    save_launch(gpu::make_launch(probe, kernel, arch, flags.seed.value_or(1), 0, cases),
                folder_for(flags.save, probe.name));
  }
  return kDone;
}

int replay(const FuzzFlags& flags, Suite& suite) {
  const gpu::Sweeps sweeps = gpu::load_sweeps(flags.replay);
  std::vector<Probe> probes = choose_probes(sweeps.arch, flags.only);
  const std::size_t unrecorded = std::erase_if(
      probes, [&](const Probe& probe) { return !sweeps.by_probe.contains(probe.name); });
  if (probes.empty()) bad_input("{}: it holds none of these probes", flags.replay.string());
  if (flags.only.empty() && probes.size() != sweeps.by_probe.size()) {
    unsupported("{}: it holds {} probes that this tcsim does not have", flags.replay.string(),
                sweeps.by_probe.size() - probes.size());
  }
  if (unrecorded != 0)
    io::print("note: {} of {}'s probes are not in this file\n", unrecorded, name(sweeps.arch));
  probes = suite.share(std::move(probes));
  parallel_for(probes.size(), flags.threads, [&](std::size_t i) {
    suite.run(i, probes[i].name, [&]() -> Outcome {
      const gpu::Sweep recorded = sweeps.by_probe.at(probes[i].name);
      const gpu::Sweep model =
          gpu::sweep(probes[i], sweeps, [](const Probe::Kernel& kernel, Launch launch) {
            return gpu::run_on_model(kernel, std::move(launch));
          });
      if (model.inputs != recorded.inputs)
        return {kFailed, "the probe's inputs are not the recorded ones: record it again"};
      if (model.outputs != recorded.outputs)
        return {kFailed, "the model does not give the recorded outputs"};
      return {kDone, "the model gives the recorded outputs"};
    });
  });
  return suite.finish();
}

class Campaign {
 public:
  Campaign(const FuzzFlags& flags, const GpuFlags& gpu_flags, Suite& suite)
      : flags_(flags),
        suite_(suite),
        options_{.timeout = std::chrono::duration<double>(gpu_flags.timeout)} {
    const gpu::Card card = gpu::Device(options_).card();
    sweeps_ = {
        card.arch, card.origin(), flags.seed.value_or(std::random_device()()), flags.outputs, {}};
    probes_ = suite.share(choose_probes(card.arch, flags.only));
    for (const auto& [key, value] : card.origin()) suite.note(key, value);
    suite.note("seed", std::to_string(sweeps_.seed));
    io::print("{} probes on {} ({}, driver {}, CUDA {}), seed {}\n", probes_.size(), card.name,
              name(card.arch), card.driver, card.toolkit, sweeps_.seed);
    std::fflush(stdout);
  }

  int run() {
    // Each thread starts a worker process, whose CUDA context takes GPU memory.
    constexpr std::size_t kMostWorkers = 16;
    const std::size_t threads = std::min(
        {static_cast<std::size_t>(thread_count(flags_.threads)), probes_.size(), kMostWorkers});
    std::atomic<std::size_t> next = 0;
    parallel_for(threads, flags_.threads, [&](std::size_t) {
      gpu::Device device(options_);
      for (std::size_t i = next++; i < probes_.size(); i = next++) {
        suite_.run(i, probes_[i].name, [&] {
          return flags_.record.empty() ? compare(device, probes_[i]) : record(device, probes_[i]);
        });
      }
    });
    if (!flags_.record.empty()) {
      gpu::save_sweeps(sweeps_, flags_.record);
    } else {
      suite_.note("outputs", std::to_string(outputs_));
    }
    const int status = suite_.finish();
    if (flags_.record.empty())
      io::print("{} outputs of {} cases compared, seed {}\n", grouped(outputs_), grouped(cases_),
                sweeps_.seed);
    return status;
  }

 private:
  Outcome compare(gpu::Gpu& device, const Probe& probe) {
    const gpu::FuzzResult result = gpu::fuzz(device, probe, {sweeps_.seed, flags_.outputs});
    const std::lock_guard lock(mutex_);
    outputs_ += result.outputs;
    cases_ += result.cases;
    if (!result.counterexample) return {kDone, fmt::format("{} outputs agree", result.outputs)};
    const Path folder = folder_for(flags_.out, probe.name);
    save_launch(result.counterexample->trace, folder);
    return {kFailed, "the trace is in " + folder.string(), result.counterexample->explanation};
  }

  Outcome record(gpu::Gpu& device, const Probe& probe) {
    const gpu::Sweep hashes =
        gpu::sweep(probe, sweeps_, [&](const Probe::Kernel& kernel, const Launch& launch) {
          return gpu::run_on_card(device, kernel, launch);
        });
    const std::lock_guard lock(mutex_);
    sweeps_.by_probe[probe.name] = hashes;
    return {kDone, "recorded"};
  }

  const FuzzFlags& flags_;
  Suite& suite_;
  gpu::DeviceOptions options_;
  std::vector<Probe> probes_;
  std::mutex mutex_;
  gpu::Sweeps sweeps_;
  u64 cases_ = 0;
  u64 outputs_ = 0;
};

}  // namespace

int fuzz(const FuzzFlags& flags, const GpuFlags& gpu_flags) {
  Suite suite("fuzz", flags.suite, true);
  if (!flags.replay.empty()) return replay(flags, suite);
  return flags.list.empty() ? Campaign(flags, gpu_flags, suite).run() : list(flags, suite);
}

}  // namespace tcsim::cli
