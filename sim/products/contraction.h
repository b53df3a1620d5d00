// Groups a trace's MMAs into the products that they compute, and finds where those are irregular.
//
// In a right kernel an element's position is a term for its line plus a term for its k, whatever
// permutations the kernel applies to either. In a plain matrix product, moreover, A's terms for k
// are a multiple of B's, each comes once, and the terms for lines are multiples of the output's. A
// kernel that gathers rows or slides a window keeps only some of this, so a break is no fault by
// itself: diagnosis.h decides that.
#pragma once

#include <limits>

#include "sim/products/address_tables.h"

namespace tcsim::sim::products {

/// The term of a line or a k that no used element has.
constexpr Position kUnknown = std::numeric_limits<Position>::min();

using Terms = std::vector<Position>;

/// position = lines[line] + columns[k], where k goes through all the steps of a chain. An output's
/// lines are its rows.
struct Fit {
  Terms lines;
  Terms columns;
};

/// The greatest common divisor of the differences between the known terms, or 0.
Position stride_of(std::span<const Position> terms);
/// Applies a function to each known term.
Terms mapped(const Terms& terms, const std::function<Position(Position)>& function);
/// The least and the greatest known term.
std::pair<Position, Position> bounds_of(std::span<const Position> terms);

/// Whether neither index of a fit stays within one stride of the other.
bool overlaps(const Fit& fit);

/// The MMAs that add to one accumulator, as steps along k.
struct Chain {
  u32 accumulator = 0;
  std::vector<const Mma*> steps{};
  bool is_stored = false;
  ByRole<std::vector<const AddressTable*>> tables{};
  ByRole<std::optional<Fit>> fits{};
  Lines live{};                 ///< The rows and columns that are used.
  std::vector<bool> live_ks{};  ///< For each k, whether neither factor is a constant there.
  /// The logical index of each row and column, as their use implies. Either may be empty.
  Fit numbers{};

  /// The logical indices of the lines of A or B.
  const Terms& numbers_of(Role role) const {
    return role == Role::a ? numbers.lines : numbers.columns;
  }
  bool is_live_column(Role role, int column) const;
  bool is_live(Role role, int line, int column) const;
};

/// A place where a product departs from the regular pattern.
struct Break {
  /// From the strongest sign of a fault to the weakest.
  enum class Kind : u8 {
    unwritten,   ///< An element comes from memory that nothing wrote.
    foreign,     ///< An element comes from another buffer than the rest.
    scattered,   ///< Positions are not the sum of a term for the line and one for k.
    repeated,    ///< Two lines, or two k, are the same.
    permuted,    ///< Two matrices have the same lines or k, in different orders.
    mismatched,  ///< Two matrices' lines or k differ in some other way.
    misplaced,   ///< Each chain is regular, but the chains do not fit together.
    uneven,      ///< The matrix overlaps itself, or its chains have different strides.
    undeclared,  ///< An output gets other elements than the user declared.
  };

  Kind kind = Kind::scattered;
  std::vector<Role> roles;  ///< The operands that may be at fault, the likeliest first.
  std::size_t chain = 0;
  /// The element of the first role that shows the break. `column` counts through all the steps.
  int line = 0;
  int column = 0;
  bool along_k = false;  ///< Whether the break concerns k, and not the lines.
  /// An earlier column that disagrees with `column`, and may be at fault instead.
  std::optional<int> rival{};
};

/// All the chains that multiply the same two buffers into the same output.
struct Contraction {
  ByRole<Source> sources{};  ///< The output's is empty if the results are not stored as they are.
  ByRole<u8> flags{};
  std::vector<Chain> chains{};
  std::vector<Break> breaks{};
  /// Whether two sums pair the same tiles crosswise, as those of a real and an imaginary part do.
  /// The two parts then look like values of k. This is tested only if there are breaks.
  bool is_complex = false;
  const DeclaredProduct* declared = nullptr;  ///< The declaration that it was compared with.
  std::string departure{};  ///< The first element that is not as declared, if that can be told.

  bool has_flag(Role role, u8 flag) const { return (flags[role] & flag) != 0; }

  /// An operand's strides in bits. Each is 0 if it is not known.
  struct Strides {
    Position line = 0;
    Position column = 0;
  };
  Strides strides(Role role) const;
  /// The least position in the fits of an operand.
  Position least(Role role) const;
  bool is_broken(Role role) const;
};

/// The products of a trace, in the order in which they begin.
std::vector<Contraction> find_contractions(AddressTables& tables);

}  // namespace tcsim::sim::products
