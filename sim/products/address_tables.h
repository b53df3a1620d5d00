// The operands and outputs of a trace's MMAs, as tables of the addresses that their elements have
// in global memory.
//
// An element that an earlier MMA computed, such as attention's P, has no such address. It is given
// one in a matrix of its own, by the row of A and the column of B that it was computed from.
#pragma once

#include "sim/machine/global_memory.h"
#include "sim/products/follow.h"
#include "sim/products/infer.h"

namespace tcsim::sim::products {

/// An element's address in bits, or one of the special values below.
using Position = s64;
constexpr Position kHole = -1;  ///< A constant, such as the zeros beyond a matrix's edge.
constexpr Position kUnwritten = -2;
constexpr Position kWordBits = 32;  ///< The unit within which formats pack narrow elements.
constexpr Position kFirstResult = Position{1} << 62;

/// An allocation, or the results of one product. Empty for constants.
struct Source {
  Position first = 0;
  Position end = 0;

  bool holds(Position at) const { return first <= at && at < end; }
  bool is_result() const { return first >= kFirstResult; }
  explicit operator bool() const { return end != 0; }
  auto operator<=>(const Source&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The position of each element of one MMA operand or one stored accumulator.
struct AddressTable {
  struct Sink {
    Writer writer;
    u32 byte = 0;
  };

  int lines = 0;
  int depth = 0;
  std::vector<Position> positions;
  Source source{};  ///< The buffer or product of the first element.
  u8 flags = 0;
  std::set<u32> producers{};      ///< The accumulators whose results are elements here.
  std::vector<Origin> results{};  ///< If there are producers, the cell that each element is.
  std::vector<Sink> sinks{};      ///< For an output, the store of each element.
  /// For an output that is staged in shared memory: a cell whose store instruction also stores data
  /// that is not a result, or stores the cell a second time.
  std::optional<int> stray{};
  /// An accumulator cell that two different stores wrote to global memory.
  std::optional<int> stored_twice{};

  Position at(int line, int k) const { return positions[line * depth + k]; }
  bool has_column(int k) const;
  /// Whether no two elements have the same position.
  bool is_one_to_one() const;
};

/// Builds the tables of a trace on demand, and keeps them.
class AddressTables {
 public:
  /// Of each sum, at most `most_steps` MMAs are examined.
  AddressTables(const Trace& trace, const GlobalMemory& memory, const Expectations& expected,
                std::size_t most_steps)
      : trace_(trace), memory_(memory), expected_(expected), most_steps_(most_steps) {}

  /// A copy with one more change, which must be to another role or other MMAs than earlier ones.
  AddressTables with(Change change) const;

  const Trace& trace() const { return trace_; }
  const GlobalMemory& memory() const { return memory_; }
  const Expectations& expected() const { return expected_; }
  std::size_t most_steps() const { return most_steps_; }
  const AddressTable& of(const MmaOperand& operand);
  /// The table of each accumulator that is stored. Only the first buffer that it goes to counts.
  const std::map<u32, AddressTable>& outputs();
  /// The MMAs that an accumulator sums, the earliest first.
  std::vector<const Mma*> steps_of(u32 accumulator) const;
  Source source_of(Position at) const;
  /// The made-up address range for the results of multiplying `a` by `b`.
  Source results_of(Source a, Source b);
  Position position_of(Origin origin);

 private:
  /// The operands whose lines number an accumulator's rows and columns.
  struct Numbering {
    const AddressTable* a = nullptr;
    const AddressTable* b = nullptr;
    Position first = 0;
  };

  const Change* change_for(Role role, const ir::Instruction* instruction) const;
  void place_results(AddressTable& table);
  void add_output(AddressTable& table, Origin origin, Position at, AddressTable::Sink sink) const;

  const Trace& trace_;
  const GlobalMemory& memory_;
  const Expectations& expected_;
  std::size_t most_steps_;
  std::vector<std::shared_ptr<const Change>> changes_;
  std::unordered_map<const MmaOperand*, std::shared_ptr<const AddressTable>> tables_;
  std::shared_ptr<const std::map<u32, AddressTable>> outputs_;
  std::unordered_map<u32, Numbering> numberings_;
  std::vector<std::pair<Source, Source>> products_;
  int depth_ = 0;  ///< How deeply calls of of() are nested.
};

}  // namespace tcsim::sim::products
