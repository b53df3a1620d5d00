// What one cluster moved and multiplied, with no values in it.
//
// Every load, store and copy is a Move, and its number is its time. Each byte of a register has a
// Label, which names the bit of the load or the cell of the accumulator that it came from. A store
// keeps the labels that it was given, and memory keeps the list of moves that wrote each chunk. So
// any element of an MMA can be followed back afterwards, and again with a hop changed (follow.h).
#pragma once

#include <bitset>
#include <deque>
#include <set>

#include "ref/catalogue/variant.h"
#include "sim/flow/transfer.h"
#include "sim/flow/write_log.h"

namespace tcsim::sim::products {

/// What happened to a value between its origin and its present place.
enum Flag : u8 {
  kResult = 1,     ///< The label names a cell of an accumulator.
  kScalar = 2,     ///< Every lane loaded the same bytes, as of a factor or a pointer.
  kUnpacked = 4,   ///< The value was widened from a byte or from a field of bits.
  kConverted = 8,  ///< The value is a function of that one element, and perhaps of its scales.
  kMerged = 16,    ///< The value also depends on other elements, which have as good a claim.
  kIndexed = 32,   ///< One of its addresses was computed from data, as in a gather.
  kStaged = 64,    ///< The value passed through shared memory.
  kMasked = 128,   ///< A constant replaced this result, or some bits of this input's byte.
};

struct Label {
  /// Special values of `move`, for a maximum or a sum over several results, as softmax has for each
  /// row. Such a label is called a summary.
  static constexpr u32 kMaximum = (1 << 24) - 1;
  static constexpr u32 kSum = kMaximum - 1;

  Label() = default;
  explicit Label(u32 time, int first_bit = 0, int which_piece = 0, int with_flags = 0)
      : move(time),
        bit(static_cast<u16>(first_bit)),
        piece(static_cast<u8>(which_piece)),
        flags(static_cast<u8>(with_flags)) {}

  u32 move : 24 = 0;  ///< 0 for a value that depends on no data.
  u32 gaps : 8 = 0;   ///< The bits of the byte that are not data. `bit` is of the lowest that is.
  u16 bit = 0;        ///< The offset within the piece. For a result, its column.
  u8 piece = 0;       ///< Which lane's bytes or matrix row of the load. For a result, its row.
  u8 flags = 0;

  explicit operator bool() const { return move != 0; }
  bool operator==(const Label&) const = default;
  bool has(u8 flag) const { return (flags & flag) != 0; }
  bool is_summary() const { return move >= kSum; }
  bool is_same_element(Label other) const {
    return move == other.move && bit == other.bit && piece == other.piece;
  }
  Label with(u8 more) const {
    Label marked = *this;
    marked.flags |= move == 0 ? 0 : more;
    return marked;
  }
  /// The label of a higher bit of the byte. Only bits that are still as they were loaded differ.
  Label plus_bits(int count) const {
    Label later = *this;
    later.bit += has(kResult | kConverted) ? 0 : count;
    return later;
  }
};

using SlotLabels = flow::SlotLabels<Label>;
using flow::Writer;

struct Move {
  enum class Kind : u8 { load, store, copy, product };
  /// For a store, `from` is an index into `stored`. For a product, it is 256 * row + column.
  using Piece = CopyEvent::Piece;

  Kind kind = Kind::load;
  const ir::Instruction* instruction = nullptr;
  u32 warp = 0;   ///< The warp's number in the cluster.
  u32 epoch = 0;  ///< How often the warp had synchronised.
  u8 flags = 0;
  std::vector<Piece> pieces{};
  std::vector<Label> stored{};  ///< The label of each stored byte. Empty for constants.
  std::optional<CopyEvent::Box> box{};
  u32 accumulator = 0;
  u64 descriptor = 0;  ///< The source's matrix descriptor, for a tcgen05.cp.
};

enum class Role : u8 { a, b, scale_a, scale_b, metadata, output };
constexpr std::size_t kRoles = 6;

constexpr std::string_view name(Role role) {
  return std::array{"A", "B", "SFA", "SFB", "metadata", "D"}.at(static_cast<std::size_t>(role));
}

template <class T>
struct ByRole : std::array<T, kRoles> {
  T& operator[](Role role) { return this->at(static_cast<std::size_t>(role)); }
  const T& operator[](Role role) const { return this->at(static_cast<std::size_t>(role)); }
};

/// How an MMA addresses an operand that is not in registers: by a descriptor, or in TMEM.
struct Reading {
  std::optional<ref::SharedOperand> shared;
  u64 tmem = 0;  ///< An address in bits.
};

/// One operand of one MMA. A line is a row of A or a column of B.
struct MmaOperand {
  Role role = Role::a;
  const ir::Instruction* instruction = nullptr;
  u32 warp = 0;
  u32 time = 0;
  int lines = 0;
  int depth = 0;
  int bits = 0;

  Reading reading{};
  u32 rank = 0;  ///< The first of the `ctas` CTAs whose shared memory holds the lines.
  int ctas = 1;
  flow::ValueLabels<Label> words{};
  /// Where each element is, line after line: 1024 * word + 32 * lane + bit, or a bit of TMEM.
  std::shared_ptr<const std::vector<u32>> places{};
};

/// One MMA, as one warp or one CTA sees it. Its place in its accumulator's chain is its step.
struct Mma {
  const ir::Instruction* instruction = nullptr;
  u32 warp = 0;
  u32 time = 0;
  ByRole<const MmaOperand*> operands{};
};

/// Some rows and columns of an accumulator.
struct Lines {
  std::bitset<256> rows;
  std::bitset<256> cols;

  const std::bitset<256>& of(Role role) const {
    return role == Role::b || role == Role::scale_b ? cols : rows;
  }
};

/// The MMAs that add to the same cells, one after another, or a sum of two such chains.
struct Accumulator {
  ref::Variant variant;
  int rows = 0;
  int cols = 0;
  u32 move = 0;  ///< The move that the labels of its cells refer to.
  std::vector<Mma> steps{};
  std::vector<u32> parts{};
  std::set<u32> gates{};  ///< Accumulators that multiply this one cell by cell, as in SwiGLU.
  /// The lines whose results are reduced or packed, and so are followed no further.
  Lines absorbed{};
  /// Whether a select passed over its results, or an MMA of another shape took them as its C.
  bool is_let_go = false;
  /// A step whose C has one cell of this accumulator in the place of another.
  struct Crossing {
    ref::Cell place;
    ref::Cell given;
  };
  std::optional<Crossing> crossing{};
};

/// How often each input, by its address in bits, was combined with another input. A weight is
/// combined once, and its scale many times.
using Reuse = std::unordered_map<u64, u32>;

/// Whether a generic address is in shared or local memory, or in TMEM.
constexpr bool is_on_chip(u64 address) { return !is_global(address); }
constexpr bool is_shared(u64 address) { return address - kFirstWindow < kWindowBytes; }

class Trace {
 public:
  u32 now() const { return static_cast<u32>(moves.size()); }
  /// Returns the move's time.
  u32 add_load(Move move);
  /// Adds a move that writes. Each piece is filled with zeros up to `least_bytes`.
  void add_write(Move move, u32 least_bytes = 0);
  u32 add_accumulator(const ref::Variant& variant, int rows, int cols, const Mma& first);
  /// The last move before `time` that wrote a byte of shared or local memory, or of TMEM.
  std::optional<Writer> writer_of(u64 address, u32 time) const {
    return writes_.writer_of(address, time);
  }
  /// Roughly how much host memory the trace takes.
  u64 host_bytes() const { return bytes + writes_.host_bytes(); }

  std::vector<Move> moves{1};
  std::vector<u32> outputs;  ///< The moves that write global memory.
  std::deque<MmaOperand> operands;
  std::deque<Accumulator> accumulators;
  bool may_signal = false;  ///< The kernel has code that could set a flag for another cluster.
  u64 bytes = 0;            ///< The host memory taken, apart from the log of writes.
  u64 cluster = 0;
  bool is_whole = false;  ///< Whether the trace reaches the cluster's end.
  std::string cut;        ///< Why it does not, unless it has merely seen enough tiles.
  u64 access_hash = 0;
  Reuse reuse;

 private:
  flow::WriteLog writes_;
};

}  // namespace tcsim::sim::products
