#include "sim/products/latitude.h"

#include "ref/mma/matrix_move.h"

namespace tcsim::sim::products {
namespace {

/// Whether the step's elements lie in shared memory just as they do in global memory, and no tensor
/// map gives them a shape.
bool is_verbatim(const Trace& trace, const Spot& spot) {
  std::set<u64> distances;
  bool has_shape = false;
  for_each_element(spot, [&](const Spot& each) {
    const std::vector<Hop> hops = hops_to(trace, each);
    for (const Hop& hop : hops) has_shape |= trace.moves[hop.move].box.has_value();
    if (const std::optional<Hop> write = shared_write(trace, hops))
      distances.insert(each.position() / 8 - write->address);
  });
  // Each CTA of a pair has its own half of B.
  const MmaOperand* operand = spot.operand();
  return !has_shape && !distances.empty() &&
         std::ssize(distances) <= (operand != nullptr ? operand->ctas : 1);
}

/// Whether lanes fetch a tile and compute its rows for an ldmatrix. Data that is laid out in
/// advance is fetched in bulk, or in the order of the lanes, which needs no ldmatrix.
bool is_read_by_rows(const Trace& trace, const Spot& spot) {
  const std::vector<Hop> hops = hops_to(trace, spot);
  if (hops.empty() || !one_of(spot.role, {Role::a, Role::b})) return false;
  const auto* const* move =
      std::get_if<const ref::MatrixMove*>(&trace.moves[hops.front().move].instruction->form);
  return move != nullptr && (*move)->kind == ref::MatrixMove::Kind::ldmatrix &&
         trace.moves[hops.back().move].instruction->operation != Operation::bulk_load;
}

/// Whether results go from registers to global memory in the order of the lanes.
bool is_stored_by_lane(const Trace& trace, const Spot& spot) {
  const std::vector<Hop> hops = hops_to(trace, spot);
  if (hops.empty() || shared_write(trace, hops)) return false;
  const std::vector<Move::Piece>& lanes = trace.moves[hops[0].move].pieces;
  const auto has_gap = [](const Move::Piece& x, const Move::Piece& y) {
    return x.to + x.bytes != y.to;
  };
  return lanes.size() == kWarpSize && std::ranges::adjacent_find(lanes, has_gap) == lanes.end();
}

}  // namespace

Latitude latitude_of(const Trace& trace, const Contraction& contraction, const Break& found,
                     Role role) {
  using enum Break::Kind;
  Latitude latitude;
  if (contraction.declared != nullptr) return latitude;
  const auto grant = [&](bool Latitude::*freedom, bool applies, const char* reason) {
    if (!applies) return;
    latitude.*freedom = true;
    latitude.reason = reason;
  };
  const auto has_flag = [&](u8 flag) {
    return std::ranges::any_of(found.roles,
                               [&](Role each) { return contraction.has_flag(each, flag); });
  };
  const Chain& chain = contraction.chains[found.chain];
  const Spot spot = first_spot(chain, role, spot_of(contraction, found, role).step());
  grant(&Latitude::is_flat,
        found.kind != permuted && is_verbatim(trace, spot) &&
            !(one_of(found.kind, {scattered, mismatched}) && is_read_by_rows(trace, spot)),
        "it is copied as a string of bytes, so it may have been laid out in advance");
  grant(&Latitude::is_packed, has_flag(kUnpacked),
        "a factor is unpacked, and the order of packed elements is their format's");
  grant(&Latitude::is_indexed, has_flag(kIndexed), "addresses come from indices in memory");
  grant(&Latitude::is_total, has_flag(kMerged), "a factor is computed from several inputs");
  grant(&Latitude::is_total, contraction.is_complex && found.kind > scattered,
        "tiles meet crosswise, as the parts of complex numbers do");
  grant(&Latitude::is_total,
        trace.may_signal && contains(found.roles, Role::output) &&
            is_stored_by_lane(trace, first_spot(chain, Role::output)),
        "results are stored by lane, as partial sums for another cluster are");
  return latitude;
}

}  // namespace tcsim::sim::products
