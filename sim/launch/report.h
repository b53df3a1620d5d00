#pragma once

#include <nlohmann/json_fwd.hpp>

#include "sim/launch/element_type.h"

namespace tcsim::io {

nlohmann::ordered_json describe(const Report& report);
/// The report as a sim::Review takes it. `kernel` is a symbol, or the name of other work.
nlohmann::ordered_json describe(const Report& report, std::string_view kernel);
/// The symbol of a launch's kernel, which the launch need not name. Empty if the PTX is bad.
std::string kernel_of(const Launch& launch);
nlohmann::ordered_json describe(const std::vector<Site>& all);
/// "0x3f800000 (1)"
std::string describe_element(sim::ElementType type, std::uint64_t bits);

/// An indented line for each.
std::string describe_sites(const std::vector<Site>& sites);

}  // namespace tcsim::io
