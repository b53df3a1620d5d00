// What the debugger prints. Each function returns whole lines.
#pragma once

#include "sim/debug/debugger.h"

namespace tcsim::debug {

/// "gemm.cu:88, CTA (0,0,0), warp 1"
std::string describe(const sim::Breakpoint& breakpoint);
/// Why the debugger stopped, and where it is.
std::string describe(sim::Debugger& debugger, const sim::Stop& stop);
/// The instruction of the warp in focus.
std::string describe_position(sim::Debugger& debugger);

/// One element with its place, a list, or a table.
std::string describe_value(sim::Debugger& debugger, const sim::ArrayView& view);
/// The places of a view's elements.
std::string describe_places(sim::Debugger& debugger, const sim::ArrayView& view);

/// A call, inlined or not, that the warp in focus is in.
struct SourceFrame {
  std::string function;  ///< The PTX function that has the code.
  std::string path;      ///< Empty if there is no line info. `line` is then that of the PTX.
  u64 line = 0;
  std::string readable_path{};  ///< Where the file may be read, or empty.
  bool is_inlined = false;
};

/// The innermost first.
std::vector<SourceFrame> frames_of(sim::Debugger& debugger);

}  // namespace tcsim::debug
