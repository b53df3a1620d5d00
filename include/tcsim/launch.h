// Whole kernels: what to launch, running it, and what came of it. docs/launches.md has the files.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "tcsim/types.h"

namespace tcsim {

using Dim3 = std::array<std::uint32_t, 3>;

struct Pointer {
  std::string buffer;
  std::int64_t offset = 0;  ///< In bytes.
};

/// The arguments of cuTensorMapEncodeTiled, cuTensorMapEncodeIm2col or cuTensorMapEncodeIm2colWide.
/// Every list has the innermost dimension first.
struct TensorMap {
  struct Im2col {
    /// A wide map is for .im2col::w or .im2col::w::128. Its corners have only W.
    enum class Mode { plain, wide, wide_128 };

    std::vector<std::int32_t> lower;  ///< The bounding box's corners.
    std::vector<std::int32_t> upper;
    std::uint32_t channels = 0;
    std::uint32_t pixels = 0;
    Mode mode = Mode::plain;
  };

  Pointer address;
  std::string dtype;  ///< The enumerator's suffix in lower case, such as "bfloat16".
  std::vector<std::uint64_t> dims;
  std::vector<std::uint64_t> strides;  ///< In bytes, for every dimension but the innermost.
  std::vector<std::uint32_t> box;
  std::vector<std::uint32_t> element_strides{};  ///< All 1 if empty.
  std::uint32_t swizzle = 0;
  bool fill_with_nan = false;
  std::uint32_t interleave = 0;     ///< 0, 16 or 32 bytes.
  std::uint32_t swizzle_atom = 16;  ///< With Blackwell's 128-byte swizzle, also 32 or 64 bytes.
  std::optional<Im2col> im2col{};   ///< In place of `box`.
  bool swizzle_flip = false;        ///< The 8-byte flip, which goes with 32-byte atoms.
};

/// A device address or a tensor map, laid over the bytes from `at`.
struct Field {
  std::size_t at = 0;
  std::variant<Pointer, TensorMap> value;
};

/// The address of one of the module's functions, in the eight bytes from `at`. load_launch writes
/// the simulated address there.
struct FunctionPointer {
  std::size_t at = 0;
  std::string function;
};

struct ByteRange {
  std::size_t at = 0;
  std::size_t bytes = 0;
};

/// An allocation of global memory.
struct Buffer {
  std::string name;
  Array data;
  std::optional<Array> expect{};  ///< Compared with the data, byte for byte, after the launch.
  bool scratch = false;           ///< Neither recorded nor compared with a GPU's results.
  std::vector<Field> fields{};
  std::string variable{};  ///< The .global or .const variable whose contents these are, if any.
  /// The float format whose bits the unsigned elements hold, for types that NumPy lacks (bf16).
  std::optional<Format> format{};
  /// The bytes that hold addresses after the launch, and so are left out of every comparison. If
  /// absent, the bytes of the fields and the function pointers are left out.
  std::optional<std::vector<ByteRange>> addresses{};
  std::vector<FunctionPointer> functions{};
  /// The bytes that nothing had written before the launch. No result may depend on them.
  std::vector<ByteRange> unwritten{};
};

/// One kernel parameter: its bytes, with device addresses and tensor maps laid over them.
struct Argument {
  std::vector<std::byte> bytes;
  std::vector<Field> fields{};
  std::vector<FunctionPointer> functions{};

  /// A number, or a struct with the layout that the kernel expects.
  template <class T>
  static Argument of(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>);
    const auto* first = reinterpret_cast<const std::byte*>(&value);
    return {{first, first + sizeof value}};
  }
  static Argument pointer(std::string buffer, std::int64_t offset = 0) {
    return {std::vector<std::byte>(8), {{0, Pointer{std::move(buffer), offset}}}};
  }
  static Argument tensor_map(TensorMap map) {
    return {std::vector<std::byte>(128), {{0, std::move(map)}}};
  }
};

struct Launch {
  std::string ptx;                      ///< The module's text.
  std::string ptx_name = "kernel.ptx";  ///< The name of the PTX in messages.
  std::string kernel{};                 ///< May be empty if the module has one.
  std::optional<Arch> arch{};           ///< The module's target if absent.
  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  std::optional<Dim3> cluster{};
  std::uint32_t shared_bytes = 0;  ///< Dynamic shared memory.
  std::vector<Buffer> buffers{};
  std::vector<Argument> args{};
  std::map<std::string, std::string> origin{};  ///< Where the expected outputs came from.
  bool cooperative = false;                     ///< Whether the whole grid may synchronise.
  std::string caveat{};  ///< If not empty, the reason why this capture cannot be replayed.
  /// The registers that each thread starts with, as `ptxas -v` prints them. If absent, they follow
  /// from the kernel's directives. setmaxnreg can hand out no more than the CTA starts with.
  std::optional<std::uint32_t> registers{};
  /// The folders whose source files findings may quote, or no limit if absent. load_launch sets
  /// the limit, because the PTX's `.file` lines can name any file on the machine.
  std::optional<std::vector<std::filesystem::path>> source_folders{};
};

/// Reads a launch.json, or the one in a folder, and the files that it names. Throws InputError for
/// a file that lies outside both the launch's folder and the folders in `read_from`.
Launch load_launch(const std::filesystem::path& path,
                   const std::vector<std::filesystem::path>& read_from = {});
/// Writes a launch folder, whole or not at all. `folder` must not exist, or be empty.
void save_launch(const Launch& launch, const std::filesystem::path& folder);

Array load_npy(const std::filesystem::path& path);
/// Replaces the file whole or not at all.
void save_npy(const Array& array, const std::filesystem::path& path);

enum class FindingKind {
  race,
  deadlock,
  out_of_bounds,
  misaligned,
  uninitialized,
  divergence,
  protocol,
  leak,
  layout,
  trap,
  compiler
};
enum class Severity { error, warning };

std::string_view name(FindingKind kind);
std::string_view name(Severity severity);

/// One warp at one instruction.
struct Site {
  int ptx_line = 0;
  std::string source;  ///< "gemm.cu:88", where the PTX says.
  std::string instruction;
  Dim3 cta{};
  int warp = 0;
  std::string note;
  std::vector<std::string> inlined{};  ///< The chain of inlined calls, the innermost first.
  std::string source_file{};  ///< The file from which `source` may be quoted, if there is one.
};

/// Something wrong with the kernel.
struct Finding {
  FindingKind kind = FindingKind::protocol;
  Severity severity = Severity::error;
  std::string message;
  std::string help;
  std::vector<Site> sites;
  std::string rule{};  ///< Such as "race/between-warps". docs/rules.md lists them.
};

/// A buffer that differs from what was expected.
struct Mismatch {
  struct Element {
    std::vector<std::size_t> index;
    std::uint64_t expected = 0;  ///< Bits.
    std::uint64_t actual = 0;
  };

  std::string buffer;
  DType dtype;
  std::size_t elements = 0;
  std::size_t differing = 0;
  std::vector<Element> first;
  std::string pattern{};           ///< Such as "all values right, but transposed", if there is one.
  std::optional<Format> format{};  ///< The buffer's `format`.
};

/// The layout verdict on one matrix product that a kernel computes. docs/explain.md has the terms.
struct ProductVerdict {
  enum class Level { proved, unknown, suspected };

  Level level = Level::unknown;
  std::string instruction{};  ///< The product's first MMA.
  int ptx_line = 0;
  std::string reason{};    ///< Unless the product is proved, what stands in the way.
  std::string declared{};  ///< The item of RunOptions::expect that it was compared with, if any.
};

std::string_view name(ProductVerdict::Level level);

struct Report {
  Arch arch = Arch::sm_90a;
  std::vector<Finding> findings;
  std::vector<Mismatch> mismatches;
  std::vector<Evidence> evidence;  ///< For the matrix and approximate instructions that ran.
  std::size_t bytes_compared = 0;
  std::uint64_t steps = 0;  ///< Warp instructions run.
  bool finished = false;    ///< False if a finding or a limit stopped it; nothing is compared then.
  std::size_t address_words = 0;  ///< Left out of the comparison, in words of up to eight bytes.
  /// What the checks had to leave out for want of memory. Races there may have been missed.
  std::vector<std::string> unchecked{};
  std::vector<ProductVerdict> products{};

  /// The launch finished, with no mismatch and no error.
  bool ok() const;
};

std::string to_text(const Finding& finding);
std::string to_text(const Mismatch& mismatch);
std::string to_json(const Report& report);

struct RunOptions {
  int threads = 0;  ///< 0 for every core.
  /// Whether to look for faults that a GPU lets pass. Those that stop a GPU are always found.
  bool check = true;
  /// 0 runs warps in order and async work as late as the rules allow. Others shuffle both.
  std::uint64_t seed = 0;
  /// The warp instructions that one cluster may run. Past that, the launch stops with a note in
  /// Report::unchecked. A deadlock is found sooner, by proof.
  std::uint64_t step_budget = 10'000'000'000;
  /// Receives the fraction of clusters that are done. Calls come from any thread, one at a time.
  std::function<void(double fraction)> on_progress{};
  /// The shared address of an mbarrier of the first cluster, whose events are added to `printed`.
  std::optional<std::uint32_t> timeline{};
  /// The products that the kernel is meant to compute, such as "d[m,n] = a[m,k] * b[n,k]".
  std::vector<std::string> expect{};
};

struct RunResult {
  Report report;
  std::vector<Buffer> buffers;  ///< As the kernel left them.
  std::string printed;          ///< The output of printf, in cluster order.

  const Array& buffer(std::string_view name) const;
};

/// Throws InputError or UnsupportedError if the launch cannot start.
RunResult run(Launch launch, const RunOptions& options = {});

}  // namespace tcsim
