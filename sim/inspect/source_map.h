// From lines of source code to instructions, and back.
#pragma once

#include "sim/machine/program.h"

namespace tcsim::sim {

/// A line that a user names: "214" or "ptx:214" in the PTX, or "gemm.cu:88" in the source.
struct LineSpec {
  /// Throws InputError.
  static LineSpec parse(std::string_view text);

  /// Whether this names a file of a `.file` directive. Either name may leave out leading folders.
  bool names_file(std::string_view path) const;
  /// "ptx 214" or "gemm.cu:88"
  std::string text() const;

  std::string file;  ///< Empty for the PTX.
  u64 line = 0;
};

/// The chain of inlined calls at a location, the innermost first.
std::vector<ptx::Location> inlined_frames(const ptx::Module& module, int location);

/// Whether an instruction multiplies or moves matrices.
bool is_matrix_instruction(const ir::Instruction& instruction);

/// How well an instruction stands for its source line. An MMA has the highest rank, followed by
/// the other matrix instructions, calls and accesses to memory. Arithmetic has rank 0.
int rank_on_line(const ir::Instruction& instruction);

/// The instructions at which a warp counts as visiting a line.
///
/// An optimiser scatters a line's arithmetic, so only the instructions of the line's highest rank
/// count. A run of them is one visit. A basic block has several runs if ranked instructions of
/// other lines come between, as they do in an unrolled loop.
std::vector<const ir::Instruction*> visit_points(const Program& program, const LineSpec& line);

/// The first line at or after `line` that has instructions in the module.
std::optional<u64> next_line_with_code(const ptx::Module& module, const LineSpec& line);

}  // namespace tcsim::sim
