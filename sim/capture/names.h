// The names that a kernel's parameters have in the source.
#pragma once

#include "sim/ptx/module.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::sim {

/// A name for each parameter, empty where it is not known. The names come from PTX that names its
/// parameters, or from the source file that its line numbers point to.
std::vector<std::string> parameter_names(const ptx::Module& module, const ptx::Function& kernel);

/// The names of the parameters of the first function in Triton's IR.
std::vector<std::string> parameter_names_in_triton_ir(std::string_view text);

}  // namespace tcsim::sim
