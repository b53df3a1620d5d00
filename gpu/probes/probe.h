// A probe is a kernel that runs one instruction on generated inputs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gpu/probes/random.h"
#include "ref/chip.h"
#include "tcsim/launch.h"

namespace tcsim::gpu {

/// Some bits of one case's part of a buffer: an input that shrinking may zero, or an output.
struct Term {
  std::string buffer;
  std::size_t bit = 0;
  int bits = 32;
  std::optional<Format> format{};
  std::string label{};
};

/// One case's part of each buffer, in the order in which the probe lists them.
using CaseBytes = std::vector<std::span<std::byte>>;

/// Cases are independent. Each is one CTA, and one slice along the first axis of every buffer. The
/// results go to the buffer "d".
struct Probe {
  struct Part {
    std::string buffer;
    DType dtype;
    std::vector<std::size_t> shape;
  };

  /// What making a probe costs is put off until it runs.
  struct Kernel {
    std::string ptx;
    std::vector<Part> parts;
    std::function<void(Random&, const CaseBytes&)> fill;
    std::vector<Term> inputs{};
    std::vector<Term> outputs{};
    u32 threads = kWarpSize;
    u32 shared_bytes = 0;
  };

  std::string name;
  std::string instruction;  ///< The spelling that it is evidence for.
  std::function<Kernel()> build;
};

/// Every probe that a chip can run, of one kind or of all.
std::vector<Probe> mma_probes(Arch arch);
std::vector<Probe> move_probes(Arch arch);
std::vector<Probe> scalar_probes(Arch arch);
std::vector<Probe> all_probes(Arch arch);

/// Cases `first` to `first + count - 1` of a seed. A case does not depend on which others are made.
Launch make_launch(const Probe& probe, const Probe::Kernel& kernel, Arch arch, u64 seed, u64 first,
                   u32 count);

u64 read_bits(std::span<const std::byte> bytes, std::size_t bit, int count);
void write_bits(std::span<std::byte> bytes, std::size_t bit, int count, u64 value);

/// Builds a probe's PTX. The kernel has a pointer for each part; %NAME_at is where the CTA's slice
/// of it begins, and %tid.x is in %t.
class ProbeWriter {
 public:
  ProbeWriter(Arch arch, std::vector<Probe::Part> parts);

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format("  {}\n", fmt::format(format, std::forward<Args>(args)...));
  }
  /// Declares the registers of a part whose shape is [threads, count], and returns "{%a0, %a1}".
  std::string declare(const std::string& part);
  /// The same, and loads them.
  std::string load(const std::string& part);
  void store(const std::string& part);
  /// Copies between a part and shared memory at %smem, with all threads and a barrier.
  void copy_to_shared(const std::string& part);
  void copy_from_shared(const std::string& part);

  Probe::Kernel finish(std::function<void(Random&, const CaseBytes&)> fill) const;

 private:
  const Probe::Part& find(const std::string& name) const;
  void transfer(const std::string& part, bool loading);
  void copy(const std::string& part, std::string_view from, std::string_view to);

  std::vector<Probe::Part> parts_;
  std::string text_;
};

}  // namespace tcsim::gpu
