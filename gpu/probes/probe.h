// A probe is a generated kernel that runs one instruction on seeded random inputs. The same launch
// runs on a card and in the simulator, and the outputs are compared bit for bit. One launch holds
// many independent cases, and a failing case can be regenerated alone from its seed and number.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gpu/probes/random.h"
#include "ref/catalogue/chip.h"
#include "tcsim/launch.h"

namespace tcsim::gpu {

/// A bit field in one case's slice of a buffer: an input that shrinking may zero, or an output.
struct Term {
  std::string buffer;
  std::size_t bit = 0;
  int bits = 32;
  std::optional<Format> format{};
  std::string label{};
};

/// One case's slice of each buffer, in the order of Probe::Kernel::parts.
using CaseBytes = std::vector<std::span<std::byte>>;

/// Cases are independent. Each is one CTA or cluster, and one slice along the first axis of every
/// buffer. The results go to the buffer "d".
struct Probe {
  /// A buffer, with the type and shape of one case's slice.
  struct Part {
    std::string buffer;
    DType dtype;
    std::vector<std::size_t> shape;
    bool scratch = false;
  };

  /// The costly part of a probe, which is built only when the probe runs.
  struct Kernel {
    std::string ptx;
    std::vector<Part> parts;
    std::function<void(Random&, const CaseBytes&)> fill;
    std::vector<Term> inputs{};
    std::vector<Term> outputs{};
    u32 threads = kWarpSize;
    u32 shared_bytes = 0;
    u32 cluster = 1;  ///< The number of CTAs in one case.
    /// Replaces `fill` if each case has its own tensor map. The offset of the map's address is
    /// relative to the case's slice.
    std::function<TensorMap(Random&, const CaseBytes&)> fill_with_map{};
    u32 max_cases = 1 << 16;      ///< The most cases that fit in one launch.
    bool may_be_refused = false;  ///< The driver may refuse the map; "d" then counts as all zeros.
  };

  std::string name;
  std::string instruction;  ///< The instruction for which the probe is evidence.
  std::function<Kernel()> build;
};

/// The probes of each kind that a chip can run. all_probes() joins the lists.
std::vector<Probe> mma_probes(Arch arch);
std::vector<Probe> move_probes(Arch arch);
std::vector<Probe> scalar_probes(Arch arch);
std::vector<Probe> wgmma_probes(Arch arch);
std::vector<Probe> tensor_probes(Arch arch);
std::vector<Probe> bulk_probes(Arch arch);
std::vector<Probe> cluster_probes(Arch arch);
std::vector<Probe> tcgen05_probes(Arch arch);
std::vector<Probe> rubin_probes(Arch arch);
std::vector<Probe> all_probes(Arch arch);

struct ScalarForm;

/// A launch for timing, in which one warp runs a form `count` times on ordinary numbers.
Launch repeat_scalar_form(const ScalarForm& form, Arch arch, u32 count);

/// A launch of cases `first` to `first + count - 1`. A case's inputs depend only on the probe's
/// name, the seed and the case's number.
Launch make_launch(const Probe& probe, const Probe::Kernel& kernel, Arch arch, u64 seed, u64 first,
                   u32 count);

/// Fills `bytes` with edge-case numbers of `bits` bits: floats if `format` is a float format, and
/// otherwise integers.
void fill_with_edges(std::optional<Format> format, int bits, Random& random,
                     std::span<std::byte> bytes);

/// Appends a term for each 32-bit word of a part.
void add_word_terms(const Probe::Part& part, std::vector<Term>& terms);

u64 read_bits(std::span<const std::byte> bytes, std::size_t bit, int count);
void write_bits(std::span<std::byte> bytes, std::size_t bit, int count, u64 value);

/// A PTX vector of `count` registers: numbered("v", 4, 2) is "{%v4, %v5}".
std::string numbered(std::string_view prefix, int first, int count);

/// Builds a probe's PTX. The kernel takes one pointer for each part. Register %NAME_at holds the
/// address of the case's slice of part NAME, and %t holds %tid.x.
class ProbeWriter {
 public:
  /// If `maps` is not 0, the kernel also takes that many tensor maps, one for each case, and %map
  /// holds the address of the case's map.
  ProbeWriter(Arch arch, std::vector<Probe::Part> parts, u32 maps = 0);

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format("  {}\n", fmt::format(format, std::forward<Args>(args)...));
  }
  /// Raises the module's PTX version, such as to "9.1", for a form that is newer than the chip.
  void require_version(std::string_view version);
  /// Declares the registers of a part whose shape is [threads, count], and returns "{%a0, %a1}".
  std::string declare(const std::string& part);
  /// Declares a part's registers as declare() does, and loads them from its buffer.
  std::string load(const std::string& part);
  void store(const std::string& part);
  /// Initialises an mbarrier that expects one arrival, at `offset` in shared memory. Sets %bar to
  /// its address, and the predicate %first in thread 0.
  void make_barrier(std::size_t offset);
  void await_barrier();
  /// Copies between a part and shared memory at %smem, with all threads and a barrier.
  void copy_to_shared(const std::string& part, std::optional<std::size_t> bytes = {});
  void copy_from_shared(const std::string& part);

  Probe::Kernel finish(std::function<void(Random&, const CaseBytes&)> fill) const;

 private:
  void transfer(const std::string& part, bool loading);
  void copy(const std::string& part, std::size_t bytes, std::string_view from, std::string_view to);

  std::vector<Probe::Part> parts_;
  u32 maps_;
  std::string text_;
};

}  // namespace tcsim::gpu
