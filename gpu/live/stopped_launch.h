// One launch of a running program, on the card and on the model from the same memory.
#pragma once

#include "gpu/diff.h"
#include "gpu/live/image.h"
#include "gpu/live/mirror.h"
#include "gpu/sampling.h"
#include "sim/capture/capture.h"

namespace tcsim::gpu::live {

struct Comparison {
  Difference difference;
  /// If anything is wrong: the launch, expecting what the card gave.
  std::optional<Launch> trace{};
};

/// Each of its calls lets the card run the kernel, so only one of them can be made. They throw
/// Skipped for a launch that cannot be compared.
class StoppedLaunch {
 public:
  StoppedLaunch(const Remote& remote, Image& image, const Notice& notice, std::string_view kernel);

  /// `ctas` is as for sample_clusters.
  Comparison compare(const RunOptions& options, u64 ctas);
  /// The launch, expecting what the card gave unless the kernel faulted there.
  Launch record(const RunOptions& options);

 private:
  void rewind();
  sim::Capture capture(const RunOptions& options);
  /// Returns the kernel's fault, if it had one.
  std::string run_on_card();
  void expect_the_cards_bytes(sim::Capture& capture) const;
  void explain_differences(const sim::Capture& capture, const Writes& writes,
                           const RunOptions& options, Difference& difference);

  const Remote& remote_;
  Image& image_;
  const sim::Program& program_;
  std::vector<std::byte> parameters_;
  std::vector<u64> sample_;
  sim::Dispatch dispatch_;
  std::vector<Region> regions_;
  Variables variables_;
  Mirror mirror_;
};

}  // namespace tcsim::gpu::live
