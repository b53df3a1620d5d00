// Reads of bytes that have no defined value: memory that was never written, or that lies just past
// the end of a buffer. A card returns whatever is there, so such a read is a fault only if a result
// depends on it. sim/session decides that, by replaying the launch with poison in those bytes.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "sim/machine/events.h"

namespace tcsim::sim {

/// The byte that the instructions on some PTX lines find wherever a value is undefined.
struct Poison {
  std::set<int> lines;
  std::byte byte{};
};

class UndefinedReads {
 public:
  explicit UndefinedReads(const Poison& poison) : poison_(poison) {}

  /// Records an undefined read. `describe` makes the finding that holds if its value matters, and
  /// is called once for each PTX line. Returns the byte to read, if this run poisons the line.
  template <class Describe>
  std::optional<std::byte> note(const Actor& actor, Describe describe) {
    const int line = actor.instruction().line;
    if (!by_line.contains(line)) by_line.emplace(line, describe());
    return poison_.lines.contains(line) ? std::optional(poison_.byte) : std::nullopt;
  }

  std::map<int, Finding> by_line;

 private:
  const Poison& poison_;
};

}  // namespace tcsim::sim
