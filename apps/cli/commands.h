// Each command is a function of its flags, and returns the exit status.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sim/inspect/dump.h"
#include "sim/rules/policy.h"
#include "tcsim/launch.h"

namespace tcsim::cli {

using Path = std::filesystem::path;

enum ExitStatus { kDone = 0, kFailed = 1, kBadInput = 2, kUnsupported = 3 };

/// The flags of every command that runs many cases.
struct SuiteFlags {
  Path report;
  Path junit;
  std::string shard = "1/1";
};

struct LaunchFlags {
  std::vector<Path> launches;
  std::vector<std::string> program;  ///< The user's program and its arguments, after "--".
  Path out;
  Path ptx;
  std::vector<Path> read_from;  ///< More folders whose files launches may read.
  std::string arch;
  std::vector<std::string> types;  ///< Such as "d=bf16[128,256]".
  sim::PolicyOptions policy;
  Path sarif;
  sim::DumpPoint dump;
  bool banks = false;
  Path coverage;
  Path trace;
  RunOptions options;
  SuiteFlags suite;
};

struct ExecFlags {
  std::uint32_t multiprocessors = 0;
  double patience = 120;
  std::vector<std::string> skip_checks;
  bool times = false;
  Path capture;
  std::string only = "*";
  std::uint64_t most_captures = 100;
  bool keeps_capture = true;  ///< False if the launches are saved only for the debugger.
};

struct DebugFlags {
  Path script;
  bool dap = false;
};

struct GpuFlags {
  bool required = false;
  double timeout = 20;
  int runs = 3;
  std::uint64_t ctas = 0;  ///< 0 for all.
  // The flags below apply only to a program, and not to launches.
  std::uint64_t sample = 0;  ///< 0 for all.
  std::string only = "*";
  std::uint64_t most_traces = 100;
};

struct MatrixFlags {
  std::string instruction;
  std::string arch;
  Path a, b, c, scale_a, scale_b, out;
  // For `gemm` with no instruction.
  Path bias;
  std::string a_type, b_type, out_type, scale_type = "f32";
  bool fast_accumulation = false;
  int splits = 1;
  bool explain = false;
  std::size_t row = 0;
  int threads = 0;
};

struct FuzzFlags {
  std::vector<std::string> only;
  std::optional<std::uint64_t> seed;
  std::uint64_t outputs = 100'000;
  int threads = 0;
  Path out = "counterexamples";
  Path record;
  Path replay;
  std::string list;
  Path save;
  SuiteFlags suite;
};

struct SupportFlags {
  std::string arch;
  std::string format = "table";
  Path traces;
};

struct RulesFlags {
  std::string pattern = "*";
  bool json = false;
  bool markdown = false;
};

/// The flags of `layout` and `tile`, and of `view` for a layout.
struct LayoutFlags {
  std::string instruction, arch, operand, format;
  std::string element, sources;
  std::string against, shape, type;
  std::vector<std::string> where;
  bool list = false;
  std::optional<std::uint64_t> descriptor;
  std::string swizzle;
  std::string major = "k";
  int selector = 0;
  std::string atoms, tile, block, tv, shared, copy;
  bool strict = false;
};

struct DescriptorFlags {
  std::optional<std::uint64_t> value;
  std::string arch = "sm_90a";
  std::string type = "f16";
  std::string major = "k";
  std::uint32_t start = 0, leading = 0, stride = 0, base_offset = 0, swizzle = 0;
  std::vector<std::uint32_t> box;
  std::string instruction, negate, transpose;
  int selector = 0;
  std::vector<int> scale_ids{0, 0};
};

struct WhyFlags {
  std::vector<std::string> elements;
  std::size_t mma = 1;
  std::size_t k = 0;
  bool json = false;
};

struct CompareFlags {
  Path expected, actual, a, b;
  std::string type;
};

/// Reads the flags, and runs the command that they name.
int execute(int argc, char** argv);

/// Loads a launch, with the chip, the PTX and the types that the flags ask for. `named` is the path
/// on the command line below which `file` was found; the launch may read no files outside it.
Launch load(const Path& file, const Path& named, const LaunchFlags& flags);
/// Applies one `--as`, such as "d=bf16[128,256]".
void give_type(Launch& launch, const std::string& given);

int layout(const LayoutFlags& flags);
int tile(const LayoutFlags& flags);
bool names_a_layout(const LayoutFlags& flags);
int view_layout(const LayoutFlags& flags, const Path& out);
int desc(const DescriptorFlags& flags);
int why(const WhyFlags& flags, const LaunchFlags& launch_flags);
int explain(const WhyFlags& flags, const LaunchFlags& launch_flags);
int view_run(const WhyFlags& flags, const LaunchFlags& launch_flags);
int compare(const CompareFlags& flags);
int run(const LaunchFlags& flags);
int exec(const ExecFlags& flags, const LaunchFlags& launch_flags);
int run_debugger(const DebugFlags& flags, const ExecFlags& exec_flags,
                 const LaunchFlags& launch_flags);
int build(const std::vector<std::string>& command);
int record(const LaunchFlags& flags, const GpuFlags& gpu_flags);
int diff(const LaunchFlags& flags, const GpuFlags& gpu_flags);
int record_program(const LaunchFlags& flags, const GpuFlags& gpu_flags);
int diff_program(const LaunchFlags& flags, const GpuFlags& gpu_flags);
int fuzz(const FuzzFlags& flags, const GpuFlags& gpu_flags);
int support(const SupportFlags& flags);
int rules(const RulesFlags& flags);
int dot(const MatrixFlags& flags);
int gemm(const MatrixFlags& flags);

}  // namespace tcsim::cli
