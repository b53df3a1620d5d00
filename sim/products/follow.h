// Follows an element back through a trace, as it ran or with a hop changed.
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

/// A move on an element's way.
struct Hop {
  u32 move = 0;
  u32 piece = 0;
  u32 bit = 0;      ///< Within the piece.
  u64 address = 0;  ///< That a load read the element from, or that any other move wrote it to.
};

/// A change to the way of one operand.
struct Change {
  Role role = Role::a;
  std::set<const ir::Instruction*> products{};  ///< The MMAs that it is for.

  /// Another descriptor, or another address in TMEM.
  std::function<void(const Panel&, Reading&)> edit{};
  /// Where the byte is that would be at an address of shared memory.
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
  u32 move = 0;  ///< The one that the text is about, if any.
};

class Follower {
 public:
  /// If there is a `way`, each call fills it with the hops, the latest first.
  explicit Follower(const Trace& trace, const Change* change = nullptr,
                    std::vector<Hop>* way = nullptr)
      : trace_(trace), change_(change), way_(way) {}

  Origin from_label(Label label) const;
  Origin from_memory(u64 bit_address, u32 time) const;
  /// A byte that a store or a copy wrote.
  Origin from_write(Writer writer, u32 byte) const;

  Reading reading_of(const Panel& panel) const;
  Origin from_panel(const Panel& panel, const Reading& reading, int line, int k) const;
  /// Where a piece of a store or a copy goes.
  u64 destination(Writer writer) const;

 private:
  /// Where the search has got to: a label, or else a bit of memory before some time.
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

/// In bits, for a panel that is not in registers.
u64 address_in(const Panel& panel, const Reading& reading, int line, int k);

}  // namespace tcsim::sim::products
