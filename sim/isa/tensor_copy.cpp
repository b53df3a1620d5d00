#include "sim/isa/tensor_copy.h"

#include "sim/isa/bulk_operands.h"
#include "sim/isa/memory_modifiers.h"

namespace tcsim::sim {
namespace {

using Mode = ref::TensorAccess::Mode;

Mode take_copy_mode(Decoder& d, bool stores, int rank) {
  const std::string_view word =
      d.take_any(stores ? "tile tile::scatter4 im2col_no_offs"
                        : "tile tile::gather4 im2col im2col::w im2col::w::128");
  const Mode mode = word == "im2col::w::128"     ? Mode::im2col_w_128
                    : word == "im2col::w"        ? Mode::im2col_w
                    : word.starts_with("im2col") ? Mode::im2col
                    : word.ends_with('4')        ? Mode::four_rows
                                                 : Mode::tile;
  if (one_of(mode, {Mode::four_rows, Mode::im2col_w})) d.require({100});
  if (mode == Mode::im2col_w_128) d.require(ref::kDatacenterBlackwell);
  if (mode == Mode::four_rows ? rank != 2 : mode != Mode::tile && rank < 3)
    bad_input(".{} does not go with .{}d", word, rank);
  return mode;
}

/// Outside the datacenter Blackwell chips, gather4 and im2col::w exist only as loads to
/// .shared::cta.
void require_datacenter_for_mode(Decoder& d, Mode mode) {
  if (one_of(mode, {Mode::four_rows, Mode::im2col_w})) d.require(ref::kDatacenterBlackwell);
}

/// `[map, {coordinates}]`, and im2col's offsets.
struct TensorOperands {
  Address map;
  ref::TensorAccess access;
  std::vector<Slot> coordinates;
  std::vector<Slot> offsets;

  TensorOperands(Decoder& d, std::size_t index, bool stores) {
    access.stores = stores;
    access.rank = d.take_one("1d 2d 3d 4d 5d")[0] - '0';
    access.mode = take_copy_mode(d, stores, access.rank);
    const ptx::Operand& brackets = d.operand(index);
    if (brackets.kind != ptx::Operand::Kind::address || brackets.items.size() != 2)
      bad_input("it needs [tensor map, {{coordinates}}]");
    map = d.address_of(brackets.items[0], Space::generic);
    for (const auto& item :
         d.items(brackets.items[1], access.mode == Mode::four_rows ? 5 : access.rank))
      coordinates.push_back(d.source(item, kS32));
  }

  void take_offsets(Decoder& d, std::size_t& next) {
    if (access.is_im2col() && !access.stores)
      offsets = d.source_words(next++, access.is_wide() ? 2 : access.rank - 2, kB16);
  }

  Located locate_map(Warp& warp, int lane) const {
    const Located at =
        locate(warp, lane, map.space, address_of(warp, map, lane), {AccessKind::read, 128, 64});
    if (space_of(at.generic) == Space::cluster_shared || space_of(at.generic) == Space::local) {
      warp.fault("protocol/tensor-map-space", lane_bit(lane));
    }
    return at;
  }

  /// Calls `use(descriptor, access)` with one lane's operands. An InputError from `use` becomes a
  /// fault of the kernel.
  template <class Use>
  void resolve(Warp& warp, int lane, const Located& at, Use use) const try {
    ref::TensorDescriptor descriptor;
    std::copy_n(at.host, descriptor.bytes.size(), descriptor.bytes.begin());
    ref::TensorAccess now = access;
    for (std::size_t i = 0; i < coordinates.size(); ++i)
      now.coordinates.at(i) = static_cast<s32>(warp[coordinates[i]][lane]);
    for (std::size_t i = 0; i < offsets.size(); ++i)
      now.offsets.at(i) = static_cast<u16>(warp[offsets[i]][lane]);
    use(descriptor, now);
  } catch (const ref::Misaligned& error) {
    warp.fault("misaligned/tensor-copy", lane_bit(lane), error.what());
  } catch (const InputError& error) {
    warp.fault("protocol/tensor-copy", lane_bit(lane), error.what());
  }
};

Reduction tensor_reduction(std::string_view operation, const ref::TensorType& element) {
  const Type type = ptx::find_type(element.ptx).value_or(Type{});
  if (!has_bulk_reduction(operation, type)) bad_input("{} has no .{}", element.name, operation);
  return {operation, type, element.flushes()};
}

}  // namespace

void decode_tensor_copy(Decoder& d) {
  const auto [to, from] = take_direction(d);
  const bool stores = to == Space::global;
  const bool reduces = d.instruction().operation == Operation::bulk_reduction;
  if (!stores && (reduces || from != Space::global))
    bad_input("its state spaces do not go together");
  TensorOperands tensor(d, stores ? 0 : 1, stores);
  tensor.access.to_cluster = to == Space::cluster_shared;
  if (to != Space::shared) require_datacenter_for_mode(d, tensor.access.mode);
  TileOperands shared{d.address(stores ? 1 : 0, stores ? from : to), 128};
  std::size_t next = 2;
  if (!stores) {
    const std::string_view group = d.take_any("cta_group::1 cta_group::2");
    if (!group.empty()) d.require(ref::kDatacenterBlackwell);
    shared.pairs = group.ends_with('2');
    shared.barrier = d.address(next++, shared.pairs ? Space::cluster_shared : to);
  }
  tensor.take_offsets(d, next);
  shared.take_trailing_operands(d, next);
  const std::string_view operation = reduces ? d.take_one(kBulkReductions) : "";
  d.emit([=](Warp& warp, LaneMask lanes) {
    const auto issue = [&](int lane, LaneMask group) {
      BulkTransfer transfer;
      const Located at = tensor.locate_map(warp, lane);
      if (is_global(at.generic)) transfer.map = at.generic;
      tensor.resolve(warp, lane, at,
                     [&](const ref::TensorDescriptor& map, const ref::TensorAccess& access) {
                       transfer.plan = ref::plan_copy(map, access, warp.program().arch);
                       if (reduces) transfer.reduction = tensor_reduction(operation, *map.type());
                     });
      shared.resolve(warp, lane, transfer);
      issue_bulk_copy(warp, group, std::move(transfer));
    };
    for_each_copy(warp, lanes, stores && !reduces, std::array{shared.tile, tensor.map},
                  tensor.coordinates, issue);
  });
}

/// There are no caches, but the chip checks a prefetch as it does a load.
void decode_tensor_prefetch(Decoder& d) {
  TensorOperands tensor(d, 0, false);
  require_datacenter_for_mode(d, tensor.access.mode);
  std::size_t next = 1;
  tensor.take_offsets(d, next);
  take_cache_policy(d, next);
  d.emit([tensor](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      tensor.resolve(warp, lane, tensor.locate_map(warp, lane),
                     [&](const auto& map, const auto& access) {
                       ref::check_copy(map, access, warp.program().arch);
                     });
    });
  });
}

}  // namespace tcsim::sim
