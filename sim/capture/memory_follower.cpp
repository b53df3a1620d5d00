#include "ref/tma/tensor_map.h"
#include "sim/capture/followers.h"

namespace tcsim::sim {
namespace {

constexpr u32 kTensorMapBytes = sizeof(ref::TensorDescriptor::bytes);

bool is_matrix_move(const ir::Instruction& instruction) {
  return one_of(instruction.operation, {Operation::matrix_load, Operation::matrix_store});
}

/// From its first byte to its last.
u64 tensor_bytes(const ref::TensorDescriptor& map) {
  using Descriptor = ref::TensorDescriptor;
  const ref::TensorType* type = map.type();
  const bool interleaved = map.get(Descriptor::kInterleave) != 0;
  u128 bytes = map.get(Descriptor::kDim[0]) * (type == nullptr ? 8 : type->bits) / 8;
  for (int i = 1; i < std::min(map.rank(), Descriptor::kMostRank); ++i)
    bytes += u128{map.get(Descriptor::kDim[i]) - (interleaved ? 0 : 1)} * map.stride(i - 1);
  return static_cast<u64>(std::min<u128>(bytes, kMostAllocationBytes));
}

}  // namespace

void MemoryFollower::note_rows(const AccessEvent& event) {
  if (event.actor.async_id != 0 || !is_matrix_move(event.actor.instruction())) return;
  for (const Range& range : event.ranges) {
    if (is_global(range.address) && last_use_ != nullptr)
      last_use_->extent.include({range.address, range.address + range.bytes});
  }
}

PointerTracker::Touched* MemoryFollower::touched_at(u64 address) {
  if (recent_ != nullptr && recent_->allocation->holds(address, 1)) return recent_;
  const Allocation* allocation = tracker_.memory().near(address);
  if (allocation == nullptr) return nullptr;
  Touched*& known = known_[allocation];
  if (known == nullptr) known = &tracker_.touch(*allocation);
  return recent_ = known;
}

/// Of the word that has the byte at `address`.
Tag MemoryFollower::tag_at(int lane, u64 address) {
  const u64 origin = address & ~u64{7};
  const Tag own = Tag::half(origin, address / 4 % 2);
  if (is_global(address)) {
    Touched* touched = touched_at(address);
    if (touched == nullptr || !touched->allocation->holds(address, 1)) return {};
    const Allocation& allocation = *touched->allocation;
    const std::byte* memory = &allocation.bytes[address - allocation.address];
    if (touched->has_tags) {
      const std::lock_guard lock(touched->mutex);
      if (const Tag stored = touched->tags.get(address, memory)) return stored;
    }
    if (!allocation.holds(origin, sizeof(u64))) return {};
    const auto word = read_unaligned<u64>(memory - address % 8);
    return tracker_.could_be_pointer(word) &&
                   word == read_unaligned<u64>(&touched->initial[origin - allocation.address])
               ? own
               : Tag();
  }
  if (space_of(address) == Space::param)
    return tracker_.is_parameter_candidate(address) ? own : Tag();
  const MemoryTags& tags = own_tags(lane, address);
  const std::byte* memory =
      tags.words().empty() ? nullptr : bytes_at(step_.warp(), lane, address, 1);
  return memory == nullptr ? Tag() : tags.get(address, memory);
}

MemoryTags& MemoryFollower::own_tags(int lane, u64 address) {
  return space_of(address) == Space::local ? step_.local(lane) : shared_;
}

void MemoryFollower::store_tag(int lane, u64 address, u32 bytes, Tag tag, u32 value) {
  if (!is_global(address)) return own_tags(lane, address).set(address, bytes, tag, value);
  Touched* touched = touched_at(address);
  if (touched == nullptr || !(tag || touched->has_tags) ||
      !touched->allocation->holds(address, bytes))
    return;
  const std::lock_guard lock(touched->mutex);
  touched->has_tags = true;
  touched->tags.set(address, bytes, tag, value);
}

void MemoryFollower::copy_tags(int lane, u64 to, u64 from, u64 bytes) {
  const std::byte* source = bytes_at(step_.warp(), lane, from, bytes);
  for (u64 at = 0; source != nullptr && at + 4 <= bytes; at += 4) {
    if (const Tag tag = tag_at(lane, from + at))
      store_tag(lane, to + at, 4, tag, read_unaligned<u32>(source + at));
  }
}

/// Notes that an address with this tag for its high half was used for an access.
PointerUse* MemoryFollower::use(Tag tag, Extent extent, bool writes) {
  const Touched* touched = is_global(extent.first) ? touched_at(extent.first) : nullptr;
  if (touched == nullptr) return nullptr;
  const Allocation& allocation = *touched->allocation;
  u64 origin = tag.origin();
  if (tag && tag.part() != Tag::Part::high && origin != Tag::kKernel &&
      tracker_.memory().near(tracker_.value_at(origin)) != &allocation)
    origin = 0;
  const std::tuple key(origin, allocation.address, step_.number);
  if (std::exchange(last_key_, key) != key) {
    last_use_ = &facts_.uses[{origin, allocation.address}];
    last_use_->instructions.insert(step_.number);
  }
  last_use_->extent.include(extent);
  last_use_->written |= writes;
  return last_use_;
}

void MemoryFollower::use_tensor_map(int lane, u64 address, bool writes) {
  const std::byte* bytes = bytes_at(step_.warp(), lane, address, kTensorMapBytes);
  if (bytes == nullptr) return;
  ref::TensorDescriptor map;
  std::copy_n(bytes, kTensorMapBytes, map.bytes.begin());
  const Tag tag = tag_at(lane, address + 4);
  if (!tag && step_.instruction().operation == Operation::hint) return;
  const u64 first = map.get(ref::TensorDescriptor::kAddress);
  PointerUse* tensor = use(tag, {first, first + tensor_bytes(map)}, writes);
  if (tensor == nullptr) return;
  if (!tensor->tensor_map) tensor->tensor_map = map.bytes;
  if (tag.origin() == address) facts_.tensor_maps.insert(address);
}

/// How many bytes a lane accesses through a memory operand.
u32 MemoryFollower::bytes_through(const ir::Operand& operand, int lane) const {
  using enum Operation;
  const ir::Instruction& current = step_.instruction();
  if (current.operation == hint || is_matrix_move(current)) return 1;
  if (one_of(current.operation, {bulk_load, bulk_store, bulk_reduction}))
    return word_of(step_.warp(), current.operand(2)[0], lane);
  if (current.operation != async_copy || operand.position == 0 || current.operand_count < 4)
    return current.memory.bytes;
  const ir::Operand& size = current.operand(3)[0];
  const u32 value = word_of(step_.warp(), size, lane);
  if (size.bits == 1) return (value != 0) != size.negated ? 0 : current.memory.bytes;
  return size.bits == 32 ? std::min(value, current.memory.bytes) : current.memory.bytes;
}

void MemoryFollower::follow() {
  using enum Operation;
  const ir::Instruction& current = step_.instruction();
  std::array<std::array<u64, kWarpSize>, 2> addresses{};
  const std::optional<u32> map_position = tensor_map_position(current);
  for (const ir::Operand& operand : current.operands) {
    if (operand.role != ir::Operand::Role::address || operand.position > 1) continue;
    if (is_matrix_move(current) && operand.space == Space::shared) continue;
    if (map_position && operand.position != *map_position) continue;
    const auto& each = addresses.at(operand.position) =
        tracker_.index().addresses(step_.warp(), step_.lanes, step_.entry, operand);
    const bool is_map = map_position || current.is(ir::TensorMapUse::prefetch);
    const bool writes =
        current.operation == atomic || (operand.position == 0 && current.operation != hint);
    for_lanes(step_.lanes, [&](int lane) {
      const u32 bytes = is_map ? kTensorMapBytes : bytes_through(operand, lane);
      const u64 address = each[lane];
      if (bytes != 0 && is_global(address)) {
        const Tag tag =
            operand.bits == 64 || !operand.is_register() ? step_.tag_of(operand, 1, lane) : Tag();
        if (tag || current.operation != hint)
          use(tag, {address, address + bytes}, writes && !is_map);
      }
      if (is_map) use_tensor_map(lane, address, writes);
    });
  }
  if (map_position || is_matrix_move(current) || current.operation == hint)
    return step_.clear_results();
  for_lanes(step_.lanes,
            [&](int lane) { move_tags(lane, addresses[0][lane], addresses[1][lane]); });
}

/// The addresses are those of the first two operands.
void MemoryFollower::move_tags(int lane, u64 first, u64 second) {
  using enum Operation;
  const ir::Instruction& current = step_.instruction();
  switch (current.operation) {
    case load:
      return load_tags(lane, second);
    case store:
    case async_store:
      return store_tags(lane, first, 1);
    case atomic:
      return exchange_tags(lane, second);
    case async_copy:
    case bulk_load:
    case bulk_store:
      return copy_tags(lane, first, second, bytes_through(current.operand(1)[0], lane));
    case tensor_map_copy:
      if (lane == 0) copy_tags(lane, first, second, sizeof(u64));
      if (lane == 0) facts_.written_tensor_maps.insert(first);
      return;
    case tensor_map_replace:
      if (current.is(ir::TensorMapUse::replace_address)) store_tags(lane, first, 1);
      if (is_global(first)) facts_.written_tensor_maps.insert(first);
      return;
    default:
      for (const Slot slot : step_.flow().written) step_.registers().clear(slot, lane_bit(lane));
  }
}

/// Calls `visit(item, word, offset, bytes)` for each piece of memory that an operand has.
template <class Visit>
void MemoryFollower::for_each_piece(std::size_t position, Visit visit) const {
  if (step_.instruction().types.empty()) return;
  const Type type = step_.instruction().types.back();
  const auto bytes = static_cast<u32>(std::min(type.bytes(), 4));
  u32 offset = 0;
  for (const ir::Operand& item : step_.instruction().operand(position)) {
    for (int word = 0; word < type.words(); ++word, offset += bytes)
      visit(item, word, offset, bytes);
  }
}

void MemoryFollower::load_tags(int lane, u64 address) {
  for (const Slot slot : step_.flow().written) step_.registers().clear(slot, lane_bit(lane));
  for_each_piece(0, [&](const ir::Operand& item, int word, u32 offset, u32 bytes) {
    const Tag tag = tag_at(lane, address + offset);
    if (tag && item.is_register())
      step_.registers().set(item.slot + word, lane_bit(lane), bytes == 4 ? tag : tag.derived());
  });
}

void MemoryFollower::store_tags(int lane, u64 address, std::size_t position) {
  for_each_piece(position, [&](const ir::Operand& item, int word, u32 offset, u32 bytes) {
    if (!item.is_register()) return store_tag(lane, address + offset, bytes, {}, 0);
    store_tag(lane, address + offset, bytes, step_.tag_of(item, word, lane),
              step_.warp()[item.slot + word][lane]);
  });
}

/// The result may take the register of the value that is stored.
void MemoryFollower::exchange_tags(int lane, u64 address) {
  const bool compares = step_.instruction().memory.compares;
  const std::byte* memory = bytes_at(step_.warp(), lane, address, step_.instruction().memory.bytes);
  if (memory == nullptr) return;
  std::vector<std::pair<Slot, Tag>> loaded;
  for_each_piece(0, [&](const ir::Operand& item, int word, u32 offset, u32 bytes) {
    if (item.is_register())
      loaded.emplace_back(item.slot + word, bytes == 4 ? tag_at(lane, address + offset) : Tag());
  });
  bool stores = compares || step_.instruction().memory.exchanges;
  for_each_piece(2, [&](const ir::Operand& item, int word, u32 offset, u32 bytes) {
    if (!compares) return;
    facts_.relate(tag_at(lane, address + offset), step_.tag_of(item, word, lane));
    const u32 wanted = item.is_register() ? step_.warp()[item.slot + word][lane]
                                          : static_cast<u32>(item.value >> 32 * (word % 2));
    stores &= std::memcmp(memory + offset, &wanted, bytes) == 0;
  });
  if (stores) store_tags(lane, address, compares ? 3 : 2);
  for (const auto& [slot, tag] : loaded) step_.registers().set(slot, lane_bit(lane), tag);
}

}  // namespace tcsim::sim
