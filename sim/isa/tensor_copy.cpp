#include "sim/isa/tensor_copy.h"

#include "sim/isa/bulk_operands.h"
#include "sim/isa/memory_modifiers.h"

namespace tcsim::sim {
namespace {

using Mode = ref::TensorAccess::Mode;

Mode take_copy_mode(Decoder& d, bool stores, int rank) {
  const std::string_view word =
      d.take_any(stores ? "tile tile::scatter4 im2col_no_offs im2col_no_offs::w"
                        : "tile tile::gather4 im2col im2col::w im2col::w::128");
  const Mode mode = word == "im2col::w::128"     ? Mode::im2col_w_128
                    : word.ends_with("::w")      ? Mode::im2col_w
                    : word.starts_with("im2col") ? Mode::im2col
                    : word.ends_with('4')        ? Mode::four_rows
                                                 : Mode::tile;
  if (one_of(mode, {Mode::four_rows, Mode::im2col_w})) d.require({100});
  if (mode == Mode::im2col_w && stores) d.require(ref::kRubin);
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

/// The operands that replace fields of the tensor map for one instruction:
/// `address{, {sizes}{, {low strides}, high strides}}`.
class MapOverrides {
 public:
  MapOverrides() = default;
  /// `items` are those between the map and the coordinates.
  MapOverrides(Decoder& d, std::span<const ptx::Operand> items, const ref::TensorAccess& access) {
    const bool has_address = d.take("override::global_address");
    const bool has_sizes =
        has_address && access.mode == Mode::tile &&
        d.take(access.rank == 1 ? "override::global_dim" : "override::global_dim_stride");
    if (items.size() != (!has_address ? 0 : !has_sizes ? 1 : access.rank == 1 ? 2 : 4))
      bad_input(
          "it needs [tensor map, {{coordinates}}], with the operands of any .override between "
          "them");
    if (!has_address) return;
    d.require(ref::kRubin);
    address_ = d.source(items[0], kB64);
    if (!has_sizes) return;
    for (const auto& item : d.items(items[1], access.rank))
      sizes_.push_back(d.source(item, {Type::Kind::untyped, 8}, Fit::or_wider));
    if (access.rank == 1) return;
    for (const auto& item : d.items(items[2], access.rank - 1))
      low_strides_.push_back(d.source(item, kB32));
    high_strides_ = d.source(items[3], kB16);
  }

  bool has_sizes() const { return !sizes_.empty(); }

  /// The slots of all the operands.
  std::vector<Slot> slots() const {
    if (address_ == kNoSlot) return {};
    std::vector<Slot> all{address_, address_ + 1};
    for (const auto& more : {sizes_, low_strides_}) all.insert(all.end(), more.begin(), more.end());
    if (high_strides_ != kNoSlot) all.push_back(high_strides_);
    return all;
  }

  /// Throws an InputError if the operands are illegal.
  void apply(const Warp& warp, int lane, const ref::TensorAccess& access,
             ref::TensorDescriptor& map) const {
    if (address_ == kNoSlot) return;
    const u64 address = warp.read(address_, 2, lane);
    if (address % 16 != 0)
      throw ref::Misaligned(
          fmt::format("the overriding address {:#x} is not a multiple of 16", address));
    map.set(ref::TensorDescriptor::kAddress, address);
    if (has_sizes() && access.coordinates != decltype(access.coordinates){})
      bad_input("a copy that overrides the dimensions must have coordinates of 0");
    // As in the map, a size is stored less one. The ISA does not say so, but CuTe DSL does.
    for (int i = 0; i < std::ssize(sizes_); ++i)
      map.set(ref::TensorDescriptor::kDim[i], (warp[sizes_[i]][lane] & 0xff) + 1);
    for (int i = 0; i < std::ssize(low_strides_); ++i)
      map.set_stride(
          i, (bit_field(warp[high_strides_][lane], 4 * i, 4) << 32 | warp[low_strides_[i]][lane])
                 << 4);
  }

 private:
  Slot address_ = kNoSlot;
  std::vector<Slot> sizes_;
  std::vector<Slot> low_strides_;
  Slot high_strides_ = kNoSlot;
};

/// `[map, {coordinates}]`, and im2col's offsets.
struct TensorOperands {
  Address map;
  ref::TensorAccess access;
  MapOverrides overrides;
  std::vector<Slot> coordinates;
  std::vector<Slot> offsets;

  TensorOperands(Decoder& d, std::size_t index, bool stores) {
    access.stores = stores;
    access.rank = d.take_one("1d 2d 3d 4d 5d")[0] - '0';
    access.mode = take_copy_mode(d, stores, access.rank);
    const ptx::Operand& brackets = d.operand(index);
    if (brackets.kind != ptx::Operand::Kind::address || brackets.items.size() < 2)
      bad_input("it needs [tensor map, {{coordinates}}]");
    map = d.address_of(brackets.items[0], Space::generic);
    overrides = {d, std::span(brackets.items).subspan(1, brackets.items.size() - 2), access};
    for (const auto& item :
         d.items(brackets.items.back(), access.mode == Mode::four_rows ? 5 : access.rank))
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
    overrides.apply(warp, lane, now, descriptor);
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
    shared.take_report(d);
  }
  tensor.take_offsets(d, next);
  const bool has_wide_mask = d.has(MulticastMask::kWide);
  shared.take_trailing_operands(d, next);
  if (shared.multicast && !has_wide_mask && tensor.overrides.has_sizes())
    bad_input("a multicast that overrides the dimensions must be .{}", MulticastMask::kWide);
  std::vector<Slot> values = tensor.overrides.slots();
  values.insert(values.end(), tensor.coordinates.begin(), tensor.coordinates.end());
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
    for_each_copy(warp, lanes, stores && !reduces, std::array{shared.tile, tensor.map}, values,
                  issue);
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
