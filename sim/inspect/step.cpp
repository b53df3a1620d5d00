#include "sim/inspect/step.h"

namespace tcsim::sim {

ref::TmemBits Place::tmem() const {
  const auto index = static_cast<int>(in_cta(at, 0) / 4);
  return {{index / ref::kTmemColumns, index % ref::kTmemColumns},
          static_cast<int>(at % 4 * 8) + bit};
}

u64 read_place(const Cluster& cluster, const Place& place, int bits) {
  if (place.in_register)
    return bit_field(cluster.warps()[place.thread / kWarpSize].read(
                         place.at, bits > 32 ? 2 : 1, static_cast<int>(place.thread % kWarpSize)),
                     place.bit, bits);
  if (!place.is_in_tmem() && space_of(place.at) != Space::cluster_shared) return 0;
  const Cta& cta = cluster.ctas()[place.rank()];
  const auto memory =
      place.is_in_tmem() ? std::as_bytes(cta.tmem.contents()) : std::span(cta.shared);
  const auto rest = memory.subspan(std::min<std::size_t>(in_cta(place.at, 0), memory.size()));
  u64 word = 0;
  std::copy_n(rest.begin(), std::min(rest.size(), sizeof word),
              reinterpret_cast<std::byte*>(&word));
  return bit_field(word, place.bit, bits);
}

std::pair<LaneAddresses, u32> spread_over_lanes(const AccessEvent& event) {
  u64 total = 0;
  for (const Range& range : event.ranges) total += range.bytes;
  const auto each = static_cast<u32>(total / std::popcount(event.actor.lanes));
  LaneAddresses addresses{};
  LaneMask rest = event.actor.lanes;
  for (const Range& range : event.ranges) {
    for (u64 at = 0; at < range.bytes && rest != 0; at += each, rest &= rest - 1)
      addresses.at(std::countr_zero(rest)) = range.address + at;
  }
  return {addresses, each};
}

Step::Step(const StepEvent& event)
    : op(event.actor.op),

      warp(event.warp.cluster().index_of(event.warp)),
      rank(event.warp.cta().rank),
      warp_in_cta(event.warp.index()),
      lanes(event.actor.lanes) {
  using enum Operation;
  const Operation operation = instruction().operation;
  const bool selects = one_of(operation, {permute_bytes, select, shuffle, shift_left, shift_right,
                                          extract_field, insert_field});
  const u32 first_control = operation == mma ? 4 : selects ? 2 : instruction().operand_count;
  for (const ir::Operand& item : instruction().operands) {
    if (item.position >= first_control && item.is_register())
      more().controls[item.slot] = event.warp[item.slot];
  }
}

Step::Detail& Step::more() {
  if (!detail_) detail_ = std::make_unique<Detail>();
  return *detail_;
}

const Step::Detail& Step::detail() const {
  static const Detail none;
  return detail_ ? *detail_ : none;
}

void Step::add(const AccessEvent& event) {
  if (event.actor.async_id != 0 || event.proxy != Proxy::generic || event.actor.lanes == 0) return;
  const auto [addresses, each] = spread_over_lanes(event);
  more().addresses.assign(addresses.begin(), addresses.end());
  more().bytes_each = each;
  lanes |= event.actor.lanes;
}

void Step::add(const CopyEvent& event) {
  more().pieces.insert(more().pieces.end(), event.pieces.begin(), event.pieces.end());
  if (!event.box || event.box->swizzle.is_none()) return;
  const u32 span = event.box->swizzle.span;
  more().note = fmt::format("with the {}-byte swizzle", span);
  if (const u32 into = event.box->tile % (8 * span); into != 0)
    more().note += fmt::format(
        ", which follows the absolute address: the tile starts {} bytes into its pattern of {}",
        into, 8 * span);
}

void Step::add(const ProductEvent& event) {
  Detail& to = more();
  to.a = event.a;
  to.b = event.b;
  to.accumulates = event.accumulates;
  if (event.tensor_core != nullptr)
    to.tensor_core = std::make_unique<ref::Tcgen05Mma>(*event.tensor_core);
  lanes |= event.actor.lanes;
}

void Step::add(const TmemEvent& event) {
  more().fragment = &event.fragment;
  more().cell = event.first;
  lanes = kAllLanes;
}

bool Step::is_product() const { return instruction().operation == Operation::mma || detail().b; }

std::string_view Step::register_name(u64 slot) const {
  for (const ir::Operand& item : instruction().operands) {
    if (item.is_register() && std::cmp_less(slot - item.slot, item.words())) return item.name;
  }
  return "a register";
}

std::optional<Place> Step::place_in(std::size_t operand, int lane, int bit) const {
  for (const ir::Operand& item : instruction().operand(operand)) {
    if (bit < item.bits)
      return !item.is_register() || item.role == ir::Operand::Role::address
                 ? std::nullopt
                 : std::optional(
                       Place{true, warp * kWarpSize + lane, item.slot + bit / 32U, bit % 32});
    bit -= item.bits;
  }
  return std::nullopt;
}

std::optional<int> Step::bit_of(std::size_t operand, const Place& place) const {
  int first = 0;
  for (const ir::Operand& item : instruction().operand(operand)) {
    const u64 word = place.at - item.slot;
    if (item.slot != kNoSlot && word < 4 && std::cmp_less(32 * word + place.bit, item.bits))
      return first + static_cast<int>(32 * word) + place.bit;
    first += item.bits;
  }
  return std::nullopt;
}

u32 Step::control(std::size_t operand, int lane, std::size_t item) const {
  const ir::Operand& chosen = instruction().operand(operand)[item];
  const auto found = detail().controls.find(chosen.slot);
  return found == detail().controls.end() ? static_cast<u32>(chosen.value)
                                          : found->second[lane] ^ (chosen.negated ? 1 : 0);
}

void Observer::on_step(const StepEvent& event) {
  event.warp.async.complete_all(AsyncUnit::product);
  event.warp.async.complete_all(AsyncUnit::tensor_core);
  observe(event);
}

}  // namespace tcsim::sim
