#include "sim/products/follow.h"

namespace tcsim::sim::products {

u64 address_in(const MmaOperand& operand, const Reading& reading, int line, int k) {
  if (!reading.shared) return reading.tmem + (*operand.places)[line * operand.depth + k];
  const ref::SharedOperand& shared = *reading.shared;
  const int each = operand.lines / operand.ctas;
  const int cta = line >= each ? 1 : 0;
  // A weight-stationary MMA may skip the first lines.
  const int first = shared.first_line + shared.lines - each;
  return 8 * (window_of(Space::shared) + in_cta(0, operand.rank + cta)) +
         shared.bit_address(first + line - cta * each, k);
}

Origin Follower::from_label(Label label) const {
  if (way_ != nullptr) way_->clear();
  return follow({label});
}

Origin Follower::from_memory(u64 bit_address, u32 time) const {
  if (way_ != nullptr) way_->clear();
  return follow({{}, bit_address, time});
}

Origin Follower::from_write(Writer writer, u32 byte) const {
  if (way_ != nullptr) way_->clear();
  Cursor at;
  pass_write(at, writer, 8 * byte);
  return follow(at);
}

Reading Follower::reading_of(const MmaOperand& operand) const {
  Reading reading = operand.reading;
  if (change_ != nullptr && change_->edit) change_->edit(operand, reading);
  return reading;
}

Origin Follower::from_operand(const MmaOperand& operand, const Reading& reading, int line,
                              int k) const {
  const auto from_bit = [&](u32 bit) {
    if (operand.words.empty())
      return from_memory(address_in(operand, reading, line, k) + bit, operand.time);
    const u32 place = (*operand.places)[line * operand.depth + k];
    bit += place % 32;
    const Label label = operand.words[place >> 10][static_cast<int>(place >> 5 & 31)][bit / 8];
    return from_label(label.plus_bits(static_cast<int>(bit % 8)));
  };
  // An element that was widened by a shift, as e5m2 is to f16, begins with zeros.
  Origin origin = from_bit(0);
  for (int bit = 8; bit < std::min(32, operand.bits) && origin.kind == Origin::Kind::constant &&
                    origin.flags == 0;
       bit += 8)
    origin = from_bit(bit);
  return origin;
}

u64 Follower::destination(Writer writer) const {
  const u64 given = trace_.moves[writer.time].pieces[writer.piece].to;
  if (change_ == nullptr) return given;
  const auto other = change_->destinations.find({writer.time, writer.piece});
  return other == change_->destinations.end() ? given : other->second;
}

u64 Follower::source(u32 move, u32 piece) const {
  const u64 given = trace_.moves[move].pieces[piece].from;
  if (change_ == nullptr) return given;
  const auto other = change_->sources.find({move, piece});
  return other == change_->sources.end() ? given : other->second;
}

void Follower::transpose(const Move& move, u32& piece, u32& bit) const {
  if (change_ == nullptr || !change_->transposes || !change_->transposes(*move.instruction)) return;
  const u32 row = piece % 8;
  piece = piece - row + bit / 16;
  bit = row * 16 + bit % 16;
}

void Follower::pass_load(Cursor& at) const {
  const u32 time = at.label.move;
  const Move& move = trace_.moves[time];
  u32 piece = at.label.piece;
  u32 bit = at.label.bit;
  transpose(move, piece, bit);
  const u64 address = 8 * source(time, piece) + bit;
  if (way_ != nullptr) way_->push_back({time, piece, bit, address / 8});
  at = {{}, address, time, static_cast<u8>(at.flags | move.flags)};
}

void Follower::pass_write(Cursor& at, Writer writer, u32 bit) const {
  const Move& move = trace_.moves[writer.time];
  if (way_ != nullptr)
    way_->push_back({writer.time, writer.piece, bit, move.pieces[writer.piece].to + bit / 8});
  transpose(move, writer.piece, bit);
  const Move::Piece& piece = move.pieces[writer.piece];
  at = {{},
        0,
        writer.time,
        static_cast<u8>(at.flags | move.flags | (is_shared(piece.to) ? kStaged : 0))};
  if (move.kind == Move::Kind::product) {
    at.label = Label(writer.time, static_cast<int>(piece.from % 256 + bit / 32),
                     static_cast<int>(piece.from / 256), kResult);
  } else if (move.kind == Move::Kind::copy) {
    at.bit_address =
        bit / 8 < piece.bytes && piece.from != 0 ? 8 * source(writer.time, writer.piece) + bit : 0;
  } else if (!move.stored.empty()) {
    at.label = move.stored[piece.from + bit / 8].plus_bits(static_cast<int>(bit % 8));
  }
}

std::optional<std::pair<Writer, u32>> Follower::find_writer(const Cursor& at,
                                                            bool& is_changed) const {
  u64 address = at.bit_address / 8;
  const auto found = [&](Writer writer, u64 first) {
    return std::pair(writer, static_cast<u32>(8 * (address - first) + at.bit_address % 8));
  };
  std::optional<Writer> writer = trace_.writer_of(address, at.time);
  if (change_ != nullptr && is_shared(address) && !std::exchange(is_changed, true)) {
    if (writer && change_->reorder) {
      address = change_->reorder(address);
      writer = trace_.writer_of(address, at.time);
    }
    std::optional<std::pair<Writer, u32>> latest;
    for (auto write = change_->writes.upper_bound(address); write != change_->writes.begin();) {
      const auto& [first, moved] = *--write;
      if (address - first >= trace_.moves[moved.time].pieces[moved.piece].bytes) break;
      if (moved.time < at.time && (!latest || latest->first.time < moved.time))
        latest = found(moved, first);
    }
    if (latest) return latest;
  }
  if (!writer) return std::nullopt;
  return found(*writer, trace_.moves[writer->time].pieces[writer->piece].to);
}

Origin Follower::follow(Cursor at) const {
  using enum Origin::Kind;
  for (bool is_changed = false;;) {
    if (at.label.is_summary()) return {};
    if (at.label) {
      at.flags |= at.label.flags;
      if (at.label.has(kResult)) {
        return {result, at.flags,
                u64{trace_.moves[at.label.move].accumulator} << 16 | at.label.piece << 8 |
                    at.label.bit};
      }
      pass_load(at);
    }
    // The zeros that a copy fills in belong to an operand's tile.
    if (at.bit_address == 0)
      return {constant, trace_.moves[at.time].kind == Move::Kind::copy ? u8{kStaged} : u8{0}};
    if (!is_on_chip(at.bit_address / 8)) return {input, at.flags, at.bit_address};
    const auto writer = find_writer(at, is_changed);
    if (!writer) return {flow::is_local(at.bit_address / 8) ? constant : unwritten, at.flags};
    pass_write(at, writer->first, writer->second);
  }
}

}  // namespace tcsim::sim::products
