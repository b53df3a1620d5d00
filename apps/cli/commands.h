// Each command is a function of its flags, and returns the exit status.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tcsim/launch.h"

namespace tcsim::cli {

using Path = std::filesystem::path;

enum ExitStatus { kDone = 0, kFailed = 1, kBadInput = 2, kUnsupported = 3 };

/// For the commands that go through many cases.
struct SuiteFlags {
  Path report;
  Path junit;
  std::string shard = "1/1";
};

struct LaunchFlags {
  std::vector<Path> launches;
  Path out;
  Path ptx;
  std::string arch;
  std::string warnings = "brief";
  RunOptions options;
  SuiteFlags suite;
};

struct GpuFlags {
  bool required = false;
  double timeout = 20;
  int runs = 3;
};

struct MatrixFlags {
  std::string instruction;
  std::string arch;
  Path a, b, c, scale_a, scale_b, out;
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

int run(const LaunchFlags& flags);
int record(const LaunchFlags& flags, const GpuFlags& gpu_flags);
int diff(const LaunchFlags& flags, const GpuFlags& gpu_flags);
int fuzz(const FuzzFlags& flags, const GpuFlags& gpu_flags);
int support(const SupportFlags& flags);
int dot(const MatrixFlags& flags);
int gemm(const MatrixFlags& flags);

}  // namespace tcsim::cli
