// Links PTX modules by joining their texts, for separately compiled programs.
#pragma once

#include <span>
#include <string>

#include "ref/catalogue/chip.h"

namespace tcsim::cuda {

/// Returns one module that both tcsim and ptxas accept. An internal name is changed if two modules
/// use it, and all other names are kept. Throws InputError if a name has two strong definitions.
std::string link_ptx(std::span<const std::string> modules);

/// Reads the `.target` directive in a module's header.
ref::Target target_of(std::string_view ptx);

}  // namespace tcsim::cuda
