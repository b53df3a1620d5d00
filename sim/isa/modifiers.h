#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "sim/ptx/type.h"

namespace tcsim::sim {

/// The words after an opcode. A decoder takes those that it acts on; any that is left is an error,
/// so none is ever ignored. Choices are given as words between spaces: "lo hi wide".
class Modifiers {
 public:
  explicit Modifiers(std::vector<std::string_view> words) : words_(std::move(words)) {}

  bool has(std::string_view word) const { return contains(words_, word); }
  bool take(std::string_view word);
  /// The first modifier that is one of the choices, or an empty word.
  std::string_view take_any(std::string_view choices);
  /// take_any(), but refuses the statement if it has none of the choices.
  std::string_view take_one(std::string_view choices);
  ptx::Space space(std::string_view choices);
  /// The 4 of .v4, or 1.
  int vector_width();
  /// Takes every modifier, for an instruction whose opcode ref/ parses.
  void take_all() { words_.clear(); }

  std::span<const std::string_view> remaining() const { return words_; }

 protected:
  ptx::Type take_type(std::string_view choices);

 private:
  [[noreturn]] void missing(std::string_view choices) const;

  std::vector<std::string_view> words_;
};

}  // namespace tcsim::sim
