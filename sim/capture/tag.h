// The label that the pointer tracker gives to a byte, and how arithmetic passes it on.
#pragma once

#include <set>

#include "sim/flow/tracker.h"

namespace tcsim::sim {

/// Says that a byte came from the eight bytes at `origin`, which may be a pointer.
class Tag {
 public:
  /// A word whose bytes have different parts counts as the last of them in this list.
  enum class Part : u8 {
    none,
    derived,  ///< Some other function of the pointer, such as a shift or a single byte.
    low,      ///< The pointer's low half, perhaps with an offset added.
    high,
  };
  /// The origin of the addresses that a kernel makes itself: of its variables, its functions, its
  /// shared and local memory, and what malloc returns.
  static constexpr u64 kKernel = 8;

  Tag() = default;
  Tag(u64 origin, Part part) : bits_(origin | static_cast<u64>(part)) {}
  static Tag half(u64 origin, std::size_t word) {
    return {origin, word == 0 ? Part::low : Part::high};
  }
  static Tag of(const flow::WordLabels<Tag>& word) {
    return std::ranges::max(word, {}, &Tag::part);
  }

  u64 origin() const { return bits_ & ~u64{7}; }
  Part part() const { return static_cast<Part>(bits_ & 7); }
  bool is_half() const { return one_of(part(), {Part::low, Part::high}); }
  Tag derived() const { return *this ? Tag(origin(), Part::derived) : Tag(); }
  explicit operator bool() const { return bits_ != 0; }
  bool operator==(const Tag&) const = default;

 private:
  u64 bits_ = 0;
};

/// Pairs of origins that a kernel compared or subtracted, such as the two ends of a range.
struct RelatedOrigins : std::set<std::pair<u64, u64>> {
  /// Returns whether two tags are the same half of their pointers, and if so relates the origins.
  bool relate(Tag one, Tag other);
};

/// The tag of a byte that is computed from registers.
Tag derive_tag(const flow::ResultByte<Tag>& result, RelatedOrigins& related);

/// Whether an instruction gives the address of a variable, a function or a place in a window.
bool makes_address(const ir::Instruction& instruction);

/// The offsets of the parameters' words that may flow to an address, whichever way the kernel runs.
std::vector<u64> parameters_that_reach_addresses(const Program& program);

}  // namespace tcsim::sim
