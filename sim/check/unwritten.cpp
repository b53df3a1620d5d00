#include "sim/check/unwritten.h"

namespace tcsim::sim {

std::optional<Finding> confirm_suspicion(const std::map<int, Finding>& suspicions,
                                         const std::function<bool(const Poison&)>& changes_result) {
  if (suspicions.empty()) return std::nullopt;
  // A NaN or -1 in every format, and then a large number, for what a NaN loses to.
  for (const std::byte byte : {std::byte{0xff}, std::byte{0x7b}}) {
    Poison poison{{}, byte};
    for (const auto& [line, suspicion] : suspicions) poison.lines.insert(line);
    if (!changes_result(poison)) continue;
    if (changes_result({})) return std::nullopt;  // It is not deterministic, so nothing follows.
    while (poison.lines.size() > 1) {
      const auto middle = std::next(poison.lines.begin(), std::ssize(poison.lines) / 2);
      const Poison first_half{{poison.lines.begin(), middle}, byte};
      poison = changes_result(first_half) ? first_half : Poison{{middle, poison.lines.end()}, byte};
    }
    return suspicions.at(*poison.lines.begin());
  }
  return std::nullopt;
}

}  // namespace tcsim::sim
