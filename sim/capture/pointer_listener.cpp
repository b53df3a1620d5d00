// The pointer tracker's listener for one cluster. flow::Tracker moves the tags; this file says
// which loaded words get one, and records what the tagged addresses are used for.
#include "ref/tma/tensor_map.h"
#include "sim/capture/pointer_tracker.h"

namespace tcsim::sim {
namespace {

using flow::Transfer;
using TagRegisters = flow::RegisterLabels<Tag>;

constexpr u32 kTensorMapBytes = sizeof(ref::TensorDescriptor::bytes);

/// The distance from a tensor's first byte to its end.
u64 tensor_bytes(const ref::TensorDescriptor& map) {
  using Descriptor = ref::TensorDescriptor;
  const ref::TensorType* type = map.type();
  const bool interleaved = map.get(Descriptor::kInterleave) != 0;
  u128 bytes = map.get(Descriptor::kDim[0]) * (type == nullptr ? 8 : type->bits) / 8;
  for (int i = 1; i < std::min(map.rank(), Descriptor::kMostRank); ++i)
    bytes += u128{map.get(Descriptor::kDim[i]) - (interleaved ? 0 : 1)} * map.stride(i - 1);
  return static_cast<u64>(std::min<u128>(bytes, kMostAllocationBytes));
}

/// Maps a generic address in the constant window to the global memory behind it.
u64 resolve_constant(const Program& program, u64 address) {
  const u64 offset = address - window_of(Space::constant);
  return offset < kWindowBytes ? program.constant_bank + offset : address;
}

/// The `count` bytes at a generic address, or null if a lane has no such memory.
const std::byte* bytes_at(Warp& warp, int lane, u64 address, u64 count) {
  const Space space = space_of(address);
  u64 offset = address - window_of(space);
  std::span<const std::byte> memory;
  if (space == Space::param) {
    memory = warp.grid().parameters;
  } else if (space == Space::local) {
    memory = warp.stacks.bytes_of(lane);
  } else if (space == Space::cluster_shared) {
    const auto& ctas = warp.cluster().ctas();
    if (offset >> kRankShift < ctas.size()) memory = ctas[offset >> kRankShift].shared;
    offset = in_cta(offset, 0);
  } else if (const Allocation* allocation = warp.grid().memory.near(address)) {
    memory = allocation->bytes;
    offset = address - allocation->address;
  }
  return offset < memory.size() && count <= memory.size() - offset ? &memory[offset] : nullptr;
}

u64 value_of(const Warp& warp, const ir::Operand& operand, int lane) {
  return operand.is_register() ? warp.read(operand.slot, operand.words(), lane) : operand.value;
}

/// How many bytes a lane accesses through a memory operand. A wmma's extent comes with its event.
u64 bytes_through(const StepEvent& event, const ir::Operand& operand, int lane) {
  using enum Operation;
  const ir::Instruction& in = event.actor.instruction();
  if (one_of(in.operation, {hint, matrix_load, matrix_store})) return 1;
  if (is_bulk_copy(in.operation)) return value_of(event.warp, in.operand(2)[0], lane);
  if (in.operation != async_copy || operand.position == 0 || in.operand_count < 4)
    return in.memory.bytes;
  const ir::Operand& size = in.operand(3)[0];
  const u64 value = value_of(event.warp, size, lane);
  if (size.bits == 1) return (value != 0) != size.negated ? 0 : in.memory.bytes;
  return size.bits == 32 ? std::min<u64>(value, in.memory.bytes) : in.memory.bytes;
}

Tag tag_of(const TagRegisters& registers, const ir::Operand& operand, int word, int lane) {
  if (operand.is_register())
    return word < operand.words() ? Tag::of(registers[operand.slot + word][lane]) : Tag();
  const bool is_address = operand.variable != nullptr || operand.function != nullptr;
  return is_address ? Tag::half(Tag::kKernel, word) : Tag();
}

/// The tags of an address that the kernel makes itself.
flow::ValueLabels<Tag> own_address(LaneMask lanes) {
  const Tag low = Tag::half(Tag::kKernel, 0);
  const Tag high = Tag::half(Tag::kKernel, 1);
  return {{lanes, {low, low, low, low}}, {lanes, {high, high, high, high}}};
}

}  // namespace

class PointerTracker::ClusterListener final : public flow::Tracker<Tag> {
 public:
  ClusterListener(PointerTracker& launch, const Cluster& own) : Tracker(own), launch_(launch) {}
  ClusterListener(const ClusterListener&) = delete;
  ClusterListener& operator=(const ClusterListener&) = delete;
  ~ClusterListener() override {
    const std::lock_guard lock(launch_.mutex_);
    launch_.facts_.merge(facts_);
  }

  /// Tensor copies and TMEM carry no pointers, and their details are costly.
  bool wants_details() const override { return is_plain_copy_; }
  void on_tmem(const TmemEvent& /*event*/) override {}

  void on_access(const AccessEvent& event) override {
    using enum Operation;
    Tracker::on_access(event);
    const Operation operation = event.actor.instruction().operation;
    for (const Range& range : event.ranges) {
      if (one_of(operation, {matrix_load, matrix_store})) {
        if (is_global(range.address) && last_use_ != nullptr)
          last_use_->extent.include({range.address, range.address + range.bytes});
      } else if (one_of(operation, {tensor_map_copy, tensor_map_replace})) {
        edit_tensor_map(event, range);
      } else if (event.kind == AccessKind::write && !is_load_or_store(operation)) {
        write_tags(range.address, range.bytes, {});
      }
    }
  }

  void on_copy(const CopyEvent& event) override {
    if (!is_plain_copy_) return;
    for (const CopyEvent::Piece& piece : event.pieces) copy_tags(piece.to, piece.from, piece.bytes);
  }

 private:
  bool on_instruction(const StepEvent& event, TagRegisters& registers) override {
    using enum Operation;
    const ir::Instruction& in = event.actor.instruction();
    actor_ = event.actor;
    is_plain_copy_ = one_of(in.operation, {async_copy, bulk_load, bulk_store}) &&
                     !in.tensor_map_position().has_value();
    if (makes_address(in)) {
      registers.write(in.operand(0), own_address(event.actor.lanes), event.actor.lanes);
      return true;
    }
    if (in.operation == compare && !in.types.back().is_float()) {
      const ir::Operand& left = in.operand(1)[0];
      const ir::Operand& right = in.operand(2)[0];
      const int top = in.types.back().words() - 1;
      for_lanes(registers.has_labels(left) ? event.actor.lanes : 0, [&](int lane) {
        facts_.related.relate(tag_of(registers, left, top, lane),
                              tag_of(registers, right, top, lane));
      });
    } else if (const auto* form = std::get_if<ir::Call>(&in.form)) {
      const ir::Operand& target = in.operand(form->results.empty() ? 0 : 1)[0];
      for_lanes(form->callee == nullptr ? event.actor.lanes : 0, [&](int lane) {
        facts_.called.insert(tag_of(registers, target, 0, lane).origin());
      });
    } else if (in.operand_count != 0 && !is_lanewise(in.operation)) {
      use_addresses(event, registers);
    }
    return false;
  }

  Tag derive(const flow::ResultByte<Tag>& result) override {
    return derive_tag(result, facts_.related);
  }

  Value load(const Transfer& from) override {
    const ir::Instruction& in = from.actor.instruction();
    if (in.operation == Operation::matrix_load) return {};
    const u32 words = ceil_div(from.bytes, 4U);
    std::vector<Tag> tags;
    for (std::size_t piece = 0; piece < from.addresses.size(); ++piece) {
      for (u32 word = 0; word < words && from.addresses[piece] != 0; ++word) {
        const Tag tag = tag_at(from.addresses[piece] + u64{4} * word);
        if (!tag) continue;
        tags.resize(words * from.addresses.size());
        tags[piece * words + word] = tag;
        if (!in.memory.compares) continue;
        facts_.related.relate(tag, tag_of(registers_of(from.actor), in.operand(2)[0],
                                          static_cast<int>(word), static_cast<int>(piece)));
      }
    }
    if (tags.empty()) return {};
    const bool is_narrow = !in.types.empty() && in.types.back().bits < 32;
    return from.gather<Tag>([&](Transfer::Offset at) {
      const Tag tag = tags[at.piece * words + at.bit / 32];
      return is_narrow ? tag.derived() : tag;
    });
  }

  void store(const Transfer& to, std::vector<Tag> tags) override {
    // An address that an atomic adds to is still that address.
    const ir::MemoryEffect& effect = to.actor.instruction().memory;
    if (effect.access == AccessKind::atomic && !effect.compares && !effect.exchanges) return;
    for (std::size_t piece = 0; piece < to.addresses.size(); ++piece) {
      if (to.addresses[piece] == 0) continue;
      write_tags(to.addresses[piece], to.bytes,
                 tags.empty() ? std::span<Tag>() : std::span(tags).subspan(piece * to.bytes));
    }
  }

  Value call_runtime(const StepEvent& event, const ir::Call& call,
                     const std::vector<Value>& arguments) override {
    const std::string_view name = call.callee->name;
    if (name == "malloc") return own_address(event.actor.lanes);
    for_lanes(name == "free" || name == "vprintf" ? event.actor.lanes : 0, [&](int lane) {
      const auto argument = [&](std::size_t index) -> u64 {
        const ir::ValueLocation& at = call.arguments.at(index);
        if (at.slot != kNoSlot) return event.warp.read(at.slot, at.bytes > 4 ? 2 : 1, lane);
        const std::byte* bytes =
            bytes_at(event.warp, lane, flow::frame_address(event.warp, lane, at), sizeof(u64));
        return bytes == nullptr ? 0 : read_unaligned<u64>(bytes);
      };
      const Tag first = arguments.at(0).size() < 2 ? Tag() : Tag::of(arguments[0][1][lane]);
      if (name == "vprintf") return use_strings(event.warp, lane, first, argument(0), argument(1));
      facts_.frees_older_block |= argument(0) != 0 && first.origin() != Tag::kKernel;
    });
    return {};
  }

  Touched* touched_at(u64 address) {
    if (recent_ != nullptr && recent_->allocation->holds(address, 1)) return recent_;
    const Allocation* allocation = launch_.dispatch_.memory.near(address);
    if (allocation == nullptr) return nullptr;
    Touched*& known = known_[allocation];
    if (known == nullptr) known = &launch_.touch(*allocation);
    return recent_ = known;
  }

  /// The tag of the word that has the byte at `address`: the tag that was stored there, or else its
  /// own, if it still holds what it did before the launch and that could be a pointer.
  Tag tag_at(u64 address) {
    address = resolve_constant(launch_.dispatch_.program, address);
    const u64 origin = address & ~u64{7};
    const Tag own = Tag::half(origin, address / 4 % 2);
    if (address - window_of(Space::param) < kWindowBytes)
      return launch_.is_parameter_candidate(address) ? own : Tag();
    if (!is_global(address)) return Tag::of(on_chip_.word_at(address));
    Touched* touched = touched_at(address);
    if (touched == nullptr) return {};
    if (touched->has_tags) {
      const std::lock_guard lock(touched->mutex);
      if (const Tag stored = Tag::of(touched->tags.word_at(address))) return stored;
    }
    const Allocation& allocation = *touched->allocation;
    if (!allocation.holds(origin, sizeof(u64))) return {};
    const auto word = read_unaligned<u64>(&allocation.bytes[origin - allocation.address]);
    const bool is_candidate =
        launch_.could_be_pointer(word) &&
        word == read_unaligned<u64>(&touched->initial[origin - allocation.address]);
    return is_candidate ? own : Tag();
  }

  void write_tags(u64 address, u64 bytes, std::span<const Tag> tags) {
    if (!is_global(address)) return on_chip_.write(address, bytes, tags);
    Touched* touched = touched_at(address);
    if (touched == nullptr || (tags.empty() && !touched->has_tags)) return;
    const std::lock_guard lock(touched->mutex);
    touched->has_tags = true;
    touched->tags.write(address, bytes, tags);
  }

  void copy_tags(u64 to, u64 from, u64 bytes) {
    for (u64 at = 0; at + 4 <= bytes; at += 4) {
      if (const Tag tag = tag_at(from + at)) write_tags(to + at, 4, std::array{tag, tag, tag, tag});
    }
  }

  /// A tensor map starts with its tensor's address, and no other field of it can be a pointer.
  void edit_tensor_map(const AccessEvent& event, const Range& range) {
    const ir::Instruction& in = event.actor.instruction();
    if (event.kind == AccessKind::read) {
      copied_map_ = range.address;
      return;
    }
    for (u64 at = 0; at < range.bytes; at += kTensorMapBytes) {
      const u64 map = range.address + at;
      if (is_global(map)) facts_.written_tensor_maps.insert(map);
      if (in.operation == Operation::tensor_map_copy) {
        write_tags(map, sizeof(u64), {});
        copy_tags(map, copied_map_, sizeof(u64));
      }
      for (int word = 0; word < 2 && in.is(ir::TensorMapUse::replace_address); ++word) {
        // Lanes whose maps are adjacent share a range.
        const int lane = range.lane + static_cast<int>(at / kTensorMapBytes);
        const Tag tag = tag_of(registers_of(event.actor), in.operand(1)[0], word, lane);
        write_tags(map + u64{4} * word, 4, std::array{tag, tag, tag, tag});
      }
    }
  }

  /// Addresses are worked out here, and not taken from events, since a prefetch or an access that
  /// faults has no event, and its pointer must still be found.
  void use_addresses(const StepEvent& event, const TagRegisters& registers) {
    using enum Operation;
    const ir::Instruction& in = event.actor.instruction();
    if (!transfers_data(in.operation) &&
        !one_of(in.operation, {tensor_map_replace, tensor_map_copy, hint}))
      return;
    const std::optional<u32> map_position = in.tensor_map_position();
    const bool is_map = map_position || in.is(ir::TensorMapUse::prefetch);
    for (const ir::Operand& operand : in.operands) {
      const Space space = operand.variable != nullptr ? operand.variable->space : operand.space;
      if (operand.role != ir::Operand::Role::address || operand.position > 1 ||
          operand.position != map_position.value_or(operand.position) ||
          !(is_map || one_of(space, {Space::generic, Space::global, Space::constant})))
        continue;
      const Program& program = event.warp.program();
      const u64 offset = window_of(space) + operand.value +
                         (operand.variable != nullptr ? program.addresses.at(operand.variable) : 0);
      const bool writes = in.operation == atomic || (operand.position == 0 && in.operation != hint);
      for_lanes(event.actor.lanes, [&](int lane) {
        const u64 address = resolve_constant(
            program, offset + (operand.is_register() ? value_of(event.warp, operand, lane) : 0));
        const u64 bytes = is_map ? kTensorMapBytes : bytes_through(event, operand, lane);
        const Tag tag = tag_of(registers, operand, 1, lane);
        if (bytes != 0 && (tag || in.operation != hint))
          use(tag, {address, address + bytes}, writes && !is_map);
        if (is_map) use_tensor_map(event.warp, lane, address, writes);
      });
    }
  }

  /// Records an access through an address whose high half has `tag`.
  PointerUse* use(Tag tag, Extent extent, bool writes) {
    const Touched* touched = is_global(extent.first) ? touched_at(extent.first) : nullptr;
    if (touched == nullptr) return nullptr;
    const Allocation& allocation = *touched->allocation;
    u64 origin = tag.origin();
    if (tag && tag.part() != Tag::Part::high && origin != Tag::kKernel &&
        launch_.dispatch_.memory.near(launch_.value_at(origin)) != &allocation)
      origin = 0;
    const std::tuple key(origin, allocation.address, actor_.op);
    if (std::exchange(last_key_, key) != key) {
      last_use_ = &facts_.uses[{origin, allocation.address}];
      last_use_->instructions.insert(launch_.index_.number_of(actor_));
    }
    last_use_->extent.include(extent);
    last_use_->written |= writes;
    return last_use_;
  }

  void use_tensor_map(Warp& warp, int lane, u64 address, bool writes) {
    const std::byte* bytes = bytes_at(warp, lane, address, kTensorMapBytes);
    if (bytes == nullptr) return;
    ref::TensorDescriptor map;
    std::copy_n(bytes, kTensorMapBytes, map.bytes.begin());
    const Tag tag = tag_at(address + 4);
    if (!tag && actor_.instruction().operation == Operation::hint) return;
    const u64 first = map.get(ref::TensorDescriptor::kAddress);
    PointerUse* tensor = use(tag, {first, first + tensor_bytes(map)}, writes);
    if (tensor == nullptr) return;
    if (!tensor->tensor_map) tensor->tensor_map = map.bytes;
    if (tag.origin() == address) facts_.tensor_maps.insert(address);
  }

  /// Records vprintf's reads of its format, and of each argument at `next` that it prints with %s.
  void use_strings(Warp& warp, int lane, Tag format_tag, u64 format, u64 next) {
    const auto read = [&](Tag tag, u64 address) {
      std::string text;
      for (const std::byte* at = nullptr;
           (at = bytes_at(warp, lane, address + text.size(), 1)) != nullptr && *at != std::byte{0};)
        text += static_cast<char>(*at);
      use(tag, {address, address + text.size() + 1}, false);
      return text;
    };
    const std::string text = read(format_tag, format);
    for (std::size_t at = text.find('%'); at != std::string::npos; at = text.find('%', at + 1)) {
      const std::size_t end = text.find_first_not_of("#0- +123456789.*hlzjt", at + 1);
      if (end == std::string::npos) return;
      const std::string_view specification(&text[std::exchange(at, end)], &text[end] + 1);
      if (text[end] == '%') continue;
      const u64 bytes = specification.find_first_of("lzjtspeEfFgGaA") == std::string::npos ? 4 : 8;
      next = round_up<u64>(next + 4 * std::ranges::count(specification, '*'), bytes) + bytes;
      const std::byte* word = bytes_at(warp, lane, next - bytes, bytes);
      if (text[end] == 's' && word != nullptr)
        read(tag_at(flow::thread_address(warp, lane, next - 4)), read_unaligned<u64>(word));
    }
  }

  PointerTracker& launch_;
  PointerFacts facts_;
  flow::MemoryLabels<Tag> on_chip_;  ///< Shared and local memory.
  Actor actor_;                      ///< The running instruction.
  bool is_plain_copy_ = false;       ///< Whether that is a copy with no tensor map.
  u64 copied_map_ = 0;               ///< The source of the running tensormap.cp_fenceproxy.

  // Caches, which spare most accesses a search.
  std::unordered_map<const Allocation*, Touched*> known_;
  Touched* recent_ = nullptr;
  std::tuple<u64, u64, const Op*> last_key_;
  PointerUse* last_use_ = nullptr;
};

std::unique_ptr<Listener> PointerTracker::make_listener(Cluster& cluster) {
  return std::make_unique<ClusterListener>(*this, cluster);
}

}  // namespace tcsim::sim
