// The command line as CLI11 parses it. `launch_flags.cpp` and `reference_flags.cpp` declare the
// commands and their flags, and `command_line.cpp` runs the chosen command.
#pragma once

#include <CLI/CLI.hpp>

#include "apps/cli/commands.h"
#include "base/base.h"

namespace tcsim::cli {

/// The parser, and the values that its flags fill in.
struct CommandLine {
  /// Declares a command. `--help` lists the command under the current `heading`.
  CLI::App& command(const std::string& name, const std::string& help, std::function<int()> action);

  CLI::App app{"Runs NVIDIA tensor-core kernels on a CPU, and gives the GPU's exact bits.",
               "tcsim"};
  std::string heading;
  std::function<int()> chosen;  ///< The action of the command that the user named.
  LaunchFlags launch;
  ExecFlags exec;
  DebugFlags debug;
  GpuFlags gpu;
  MatrixFlags matrix;
  FuzzFlags fuzz;
  SupportFlags support;
  RulesFlags rules;
  LayoutFlags layout;
  std::vector<std::string> more_words;  ///< The search words of `layout --list`, after the first.
  DescriptorFlags descriptor;
  WhyFlags why;
  CompareFlags compare;
};

/// Declares the commands that run kernels, on the CPU or on a GPU.
void add_launch_commands(CommandLine& line);
/// Declares the commands that answer questions about instructions, and run no kernel.
void add_reference_commands(CommandLine& line);
/// Declares the flags with which `view` draws a layout or a tiling.
void view_layout_options(CommandLine& line, CLI::App& app);

/// Accepts 1000000, 1,000,000, 1e6 and 0xf4240, but nothing negative or fractional.
CLI::Validator count(u64 least, u64 most = ~u64{0});
void path_option(CLI::App& app, const std::string& name, Path& to, const std::string& help,
                 bool required = false);
void threads_option(CLI::App& app, int& to);

}  // namespace tcsim::cli
