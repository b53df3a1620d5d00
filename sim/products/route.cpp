#include "sim/products/route.h"

namespace tcsim::sim::products {
namespace {

/// The bytes of shared memory that `ld` reads, each with the move that wrote it. Such bytes may be
/// used by other code than an MMA, or be masked, so they never count as unread.
std::set<std::pair<u64, u32>> plainly_loaded(const Trace& trace) {
  std::set<std::pair<u64, u32>> all;
  for (u32 time = 1; time < trace.now(); ++time) {
    const Move& move = trace.moves[time];
    if (move.instruction->operation != Operation::load) continue;
    for (const Move::Piece& piece : move.pieces) {
      for (u64 at = piece.from; at < piece.from + piece.bytes && is_shared(at); ++at)
        all.emplace(at, trace.writer_of(at, time).value_or(Writer{}).time);
    }
  }
  return all;
}

}  // namespace

Spot first_spot(const Chain& chain, Role role, int step) {
  const int depth = chain.tables[role][0]->depth;
  for (int column = step * depth; column < depth * std::ssize(chain.tables[role]); ++column) {
    for (int line = 0; line < chain.tables[role][0]->lines; ++line) {
      if (const Spot spot{&chain, role, line, column}; spot.position() >= 0) return spot;
    }
  }
  return {&chain, role, 0, step * depth};
}

Spot spot_of(const Contraction& contraction, const Break& found, Role role) {
  const Spot named{&contraction.chains[found.chain], found.roles[0], found.line, found.column};
  if (role == named.role) return named;
  return first_spot(*named.chain, role, role == Role::output ? 0 : named.step());
}

std::vector<Hop> hops_to(const Trace& trace, const Spot& spot) {
  std::vector<Hop> hops;
  const Follower follower(trace, nullptr, &hops);
  if (const MmaOperand* operand = spot.operand()) {
    follower.from_operand(*operand, operand->reading, spot.line, spot.k());
  } else if (spot.position() >= 0) {
    const auto& [writer, byte] = spot.table().sinks[spot.line * spot.table().depth + spot.column];
    follower.from_write(writer, byte);
  }
  return hops;
}

std::vector<Hop> typical_hops(const Trace& trace, const Spot& spot) {
  const std::vector<Hop> hops =
      hops_to(trace, spot.position() >= 0 ? spot : first_spot(*spot.chain, spot.role, spot.step()));
  return hops.empty() ? hops_to(trace, first_spot(*spot.chain, spot.role)) : hops;
}

bool adds_to_memory(const Trace& trace, const Chain& chain) {
  return chain.is_stored &&
         one_of(trace.moves[hops_to(trace, first_spot(chain, Role::output)).at(0).move]
                    .instruction->operation,
                {Operation::atomic, Operation::reduction, Operation::bulk_reduction});
}

std::optional<Hop> shared_write(const Trace& trace, std::span<const Hop> hops) {
  const auto found = std::ranges::find_if(hops, [&](const Hop& hop) {
    return is_shared(hop.address) && trace.moves[hop.move].kind != Move::Kind::load;
  });
  return found == hops.end() ? std::nullopt : std::optional(*found);
}

bool is_staged(const Trace& trace, const Spot& spot) {
  if (spot.operand() != nullptr && spot.operand()->words.empty()) return true;
  return std::ranges::any_of(hops_to(trace, spot), [](const Hop& hop) {
    return is_shared(hop.address) || hop.address - kCellWindow < kWindowBytes;
  });
}

std::vector<StagedByte> staged_bytes(const Trace& trace, Origin::Kind kind, Source source,
                                     u32 time) {
  std::vector<StagedByte> all;
  const Follower follower(trace);
  for (u32 index = 1; index < time; ++index) {
    const Move& move = trace.moves[index];
    for (u32 piece = 0; piece < move.pieces.size() && move.kind != Move::Kind::load; ++piece) {
      const u64 to = move.pieces[piece].to;
      for (u32 byte = 0; byte < move.pieces[piece].bytes && is_shared(to); ++byte) {
        const Origin origin = follower.from_write({index, piece}, byte);
        if (origin.kind != kind || (source && !source.holds(static_cast<Position>(origin.at))))
          break;
        all.push_back({origin.at, to + byte, {index, piece}});
      }
    }
  }
  std::ranges::stable_sort(all, {}, &StagedByte::origin);
  return all;
}

Coverage coverage_of(AddressTables& tables, const Spot& spot, Source source) {
  const Trace& trace = tables.trace();
  Coverage coverage;
  const MmaOperand* own = spot.operand();
  if (own == nullptr) return coverage;
  const std::vector<StagedByte> staged =
      staged_bytes(trace, Origin::Kind::input, source, own->time);
  if (staged.empty()) return coverage;
  std::unordered_set<u64> unread;
  for (const StagedByte& byte : staged) unread.insert(byte.origin / 8);
  for (const MmaOperand& operand : trace.operands) {
    if (unread.empty()) break;
    if (source && operand.role != spot.role && tables.of(operand).source != source) continue;
    for (const Position at : tables.of(operand).positions) {
      for (Position byte = at / 8; at >= 0 && 8 * byte < at + operand.bits; ++byte)
        unread.erase(byte);
    }
  }
  const std::set<std::pair<u64, u32>> loaded =
      unread.empty() ? std::set<std::pair<u64, u32>>() : plainly_loaded(trace);
  for (const StagedByte& byte : staged) {
    if (unread.contains(byte.origin / 8) && !loaded.contains({byte.address, byte.writer.time}))
      coverage.unread.push_back(byte.address);
  }
  std::ranges::sort(coverage.unread);
  coverage.unread.erase(std::unique(coverage.unread.begin(), coverage.unread.end()),
                        coverage.unread.end());

  std::set<std::pair<u64, Position>> seen;
  std::set<u64> reread;
  for_each_element(spot, [&](const Spot& each) {
    const std::optional<Hop> write = shared_write(trace, hops_to(trace, each));
    if (!write || seen.emplace(write->address, each.position()).second) return;
    for (int byte = 0; 8 * byte < own->bits; ++byte) reread.insert(write->address + byte);
  });
  coverage.reread.assign(reread.begin(), reread.end());
  return coverage;
}

}  // namespace tcsim::sim::products
