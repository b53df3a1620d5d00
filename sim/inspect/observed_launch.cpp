#include "sim/inspect/observed_launch.h"

namespace tcsim::sim {

std::optional<Element> ObservedLaunch::element_at(const Place& place) const {
  for (std::size_t buffer = 0; place.is_global() && buffer < launch_.buffers.size(); ++buffer) {
    const Array& data = launch_.buffers[buffer].data;
    if (const u64 offset = place.at - address_of_buffer(buffer); offset < data.bytes().size())
      return Element{buffer, offset / data.dtype().size};
  }
  return std::nullopt;
}

std::string ObservedLaunch::describe(const Place& place, std::string_view register_name) const {
  const std::string bit = place.bit == 0 ? "" : fmt::format(", bit {}", place.bit);
  if (place.in_register)
    return fmt::format("{} of lane {}{}", register_name, place.thread % kWarpSize, bit);
  if (const auto element = element_at(place)) return element->name(launch_) + bit;
  const std::string cta =
      geometry().cluster == Dim3{1, 1, 1} ? "" : fmt::format(" of CTA {}", place.rank());
  if (place.is_in_tmem())
    return fmt::format("TMEM lane {}, column {}{}{}", place.tmem().cell.row, place.tmem().cell.col,
                       place.tmem().bit == 0 ? "" : fmt::format(", bit {}", place.tmem().bit), cta);
  if (space_of(place.at) == Space::cluster_shared)
    return fmt::format("shared {:#x}{}{}", in_cta(place.at, 0), bit, cta);
  return fmt::format("{} memory", flow::is_local(place.at) ? "local" : name(space_of(place.at)));
}

}  // namespace tcsim::sim
