// Seeded inputs that aim at the edge cases of the arithmetic. Recorded sweeps depend on the exact
// bits that a seed generates, on every platform: read docs/gpu.md before changing this code.
#pragma once

#include <string_view>

#include "ref/number/format.h"

namespace tcsim::gpu {

/// SplitMix64.
class Random {
 public:
  explicit Random(u64 seed) : state_(seed) {}
  /// An independent stream derived from a seed.
  Random(u64 seed, u64 key) : state_(Random(Random(seed).bits() ^ key).bits()) {}

  u64 bits() {
    u64 z = state_ += 0x9e37'79b9'7f4a'7c15;
    z = (z ^ z >> 30) * 0xbf58'476d'1ce4'e5b9;
    z = (z ^ z >> 27) * 0x94d0'49bb'1331'11eb;
    return z ^ z >> 31;
  }
  int below(int count) { return static_cast<int>((bits() >> 32) * count >> 32); }
  int between(int least, int most) { return least + below(most - least + 1); }
  bool percent(int chance) { return chance != 0 && below(100) < chance; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }
  template <class T>
  const T& pick(const std::vector<T>& choices) {
    return choices[below(static_cast<int>(choices.size()))];
  }
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (int i = static_cast<int>(items.size()); i > 1; --i)
      std::swap(items[i - 1], items[below(i)]);
  }
  void fill(std::span<std::byte> bytes);

 private:
  u64 state_;
};

/// FNV-1a.
u64 digest(std::span<const std::byte> bytes, u64 start = 0xcbf2'9ce4'8422'2325);

/// How to draw the elements of one operand.
struct Style {
  enum class Fraction { random, few_bits, all_ones, none };

  bool raw = false;  ///< Draw uniformly random bits, and ignore the other fields.
  int exponent = 0;
  int spread = 0;  ///< Exponents lie this far below `exponent`, at most.
  Fraction fraction = Fraction::random;
  int zeros = 0;     ///< The chance of a zero, in percent.
  int specials = 0;  ///< The chance of an infinity or a NaN, in percent.
  int negatives = 50;
  bool at_ends = false;  ///< Draw exponents only from the two ends of the spread.
};

u64 draw(Format which, const Style& style, Random& random);

/// Styles for A, B and C that together aim at one edge case of a dot product.
struct Regime {
  Style a;
  Style b;
  Style c;
  Style scales;
  bool cancels = false;  ///< Adjacent products along K should cancel.
};

Regime choose_regime(Format a, Format b, Format c, Random& random);

/// Draw a float or an integer that is usually near an edge case of its type, and sometimes uniform.
u64 draw_edge_float(Format which, Random& random);
u64 draw_edge_integer(int bits, Random& random);

}  // namespace tcsim::gpu
