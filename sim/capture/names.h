// The names that a kernel and its parameters have in the source.
#pragma once

#include "sim/ptx/module.h"

namespace tcsim::sim {

/// A function's or a variable's name without its namespaces, template arguments and parameters.
std::string short_name(std::string_view symbol);

/// For messages: a template's short name has that of its first argument, if that is a class, as in
/// "device_kernel<GemmUniversal>".
std::string kernel_title(std::string_view symbol);

/// Whether a shell pattern matches a kernel's symbol or its short name.
bool matches_kernel(const std::string& pattern, std::string_view symbol);

/// A name for each parameter, empty where it is not known. The names come from PTX that names its
/// parameters, or from the source file that its line numbers point to.
std::vector<std::string> parameter_names(const ptx::Module& module, const ptx::Function& kernel);

/// The names of the parameters of the first function in Triton's IR.
std::vector<std::string> parameter_names_in_triton_ir(std::string_view text);

}  // namespace tcsim::sim
