#include "sim/products/hop_maps.h"

#include <numeric>

#include "ref/layout/fitted_layout.h"

namespace tcsim::sim::products {
namespace {

using Places = std::map<std::pair<Position, Position>, Position>;  ///< In bits, by coordinates.

std::optional<std::string> fit_places(const Places& places, std::string_view axes) {
  if (places.empty()) return "";
  std::set<Position> rows;
  Terms offsets;
  for (const auto& [cell, place] : places) {
    rows.insert(cell.first);
    offsets.push_back(is_shared(place / 8) ? 8 * s64{in_cta(place / 8, 0)} + place % 8
                                           : place - places.begin()->second);
  }
  const Position unit = std::max<Position>(1, std::gcd(stride_of(offsets), 64));
  for (Position& offset : offsets) offset /= unit;
  const auto layout = ref::fit_layout(offsets, rows.size());
  return layout ? std::optional(fmt::format("{} -> {}", axes, *layout)) : std::nullopt;
}

/// Where one CTA put the elements of an input between two synchronisations.
Places written_tile(const Trace& trace, const Spot& spot, const Hop& write,
                    Contraction::Strides strides) {
  const Source source = spot.table().source;
  std::vector<StagedByte> bytes =
      staged_bytes(trace, Origin::Kind::input, source, spot.operand()->time);
  std::erase_if(bytes, [&](const StagedByte& byte) {
    return trace.moves[byte.writer.time].epoch != trace.moves[write.move].epoch ||
           byte.address >> kRankShift != write.address >> kRankShift;
  });
  const auto [least, most] = std::minmax(strides.line, strides.column);
  const Position unit = least != 0 ? least : std::max(8, spot.operand()->bits);
  // With no strides, a row ends at the first gap, or is the whole tile.
  Position pitch = least != 0 ? most : source.end;
  const auto gap = std::ranges::adjacent_find(bytes, [&](const auto& x, const auto& y) {
    return std::cmp_greater(y.origin - x.origin, unit);
  });
  if (least == 0 && gap != bytes.end())
    pitch = static_cast<Position>(gap[1].origin - bytes[0].origin);
  Places places;
  for (const StagedByte& byte : bytes) {
    const auto offset = static_cast<Position>(byte.origin - bytes[0].origin);
    const std::pair cell(offset / pitch, offset % pitch / unit);
    places.try_emplace(strides.line < strides.column ? std::pair(cell.second, cell.first) : cell,
                       8 * byte.address);
  }
  return places;
}

}  // namespace

std::vector<std::optional<std::string>> hop_maps(const Trace& trace, const Spot& spot,
                                                 Contraction::Strides strides) {
  const std::vector<Hop> way = typical_hops(trace, spot);
  const MmaOperand* operand = spot.operand();
  std::vector<Places> places(way.size() + 1);  // The last are those that the MMA itself reads.
  for_each_element(spot, [&](const Spot& each) {
    const std::vector<Hop> hops = hops_to(trace, each);
    const std::pair<Position, Position> cell(each.line, each.k());
    for (std::size_t i = 0; i < way.size() && i < hops.size(); ++i)
      places[i][cell] = static_cast<Position>(8 * hops[i].address + hops[i].bit % 8);
    if (operand != nullptr && operand->reading.shared)
      places.back()[cell] =
          static_cast<Position>(address_in(*operand, operand->reading, each.line, each.k()));
  });
  const std::string_view axes = operand == nullptr                            ? "(m,n)"
                                : one_of(spot.role, {Role::b, Role::scale_b}) ? "(n,k)"
                                                                              : "(m,k)";
  std::vector<std::optional<std::string>> maps;
  bool is_staged = false;  // Whether a later hop wrote the input's tile.
  for (std::size_t i = 0; i < way.size(); ++i) {
    const Move::Kind kind = trace.moves[way[i].move].kind;
    if (kind == Move::Kind::product) continue;
    if (is_staged || (is_on_chip(way[i].address) && !is_shared(way[i].address))) {
      maps.emplace_back("");
    } else if (kind == Move::Kind::load || !one_of(spot.role, {Role::a, Role::b}) ||
               spot.table().source.is_result()) {
      maps.push_back(fit_places(places[i], axes));
    } else {
      maps.push_back(fit_places(written_tile(trace, spot, way[i], strides),
                                strides.line != 0 ? axes : "(row,column)"));
      is_staged = true;
    }
  }
  maps.insert(operand != nullptr ? maps.begin() : maps.end(), fit_places(places.back(), axes));
  return maps;
}

}  // namespace tcsim::sim::products
