#include "sim/inspect/step.h"

#include "sim/flow/dependence.h"

namespace tcsim::sim {
namespace {

/// The slot of one word of an operand, or kNoSlot if that is not in a register.
Slot slot_in(std::span<const ir::Operand> items, int word) {
  for (const ir::Operand& item : items) {
    if (word < item.words()) return item.is_register() ? item.slot + word : kNoSlot;
    word -= item.words();
  }
  return kNoSlot;
}

}  // namespace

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
  // An element that goes on in another chunk begins in the last byte of its own.
  if (place.second_chunk != 0)
    word = (word & 0xff) | std::to_integer<u64>(memory[place.second_chunk]) << 8;
  return bit_field(word, place.bit, bits);
}

Step::Step(const StepEvent& event)
    : op(event.actor.op),
      warp(event.warp.cluster().index_of(event.warp)),
      rank(event.warp.cta().rank),
      warp_in_cta(event.warp.index()),
      lanes(event.actor.lanes) {
  // The operands of an mma.sync from the fifth on choose its metadata and scales.
  const u32 positions =
      instruction().operation == Operation::mma ? ~0U << 4 : flow::control_positions(instruction());
  for (const ir::Operand& item : instruction().operands) {
    if ((positions >> item.position & 1) != 0 && item.is_register())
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
  if (event.ranges.empty() || !is_load_or_store(instruction().operation)) return;
  lanes |= more().transfers.emplace_back(event).actor.lanes;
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
  more().transfers.emplace_back(event);
  lanes = kAllLanes;
}

bool Step::is_product() const { return instruction().operation == Operation::mma || detail().b; }

std::string_view Step::register_name(u64 slot) const {
  for (const ir::Operand& item : instruction().operands) {
    if (item.is_register() && std::cmp_less(slot - item.slot, item.words())) return item.name;
  }
  return "a register";
}

Place Step::in_register(int lane, Slot slot, int bit) const {
  return {true, warp * kWarpSize + lane, slot + bit / 32U, bit % 32};
}

std::optional<Place> Step::place_in(std::size_t operand, int lane, int bit) const {
  for (const ir::Operand& item : instruction().operand(operand)) {
    if (bit < item.bits)
      return !item.is_register() || item.role == ir::Operand::Role::address
                 ? std::nullopt
                 : std::optional(in_register(lane, item.slot, bit));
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

std::vector<Place> Step::sources_of(const Place& place) const {
  if (place.in_register)
    return flow::has_dependences(instruction().operation) ? computed_from(place)
                                                          : loaded_from(place);
  for (const CopyEvent::Piece& piece : detail().pieces) {
    if (place.at - piece.to < piece.bytes && piece.from != 0)
      return {Place::in_memory(piece.from + (place.at - piece.to), place.bit)};
  }
  return stored_from(place);
}

std::vector<Place> Step::computed_from(const Place& place) const {
  const auto lane = static_cast<int>(place.thread % kWarpSize);
  const int bit = bit_of(0, place).value_or(0);
  const flow::Controls controls = flow::read_controls(
      instruction(), flow::control_positions(instruction()), [&](const ir::Operand& item) {
        // Only the low word of a control is recorded.
        return flow::Control{detail().controls.at(item.slot)[lane], ~u64{0} << 32};
      });
  std::vector<Place> sources;
  for (const flow::Dependence& from :
       flow::dependences_of(instruction(), controls, lane, bit / 8)) {
    const bool keeps_bits = from.is_copy() || flow::is_logic(instruction().operation);
    const int offset = keeps_bits ? bit % 8 - from.shift : 0;
    if (from.kind != flow::Dependence::Kind::rejected && offset >= 0 && offset < from.bits)
      sources.push_back(in_register(from.lane_for(lane), from.slot, from.bit + offset));
  }
  return sources;
}

std::vector<Place> Step::loaded_from(const Place& place) const {
  const auto lane = static_cast<int>(place.thread % kWarpSize);
  for (const flow::Transfer& load : detail().transfers) {
    for (int byte = 0; byte < load.register_bytes() && (load.actor.lanes >> lane & 1) != 0;
         ++byte) {
      const auto offset = load.offset_of(lane, byte);
      if (offset && byte % 4 == place.bit / 8 && slot_in(load.loaded, byte / 4) == place.at)
        return {Place::in_memory(load.addresses[offset->piece], offset->bit + place.bit % 8)};
    }
  }
  return {};
}

std::vector<Place> Step::stored_from(const Place& place) const {
  std::vector<Place> sources;
  for (const flow::Transfer& store : detail().transfers) {
    for_lanes(store.actor.lanes, [&](int lane) {
      for (int byte = 0; byte < store.register_bytes() && sources.empty(); ++byte) {
        const auto offset = store.offset_of(lane, byte);
        if (!offset || store.addresses[offset->piece] + offset->bit / 8 != place.at) continue;
        if (const Slot slot = slot_in(store.stored, byte / 4); slot != kNoSlot)
          sources.push_back(in_register(lane, slot, byte % 4 * 8 + place.bit));
      }
    });
  }
  // An atomic also depends on what was there before.
  if (instruction().memory.access == AccessKind::atomic && !detail().transfers.empty())
    sources.push_back(place);
  return sources;
}

void Observer::on_step(const StepEvent& event) {
  event.warp.async.complete_all(AsyncUnit::product);
  event.warp.async.complete_all(AsyncUnit::tensor_core);
  observe(event);
}

}  // namespace tcsim::sim
