// The names that people use for a kernel, given its symbol.
#pragma once

#include <string>

namespace tcsim::sim {

/// A function's or a variable's name without its namespaces, template arguments and parameters.
std::string short_name(std::string_view symbol);

/// The name with its namespaces, as in "ns::gemm". Anonymous namespaces are left out, because their
/// mangled names depend on the source file's path.
std::string qualified_name(std::string_view symbol);

/// For messages: a template's short name has that of its first argument, if that is a class, as in
/// "device_kernel<GemmUniversal>".
std::string kernel_title(std::string_view symbol);

/// Whether a shell pattern matches a kernel's symbol, its title, or its name in the source. The
/// name may have namespaces, template arguments and parameters, as in "ns::gemm<float, 128>".
bool matches_kernel(const std::string& pattern, std::string_view symbol);

}  // namespace tcsim::sim
