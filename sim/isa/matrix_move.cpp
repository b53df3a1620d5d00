// ldmatrix, stmatrix, movmatrix, wmma.load and wmma.store. Their layouts are in ref/.
#include "ref/mma/matrix_move.h"

#include "sim/isa/lanewise.h"
#include "sim/machine/region.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

using Kind = ref::MatrixMove::Kind;

/// Loads an 8 x 8 matrix of 16-bit elements transposed: each group of four lanes gets one column.
void transpose(std::byte* const* rows, Lanes& word) {
  vectorized([&, rows]() TCSIM_INLINED {
    std::array<std::array<u16, 8>, 8> matrix;
    for (std::size_t row = 0; row < 8; ++row) std::memcpy(&matrix[row], rows[row], 16);
    for (std::size_t col = 0; col < 8; ++col) {
      const auto pair = [&](std::size_t row) {
        return matrix[row][col] | u32{matrix[row + 1][col]} << 16;
      };
      word[4 * col] = pair(0);
      word[4 * col + 1] = pair(2);
      word[4 * col + 2] = pair(4);
      word[4 * col + 3] = pair(6);
    }
  });
}

/// A move's fragment, tabulated. A piece is as many values as lie side by side both in a register
/// and in a line of memory.
class Mover {
 public:
  explicit Mover(const ref::MatrixMove& form) : move_(form), extent_(form.extent()) {
    const ref::Fragment& fragment = form.fragment;
    int joined = 1;
    while (form.memory_bits == fragment.element_bits && joined * fragment.element_bits < 32 &&
           fragment.cell(0, joined) == ref::Cell::right(joined)) {
      joined *= 2;
    }
    bits_ = std::min(32, joined * form.memory_bits);
    const auto place = [&](ref::Cell cell) { return Place{cell.row, cell.col * form.memory_bits}; };
    for (int lane = 0; lane < kWarpSize; ++lane) lanes_.at(lane) = place(fragment.cell(lane, 0));
    for (int value = 0; value < fragment.values(); value += joined) {
      for (int half = 0; half < fragment.element_bits; half += 32) {
        const Place first = place(fragment.cell(0, value));
        const int bit = value * fragment.element_bits + half;
        pieces_.push_back({{first.line, first.bit + half}, bit / 32, bit % 32});
      }
    }
    for (int lane = 0; lane < kWarpSize; ++lane)
      by_rows_ &=
          bits_ == 32 && lanes_.at(lane).line == lane / 4 && lanes_.at(lane).bit == lane % 4 * 32;
    for (int lane = 0; lane < kWarpSize; ++lane)
      by_columns_ &= bits_ == 16 && lanes_.at(lane).line == lane % 4 * 2 &&
                     lanes_.at(lane).bit == lane / 4 * 16;
  }

  const ref::MatrixMove& move() const { return move_; }
  LaneMask lines() const { return static_cast<LaneMask>(low_bits(extent_.row)); }
  u32 line_elements() const { return extent_.col; }
  u32 line_bytes() const {
    return move_.is_wmma() || move_.extends_sign() ? extent_.col * move_.memory_bits / 8 : 16;
  }

  void load(Warp& warp, const LanePointers& lines, const std::vector<Slot>& words) const {
    for (const Piece& piece : pieces_) {
      Lanes& word = warp[words[piece.word]];
      if (by_rows_) {
        for (std::size_t row = 0; row < 8; ++row)
          std::memcpy(&word[4 * row], lines[piece.place.line + row] + piece.place.bit / 8, 16);
        continue;
      }
      if (by_columns_) {
        if (piece.shift == 0) transpose(&lines[piece.place.line], word);
        continue;
      }
      if (piece.shift == 0) word.fill(0);
      const auto read = [&]<class T>(T bits) {
        const u32 mask = static_cast<u32>(low_bits(bits_));
        for (int lane = 0; lane < kWarpSize; ++lane) {
          const int at = lanes_[lane].bit + piece.place.bit;
          std::memcpy(&bits, lines[lanes_[lane].line + piece.place.line] + (at >> 3), sizeof bits);
          word[lane] |= (bits >> (at & 7) & mask) << piece.shift;
        }
      };
      // Six bits may straddle two bytes; such a line ends in padding.
      bits_ == 32 ? read(u32{}) : bits_ <= 4 || bits_ == 8 ? read(u8{}) : read(u16{});
    }
    if (!move_.extends_sign()) return;
    for (const Slot slot : words) {
      for (u32& word : warp[slot]) word |= (word & 0x0808'0808) * 0x1e;
    }
  }

  void store(const Warp& warp, const LanePointers& lines, const std::vector<Slot>& words) const {
    for (const Piece& piece : pieces_) {
      for (std::size_t row = 0; by_rows_ && row < 8; ++row)
        std::memcpy(lines[piece.place.line + row] + piece.place.bit / 8,
                    &warp[words[piece.word]][4 * row], 16);
      for (int lane = 0; !by_rows_ && lane < kWarpSize; ++lane) {
        const u32 bits = warp[words[piece.word]][lane] >> piece.shift;
        std::memcpy(
            lines[lanes_[lane].line + piece.place.line] + (lanes_[lane].bit + piece.place.bit) / 8,
            &bits, bits_ / 8);
      }
    }
  }

 private:
  struct Place {
    int line;
    int bit;
  };
  struct Piece {
    Place place;
    int word;
    int shift;
  };

  const ref::MatrixMove& move_;
  ref::Cell extent_;
  int bits_ = 0;
  bool by_columns_ = !move_.is_wmma();  ///< Whether each word is a transposed 8 x 8 matrix.
  bool by_rows_ = true;                 ///< Whether each four lanes have 16 bytes of a line.
  std::array<Place, kWarpSize> lanes_{};
  std::vector<Piece> pieces_;
};

/// The alignment that a wmma access needs. The ISA asks for 32 bytes, but a chip faults only when
/// one of the accesses that ptxas makes is misaligned. From shared memory, those are ldmatrix
/// instructions.
u32 wmma_alignment(const Mover& mover, const Warp& warp, Space space) {
  const ref::MatrixMove& move = mover.move();
  const bool by_ldmatrix =
      space == Space::shared && warp.program().arch >= Arch::sm_75 && move.memory_bits == 16 &&
      (move.head.starts_with("wmma.load.a") || move.head.starts_with("wmma.load.b"));
  if (by_ldmatrix) return 16;
  u32 elements = 1;
  while (elements < mover.line_elements() && std::cmp_less(elements, move.fragment.values()) &&
         move.fragment.cell(0, static_cast<int>(elements)) ==
             ref::Cell::right(static_cast<int>(elements))) {
    elements *= 2;
  }
  return std::min(16U, elements * move.memory_bits / 8);
}

LanePointers locate_wmma(Warp& warp, const Mover& mover, const Address& address, Slot stride,
                         Access access) {
  LaneAddresses lines = addresses_of(warp, address);
  const u64 first = lines[0];
  const u64 step = u64{warp[stride][0]} * mover.move().memory_bits / 8;
  for (int line = 0; line < kWarpSize; ++line) {
    if (lines[line] != first || warp[stride][line] != warp[stride][0])
      warp.report("divergence/wmma-operand", 1U | 1U << line);
    lines[line] = first + line * step;
  }
  access.alignment = wmma_alignment(mover, warp, address.space);
  return begin_access(warp, mover.lines(), address.space, lines, access).host;
}

bool locate_near_rows(Warp& warp, LaneMask rows, const Address& address, const Access& access,
                      LanePointers& lines) {
  return vectorized([&, rows]() TCSIM_INLINED {
    NearAccess near;
    if (!locate_near(warp, rows, address, access, near) || near.space == Space::local) return false;
    if (near.is_announced) announce_access(warp.actor(rows), near, access);
    for (int lane = 0; lane < kWarpSize; ++lane) lines[lane] = near[lane];
    return true;
  });
}

void emit_transpose(Decoder& d, const std::shared_ptr<const Mover>& mover,
                    const EvidenceUse& evidence) {
  d.emit(
      [mover, &evidence, result = d.destination_words(0, 1, kB32), source = d.source(1, kB32)](
          Warp& warp, LaneMask) {
        evidence.mark();
        Lanes rows = warp[source];
        LanePointers lines{};
        for (std::size_t row = 0; row < 8; ++row)
          lines[row] = reinterpret_cast<std::byte*>(&rows[4 * row]);
        mover->load(warp, lines, result);
      },
      Flow::aligned);
}

void move_matrix(Decoder& d) {
  const Space space = d.space("global shared shared::cta");
  d.take_all();
  const auto mover = d.cached<Mover>(
      d.opcode(), [&] { return Mover(ref::find_matrix_move(d.opcode(), d.target(), d.arch())); });
  const ref::MatrixMove& move = mover->move();
  const EvidenceUse& evidence = d.evidence(ref::evidence_of(move, d.arch()));
  d.record().form = &move;
  if (move.kind == Kind::movmatrix) return emit_transpose(d, mover, evidence);

  const bool store = move.is_store();
  const Type word = move.fragment.element_bits == 64 ? kB64 : kB32;
  const int count = move.fragment.registers();
  const std::vector<Slot> words =
      store ? d.source_words(1, count, word) : d.destination_words(0, count, word);
  const Address address = d.address(store ? 0 : 1, space);
  const Slot stride = move.is_wmma() && d.operand_count() > 2 ? d.source(2, kU32)
                                                              : d.constant(mover->line_elements());
  const Access access{store ? AccessKind::write : AccessKind::read, mover->line_bytes()};
  d.record().operation = store ? Operation::matrix_store : Operation::matrix_load;
  d.accesses(access.kind, space, access.bytes);
  d.emit(
      [=, &evidence](Warp& warp, LaneMask) {
        evidence.mark();
        LanePointers lines;
        if (mover->move().is_wmma()) {
          lines = locate_wmma(warp, *mover, address, stride, access);
        } else if (!locate_near_rows(warp, mover->lines(), address, access, lines)) {
          lines = begin_access(warp, mover->lines(), address, access).host;
        }
        store ? mover->store(warp, lines, words) : mover->load(warp, lines, words);
      },
      Flow::aligned);
}

}  // namespace

void add_matrix_move_instructions(InstructionSet& set) {
  for (const std::string_view name :
       {"ldmatrix", "stmatrix", "movmatrix", "wmma.load", "wmma.store"})
    set.add(name, move_matrix, Operation::matrix_transpose);
}

}  // namespace tcsim::sim
