// Source lines for the PTX that a cubin keeps for the debugger, which has lost its .loc directives.
//
// The cubin has two DWARF line tables: from each machine instruction to its source line, and from
// each to its line of PTX. Joining them by address gives the source line of each PTX statement.
#pragma once

#include <string>

#include "apps/cuda/elf_file.h"

namespace tcsim::cuda {

/// Returns `ptx` with .file and .loc directives, and with every line where it was. Throws
/// InputError if a table is damaged.
std::string with_source_lines(std::string_view ptx, const ElfFile& cubin);

}  // namespace tcsim::cuda
