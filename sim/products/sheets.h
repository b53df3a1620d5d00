// The operands and outputs of a trace's MMAs, as tables of the addresses that their elements have
// in global memory.
//
// An element that an earlier MMA computed, such as attention's P, has no such address. It is given
// one in a matrix of its own, by the row of A and the column of B that it was computed from.
#pragma once

#include "sim/machine/global_memory.h"
#include "sim/products/follow.h"

namespace tcsim::sim::products {

/// In bits.
using Position = s64;
constexpr Position kHole = -1;  ///< A constant, such as the zeros beyond a matrix's edge.
constexpr Position kUnwritten = -2;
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

struct Sheet {
  struct Sink {
    Writer writer;
    u32 byte = 0;
  };

  int lines = 0;
  int depth = 0;
  std::vector<Position> positions;
  Source source{};  ///< Of its first element.
  u8 flags = 0;
  std::set<u32> producers{};      ///< The accumulators that it reads.
  std::vector<Origin> results{};  ///< If it reads any, the cell that each element is.
  std::vector<Sink> sinks{};      ///< For an output, what stored each element.
  /// For an output that is staged in shared memory, a cell whose store also stores what is no
  /// result, or stores it a second time.
  std::optional<int> stray{};
  std::optional<int> stored_twice{};  ///< The same, but by any two stores.

  Position at(int line, int k) const { return positions[line * depth + k]; }
  bool has_column(int k) const;
};

class Sheets {
 public:
  Sheets(const Trace& trace, const GlobalMemory& memory) : trace_(trace), memory_(memory) {}

  /// The same trace with one more change, which is to another role or other MMAs.
  Sheets with(Change change) const;

  const Trace& trace() const { return trace_; }
  const GlobalMemory& memory() const { return memory_; }
  const Sheet& of(const Panel& panel);
  /// By accumulator, for those that are stored. One that goes to several buffers has the first.
  const std::map<u32, Sheet>& outputs();
  /// The MMAs that an accumulator sums, the earliest first.
  std::vector<const Step*> steps_of(u32 accumulator) const;
  Source source_of(Position at) const;
  /// The results of products of these two.
  Source results_of(Source a, Source b);
  Position position_of(Origin origin);

 private:
  /// What the elements of an accumulator are numbered by.
  struct Numbering {
    const Sheet* a = nullptr;
    const Sheet* b = nullptr;
    Position first = 0;
  };

  const Change* change_for(Role role, const ir::Instruction* instruction) const;
  void place_results(Sheet& sheet);
  void add_output(Sheet& sheet, Origin origin, Position at, Sheet::Sink sink) const;

  const Trace& trace_;
  const GlobalMemory& memory_;
  std::vector<std::shared_ptr<const Change>> changes_;
  std::unordered_map<const Panel*, std::shared_ptr<const Sheet>> sheets_;
  std::shared_ptr<const std::map<u32, Sheet>> outputs_;
  std::unordered_map<u32, Numbering> numberings_;
  std::vector<std::pair<Source, Source>> products_;
  int depth_ = 0;  ///< Of calls of of().
};

}  // namespace tcsim::sim::products
