#include "gpu/fuzz.h"

#include "gpu/diff.h"

namespace tcsim::gpu {
namespace {

constexpr std::size_t kBatchBytes = 16 << 20;

std::size_t index_of(const Launch& launch, std::string_view buffer) {
  return std::ranges::find(launch.buffers, buffer, &Buffer::name) - launch.buffers.begin();
}

/// The result that stands for a launch whose tensor map was refused: all zeros.
Array refused(const Probe::Kernel& kernel) {
  return {DType::of<u32>(), {1, kernel.outputs.size()}};
}

std::string describe(const Term& term, std::span<const std::byte> bytes) {
  const u64 bits = read_bits(bytes, term.bit, term.bits);
  if (!term.format) return fmt::format("{:#x}", bits);
  const double value = decode(*term.format, bits);
  return ref::info(*term.format).is_float()
             ? fmt::format("{:#x} ({:a}, {:.9g})", bits, value, value)
             : fmt::format("{:#x} ({})", bits, value);
}

class Shrinker {
 public:
  Shrinker(Gpu& gpu, const Probe::Kernel& kernel, Launch launch, const sim::Hooks& hooks)
      : gpu_(gpu), kernel_(kernel), launch_(std::move(launch)), hooks_(hooks) {
    for (const Term& term : kernel.inputs) {
      if (read_bits(bytes_of(launch_, term), term.bit, term.bits) != 0) terms_.push_back(&term);
    }
  }

  /// Delta debugging: zeroes ever shorter runs of inputs while the difference remains, until no
  /// single input can be zeroed.
  void shrink() {
    for (std::size_t length = ceil_div<std::size_t>(terms_.size(), 2); length != 0;) {
      const std::size_t before = terms_.size();
      for (std::size_t first = 0; first < terms_.size();) {
        if (!try_without(first, std::min(first + length, terms_.size()))) first += length;
      }
      if (length > 1 || terms_.size() == before) length /= 2;
    }
  }

  Counterexample finish(const std::string& origin) && {
    constexpr std::size_t kMaxListed = 40;
    const Array card = run_on_card(gpu_, kernel_, launch_);
    const Array model = run_on_model(kernel_, launch_, hooks_);
    std::string text = card == model
                           ? fmt::format("{} differed, but not when it ran again alone\n", origin)
                           : fmt::format("{} differs. Shrunk, its non-zero inputs are:\n", origin);
    for (const Term* term : std::span(terms_).first(std::min(terms_.size(), kMaxListed))) {
      text += fmt::format("  {} = {}\n", term->label, describe(*term, bytes_of(launch_, *term)));
    }
    if (terms_.size() > kMaxListed)
      text += fmt::format("  and {} more\n", terms_.size() - kMaxListed);
    std::size_t listed = 0;
    for (const Term& term : kernel_.outputs) {
      if (read_bits(card.bytes(), term.bit, term.bits) ==
              read_bits(model.bytes(), term.bit, term.bits) ||
          ++listed > 2)
        continue;
      text += fmt::format("  {}: the GPU gives {}, the model {}\n", term.label,
                          describe(term, card.bytes()), describe(term, model.bytes()));
    }
    launch_.buffers[index_of(launch_, "d")].expect = card;
    launch_.origin = gpu_.card().origin();
    launch_.origin["probe"] = origin;
    return {std::move(launch_), text};
  }

 private:
  static std::span<std::byte> bytes_of(Launch& launch, const Term& term) {
    return launch.buffers[index_of(launch, term.buffer)].data.bytes();
  }

  bool try_without(std::size_t first, std::size_t end) {
    Launch candidate = launch_;
    for (const Term* term : std::span(terms_).subspan(first, end - first))
      write_bits(bytes_of(candidate, *term), term->bit, term->bits, 0);
    if (run_on_card(gpu_, kernel_, candidate) == run_on_model(kernel_, candidate, hooks_))
      return false;
    launch_ = std::move(candidate);
    terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(first),
                 terms_.begin() + static_cast<std::ptrdiff_t>(end));
    return true;
  }

  Gpu& gpu_;
  const Probe::Kernel& kernel_;
  Launch launch_;
  const sim::Hooks& hooks_;
  std::vector<const Term*> terms_;
};

}  // namespace

u64 cases_for(const Probe::Kernel& kernel, u64 outputs) {
  return ceil_div<u64>(outputs, kernel.outputs.size());
}

Array run_on_card(Gpu& gpu, const Probe::Kernel& kernel, const Launch& launch) try {
  return std::move(gpu.run(launch)[index_of(launch, "d")]);
} catch (const InputError&) {
  if (!kernel.may_be_refused) throw;
  return refused(kernel);
}

Array run_on_model(const Probe::Kernel& kernel, Launch launch, const sim::Hooks& hooks) try {
  const std::size_t d = index_of(launch, "d");
  RunResult result = sim::run(std::move(launch), {.threads = 1, .check = false}, hooks);
  for (const Finding& finding : result.report.findings) {
    if (finding.severity == Severity::error)
      throw KernelFailed("the model faults the probe: " + to_text(finding));
  }
  return std::move(result.buffers[d].data);
} catch (const InputError&) {
  if (!kernel.may_be_refused) throw;
  return refused(kernel);
}

FuzzResult fuzz(Gpu& gpu, const Probe& probe, const FuzzOptions& options) {
  const Probe::Kernel kernel = probe.build();
  const auto launch_of = [&](u64 first, u64 count) {
    return make_launch(probe, kernel, gpu.card().arch, options.seed, first,
                       static_cast<u32>(count));
  };
  std::size_t case_bytes = 0;
  for (const Buffer& buffer : launch_of(0, 1).buffers) case_bytes += buffer.data.bytes().size();

  FuzzResult result;
  const u64 cases = cases_for(kernel, options.outputs);
  for (u64 first = 0, count = 0; first < cases; first += count) {
    count = std::min<u64>({cases - first, ceil_div(kBatchBytes, case_bytes), kernel.max_cases});
    Launch launch = launch_of(first, count);
    const Array card = run_on_card(gpu, kernel, launch);
    const Array model = run_on_model(kernel, std::move(launch), options.hooks);
    result.cases += count;
    result.outputs += count * kernel.outputs.size();
    if (card == model) continue;

    const std::size_t byte =
        std::ranges::mismatch(card.bytes(), model.bytes()).in1 - card.bytes().begin();
    const u64 number = first + byte / (card.bytes().size() / count);
    Shrinker shrinker(gpu, kernel, launch_of(number, 1), options.hooks);
    shrinker.shrink();
    result.counterexample =
        std::move(shrinker).finish(fmt::format("case {} of seed {}", number, options.seed));
    break;
  }
  return result;
}

}  // namespace tcsim::gpu
