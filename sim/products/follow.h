// Follows an element back through a trace to its origin, as the kernel ran or with one hop changed.
#pragma once

#include <map>
#include <set>

#include "sim/products/trace.h"

namespace tcsim::sim::products {

struct Origin {
  enum class Kind : u8 { constant, unwritten, input, result };

  Kind kind = Kind::constant;
  u8 flags = 0;
  u64 at = 0;  ///< An input's address in bits; for a result, its accumulator, row and column.

  u32 accumulator() const { return static_cast<u32>(at >> 16); }
  int row() const { return static_cast<int>(at >> 8 & 255); }
  int col() const { return static_cast<int>(at & 255); }
};

/// One move that an element passed through.
struct Hop {
  u32 move = 0;
  u32 piece = 0;
  u32 bit = 0;      ///< The element's offset within the piece.
  u64 address = 0;  ///< Where a load read the element, or where any other move wrote it.
};

/// A hypothetical change to the hops of one operand, such as another descriptor or swizzle.
struct Change {
  Role role = Role::a;
  std::set<const ir::Instruction*> products{};  ///< The MMAs whose operand is changed.

  /// Gives the operand another descriptor, or another address in TMEM.
  std::function<void(const MmaOperand&, Reading&)> edit{};
  /// Maps an address in shared memory to where that byte really is, as for another swizzle.
  std::function<u64(u64 address)> reorder{};
  /// Whether an ldmatrix or stmatrix gains or loses its .trans.
  std::function<bool(const ir::Instruction&)> transposes{};
  /// By move and piece, other addresses for loads and copies to read, or for outputs to go to.
  std::map<std::pair<u32, u32>, u64> sources{};
  std::map<std::pair<u32, u32>, u64> destinations{};
  /// Pieces that write shared memory, by their new address.
  std::multimap<u64, Writer> writes{};

  std::string text{};  ///< "SBO = 1024 in place of 512"
  std::string detail{};
  u32 move = 0;  ///< The move that the text is about, or 0.
};

class Follower {
 public:
  /// If `way` is given, each from_...() call fills it with the element's hops, the latest first.
  explicit Follower(const Trace& trace, const Change* change = nullptr,
                    std::vector<Hop>* way = nullptr)
      : trace_(trace), change_(change), way_(way) {}

  Origin from_label(Label label) const;
  Origin from_memory(u64 bit_address, u32 time) const;
  /// The origin of a byte that a store or a copy wrote.
  Origin from_write(Writer writer, u32 byte) const;

  Reading reading_of(const MmaOperand& operand) const;
  Origin from_operand(const MmaOperand& operand, const Reading& reading, int line, int k) const;
  /// Where a piece of a store or a copy goes.
  u64 destination(Writer writer) const;

 private:
  /// The state of a search: a label, or else a bit of memory just before `time`.
  struct Cursor {
    Label label{};
    u64 bit_address = 0;
    u32 time = 0;
    u8 flags = 0;
  };

  Origin follow(Cursor at) const;
  void pass_load(Cursor& at) const;
  void pass_write(Cursor& at, Writer writer, u32 bit) const;
  /// The piece that wrote the cursor's bit, and which of its bits that is. `is_changed` says
  /// whether the change has been made already, at a later hop through shared memory.
  std::optional<std::pair<Writer, u32>> find_writer(const Cursor& at, bool& is_changed) const;
  u64 source(u32 move, u32 piece) const;
  void transpose(const Move& move, u32& piece, u32& bit) const;

  const Trace& trace_;
  const Change* change_;
  std::vector<Hop>* way_;
};

/// The bit address of an element of an operand that is not in registers.
u64 address_in(const MmaOperand& operand, const Reading& reading, int line, int k);

}  // namespace tcsim::sim::products
