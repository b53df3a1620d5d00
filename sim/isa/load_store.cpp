// ld and st, and the hints to caches.
#include "sim/isa/lanewise.h"
#include "sim/isa/memory_modifiers.h"
#include "sim/isa/vector_unit.h"
#include "sim/machine/region.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

constexpr std::string_view kMemoryTypes =
    "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64";
constexpr std::string_view kStoreSpaces =
    "global shared shared::cta shared::cluster local param param::func";
constexpr std::string_view kLoadSpaces =
    "global shared shared::cta shared::cluster local param param::func param::entry const";

/// An ld or an st: each of `slots` is one piece of memory, of a word or less.
struct Transfer {
  Address address;
  Access access;
  Type type;
  std::vector<Slot> slots;
};

/// In a 256-bit store, `_` stands for an element that is not written. Its words are kNoSlot.
std::vector<Slot> take_stored_words(Decoder& d, int width, Type type) {
  if (width * type.bytes() <= 16) return d.source_words(1, width, type, Fit::or_wider);
  std::vector<Slot> words;
  for (const ptx::Operand& item : d.items(d.operand(1), width)) {
    const Slot first = item.name == "_" ? kNoSlot : d.source(item, type, Fit::or_wider);
    for (int i = 0; i < type.words(); ++i) words.push_back(first == kNoSlot ? first : first + i);
  }
  return words;
}

Transfer take_transfer(Decoder& d, AccessKind kind) {
  const bool load = kind == AccessKind::read;
  Transfer transfer;
  d.record().memory.is_volatile = d.has("volatile");
  take_ordering(d, load ? "weak volatile relaxed acquire" : "weak volatile relaxed release",
                Ordering::weak, Scope::system);
  const bool kernel_parameter = d.has("param::entry") || (d.in_kernel() && !d.has("param::func"));
  transfer.address = d.address(load ? 1 : 0, d.space(load ? kLoadSpaces : kStoreSpaces));
  if (transfer.address.space == Space::param && !kernel_parameter)
    transfer.address.space = Space::local;

  d.take("mmio");
  d.record().memory.bypasses_l1 =
      one_of(d.take_any(load ? "ca cg cs lu cv" : "wb cg cs wt"), {"cg", "cv"});
  d.take_any("L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate");
  d.take_any("L2::evict_normal L2::evict_first L2::evict_last");
  if (load) d.take_any(kPrefetchSizes);
  const bool is_read_only = load && d.take("proxy::readonly");
  d.record().memory.non_coherent =
      load && (d.take("nc") || is_read_only || d.instruction().mnemonic == "ldu");
  take_cache_policy(d, 2);

  const int width = d.vector_width();
  const Type type = transfer.type = d.type(kMemoryTypes);
  const auto bytes = static_cast<u32>(width * type.bytes());
  if (bytes > 32) bad_input("a vector has at most 256 bits");
  if (bytes > 16) d.require({100});
  d.accesses(kind, transfer.address.space, bytes);
  transfer.access = {kind, bytes};
  transfer.slots =
      load ? d.destination_words(0, width, type, Fit::or_wider) : take_stored_words(d, width, type);
  return transfer;
}

/// Calls `use` with a value of the type of one piece.
template <class Use>
void with_piece(Type type, Use use) {
  if (type.bits == 8) return type.is_signed() ? use(s8{}) : use(u8{});
  if (type.bits == 16) return type.is_signed() ? use(s16{}) : use(u16{});
  use(u32{});
}

/// Another host thread may be writing what a strong access reads, so each element moves whole.
void copy_strongly(std::byte* to, std::byte* from, const Transfer& transfer) {
  const auto copy = [&]<class T>(T) {
    for (u32 at = 0; at < transfer.access.bytes; at += sizeof(T)) {
      const T value = std::atomic_ref(*reinterpret_cast<T*>(from + at)).load();
      std::atomic_ref(*reinterpret_cast<T*>(to + at)).store(value);
    }
  };
  return transfer.type.bits >= 64 ? copy(u64{}) : with_piece(transfer.type, copy);
}

template <class Piece>
void read_pieces(Warp& warp, int lane, const std::vector<Slot>& slots, const std::byte* from) {
  for (const Slot slot : slots) {
    Piece piece{};
    std::memcpy(&piece, from, sizeof piece);
    warp[slot][lane] = static_cast<u32>(s64{piece});
    from += sizeof piece;
  }
}

template <class Piece>
void write_pieces(const Warp& warp, int lane, const std::vector<Slot>& slots, std::byte* to) {
  for (const Slot slot : slots) {
    std::memcpy(to, &warp[slot][lane], sizeof(Piece));
    to += sizeof(Piece);
  }
}

/// Warns of a .shared::cta access whose address has rank 0 in another CTA. The access reaches the
/// thread's own CTA, though the ISA does not say so.
void check_window(const Warp& warp, LaneMask lanes, const Address& address) {
  if (address.space == Space::shared && warp.cta().rank != 0 &&
      static_cast<u32>(address_of(warp, address, std::countr_zero(lanes))) >> kRankShift == 0)
      [[unlikely]] {
    report(warp.actor(lanes), "protocol/cluster-address-as-cta");
  }
}

template <class Piece>
u32 word_at(const std::byte* at) {
  Piece piece;
  std::memcpy(&piece, at, sizeof piece);
  return static_cast<u32>(s64{piece});
}

/// Fast path of a load: fills each slot by a broadcast, a contiguous move or a gather. Returns
/// false if the general path is needed.
template <class Piece>
bool load_near(Warp& warp, LaneMask lanes, const Transfer& t) {
  return vectorized([&, lanes]() TCSIM_INLINED {
    NearAccess near;
    if (!locate_near(warp, lanes, t.address, t.access, near)) return false;
    if (near.is_announced) announce_access(warp.actor(lanes), near, t.access);
    if (near.space == Space::local) {
      const auto& bases = warp.stacks.local_memory(lanes).bases;
      for (auto at = static_cast<u32>(near.generic); const Slot slot : t.slots) {
        Lanes& to = warp[slot];
        for_lanes(lanes, [&](int lane) {
          to[lane] = word_at<Piece>(bases[lane] + (at + near.offsets[lane]));
        });
        at += sizeof(Piece);
      }
      return true;
    }
    for (const Slot slot : t.slots) {
      Lanes words;
      if (near.shape == AddressShape::uniform) {
        words.fill(word_at<Piece>(near.host));
      } else if (near.shape == AddressShape::contiguous && t.access.bytes == sizeof(Piece)) {
        for (int lane = 0; lane < kWarpSize; ++lane)
          words[lane] = word_at<Piece>(near.host + lane * sizeof(Piece));
      } else {
        for (int lane = 0; lane < kWarpSize; ++lane) words[lane] = word_at<Piece>(near[lane]);
      }
      warp.assign(slot, words, lanes);
      near.host += sizeof(Piece);
    }
    return true;
  });
}

template <class Piece>
void load_weakly(Warp& warp, LaneMask lanes, const Transfer& t) {
  check_window(warp, lanes, t.address);
  if (load_near<Piece>(warp, lanes, t)) return;
  const LocatedLanes from = begin_access(warp, lanes, t.address, t.access);
  for_lanes(lanes, [&](int lane) { read_pieces<Piece>(warp, lane, t.slots, from[lane]); });
}

/// Sets `base` from the two words of a base address.
template <class Unit>
TCSIM_INLINED inline void examine_base(Unit unit, const Warp& warp, LaneMask lanes,
                                       const Lanes* words, StridedBase& base) {
  const int leader = std::countr_zero(lanes);
  const u32 low = words[0][leader];
  const u32 high = words[1][leader];
  base.lanes = lanes;
  base.stride = lanes == kAllLanes ? words[0][1] - low : 0;
  base.bytes = {};
  const Lanes differing = lanes_of([&, stride = base.stride](int lane) {
    const u32 is_off = (lanes & kLaneBits[lane]) == 0 ? ~0U : 0U;
    return ((words[0][lane] ^ (low + lane * stride)) | (words[1][lane] ^ high)) & ~is_off;
  });
  if (!is_zero(unit, differing) || (low + u64{base.stride} * (kWarpSize - 1)) >> 32 != 0) return;
  const u64 address = low | u64{high} << 32;
  const GlobalMemory& memory = warp.grid().memory;
  const Allocation* allocation = memory.on_device_near(address);
  if (allocation == nullptr || allocation->address == memory.heap_address) return;
  const Cluster::MutedReads* muted = warp.cluster().muted_reads(allocation->address);
  if (muted == nullptr && warp.cluster().listener() != nullptr) return;
  base.offset = address - allocation->address;
  base.bytes = {allocation->bytes.data(), allocation->bytes.size()};
  base.muted = muted != nullptr ? muted->bytes : nullptr;
}

/// A loop that walks down a matrix's columns takes steps that the host's prefetcher does not
/// follow.
inline void prefetch_ahead(StridedBase& base, const std::byte* from) {
  constexpr int kSteps = 6;
  const auto now = std::bit_cast<std::uintptr_t>(from);
  const std::uintptr_t ahead = now + kSteps * (now - std::exchange(base.last_read, now));
  __builtin_prefetch(std::bit_cast<const void*>(ahead));
  __builtin_prefetch(std::bit_cast<const void*>(ahead + sizeof(Lanes) / 2));
}

/// A load of global memory, with a fast path for a StridedBase. Op::registers has its first word
/// and its base.
template <class Piece, bool kRepeatsBase>
struct StridedLoad {
  u8 entry;
  Transfer t;

  template <class Unit>
  TCSIM_INLINED bool try_first(Unit unit, const Op& op, Warp& warp, LaneMask lanes) const {
    StridedBase& base = warp.bases[entry];
    if (!kRepeatsBase) examine_base(unit, warp, lanes, warp.at_offset(op.registers[1]), base);
    const u64 offset = base.offset + t.address.offset;
    const u64 stride = base.stride;
    if (base.lanes != lanes || offset >= base.bytes.size() ||
        base.bytes.size() - offset < stride * (kWarpSize - 1) + t.access.bytes ||
        ((offset | stride) & (t.access.bytes - 1)) != 0 ||
        (base.muted != nullptr &&
         (stride != 0 || !base.muted->word_contains(offset, t.access.bytes))))
      return false;
    const std::byte* from = &base.bytes[offset];
    const u32 pieces = t.access.bytes / sizeof(Piece);
    Lanes* to = warp.at_offset(op.registers[0]);
    for (u32 i = 0;; to = &warp[t.slots[i]], from += sizeof(Piece)) {
      const auto load = [&](u64 step) {
        store_lanes(unit, *to,
                    lanes_of([&](int lane) { return word_at<Piece>(from + lane * step); }), lanes);
      };
      if (stride == 0) {
        load(0);
      } else if (stride == sizeof(Piece)) {
        prefetch_ahead(base, from);
        load(sizeof(Piece));
      } else {
        load(stride);
      }
      if (++i == pieces) return true;
    }
  }
  void operator()(Warp& warp, LaneMask lanes) const { load_weakly<Piece>(warp, lanes, t); }
};

/// Loads of constant memory make no events, so the instruction checks its variable's bounds itself.
void emit_constant_check(Body& d, const Transfer& t) {
  d.emit([t, bounds = d.instruction().accessed](Warp& warp, LaneMask lanes) {
    for_lanes(warp.checks() ? lanes : 0, [&](int lane) {
      const s64 offset = static_cast<s32>(address_of(warp, t.address, lane) - bounds.address);
      if (offset >= 0 && offset + t.access.bytes <= bounds.bytes) return;
      report(warp.actor(lane_bit(lane)), "out-of-bounds/constant-variable",
             fmt::format("a load reads offset {} of the constant variable '{}', which has {} bytes",
                         offset, bounds.variable->name, bounds.bytes));
    });
  });
}

template <class Piece>
void emit_weak_load(Body& d, const Transfer& t) {
  if (const ptx::Variable* variable = d.instruction().accessed.variable;
      variable != nullptr && variable->space == Space::constant)
    emit_constant_check(d, t);
  if (!d.instruction().may_broadcast()) {
    d.emit([t](Warp& warp, LaneMask lanes) { load_weakly<Piece>(warp, lanes, t); });
    return;
  }
  const u8 entry = d.instruction().base_entry;
  Op& op = d.instruction().repeats_base ? d.emit_vectorised(StridedLoad<Piece, true>{entry, t})
                                        : d.emit_vectorised(StridedLoad<Piece, false>{entry, t});
  op.registers = {t.slots[0], t.address.base};
}

void load(Decoder& d) {
  const Transfer t = take_transfer(d, AccessKind::read);
  const ir::MemoryEffect& effect = d.instruction().memory;
  with_piece(t.type, [&]<class Piece>(Piece) {
    // Older code polls with the loads that bypass L1.
    if (effect.order == Ordering::weak && !effect.bypasses_l1)
      return d.emit_after_passes([t](Body& body) { emit_weak_load<Piece>(body, t); });
    d.emit([t](Warp& warp, LaneMask lanes) {
      const auto lock = lock_strong_access(warp, t.address);
      const LocatedLanes from = begin_access(warp, lanes, t.address, t.access);
      for_lanes(lanes, [&](int lane) {
        std::array<u64, 4> seen{};
        auto* bytes = reinterpret_cast<std::byte*>(seen.data());
        copy_strongly(bytes, from[lane], t);
        read_pieces<Piece>(warp, lane, t.slots, bytes);
        warp.spin.last_reads[lane] = {warp.actor(lanes).op, from.generic[lane]};
        warp.spin.poll(seen[0] + 3 * seen[1] + reinterpret_cast<std::uintptr_t>(from[lane]),
                       is_global(from.generic[lane]));
      });
    });
  });
}

/// Visits lanes from the highest down, because the lowest lane wins when several store to one
/// address.
template <class Store>
void for_lanes_downwards(LaneMask lanes, Store store) {
  while (lanes != 0) {
    const int lane = kWarpSize - 1 - std::countl_zero(lanes);
    lanes ^= lane_bit(lane);
    store(lane);
  }
}

/// Warns if lanes of a weak store wrote different values to one address. Call after the store. Only
/// shared memory is read back, since no other host thread writes it.
template <class Piece>
void check_lanes_agree(const Warp& warp, LaneMask lanes, Slot slot, const NearAccess& to) {
  const Lanes& values = warp[slot];
  const int leader = std::countr_zero(lanes);
  LaneMask losers = 0;
  for_lanes(lanes, [&](int lane) {
    const u32 winner = to.space == Space::shared ? word_at<Piece>(to[lane])
                                                 : values[to.offsets[lane] == 0 ? leader : lane];
    losers |= static_cast<Piece>(winner) != static_cast<Piece>(values[lane]) ? lane_bit(lane) : 0;
  });
  if (losers != 0) report(warp.actor(losers), "race/within-store");
}

template <class Piece>
bool store_near(Warp& warp, LaneMask lanes, const Transfer& t) {
  return vectorized([&, lanes]() TCSIM_INLINED {
    NearAccess near;
    if (!locate_near(warp, lanes, t.address, t.access, near)) return false;
    if (near.is_announced) announce_access(warp.actor(lanes), near, t.access);
    const auto* bases =
        near.space == Space::local ? warp.stacks.local_memory(lanes).bases.data() : nullptr;
    for (u32 at = 0; const Slot slot : t.slots) {
      const Lanes& from = warp[slot];
      const auto put = [&](std::byte* to, int lane) {
        std::memcpy(to + at, &from[lane], sizeof(Piece));
      };
      if (bases != nullptr) {
        for_lanes(lanes, [&](int lane) {
          put(bases[lane] + (static_cast<u32>(near.generic) + near.offsets[lane]), lane);
        });
      } else if (near.shape == AddressShape::contiguous && t.access.bytes == sizeof(u32) &&
                 sizeof(Piece) == sizeof(u32)) {
        std::memcpy(near.host, from.data(), sizeof from);
      } else {
        for_lanes_downwards(lanes, [&](int lane) { put(near[lane], lane); });
      }
      at += sizeof(Piece);
    }
    if (warp.checks() && bases == nullptr && near.shape != AddressShape::contiguous)
      check_lanes_agree<Piece>(warp, lanes, t.slots[0], near);
    return true;
  });
}

void emit_store(Decoder& d, const Transfer& t) {
  with_piece(t.type, [&]<class Piece>(Piece) {
    if (d.instruction().memory.order == Ordering::weak) {
      d.emit([t](Warp& warp, LaneMask lanes) {
        check_window(warp, lanes, t.address);
        if (store_near<Piece>(warp, lanes, t)) return;
        const LocatedLanes to = begin_access(warp, lanes, t.address, t.access);
        for_lanes_downwards(lanes,
                            [&](int lane) { write_pieces<Piece>(warp, lane, t.slots, to[lane]); });
      });
      return;
    }
    d.emit([t](Warp& warp, LaneMask lanes) {
      const auto lock = lock_strong_access(warp, t.address);
      const LocatedLanes to = begin_access(warp, lanes, t.address, t.access);
      for_lanes_downwards(lanes, [&](int lane) {
        std::array<u64, 4> value{};
        write_pieces<Piece>(warp, lane, t.slots, reinterpret_cast<std::byte*>(value.data()));
        copy_strongly(to[lane], reinterpret_cast<std::byte*>(value.data()), t);
      });
    });
  });
}

void store(Decoder& d) {
  const Transfer whole = take_transfer(d, AccessKind::write);
  if (!contains(whole.slots, kNoSlot)) return emit_store(d, whole);
  d.emit([whole](Warp& warp, LaneMask lanes) {
    locate(warp, lanes, whole.address.space, addresses_of(warp, whole.address),
           {AccessKind::write, 0, whole.access.bytes});
  });
  Transfer element{
      whole.address, {AccessKind::write, static_cast<u32>(whole.type.bytes())}, whole.type, {}};
  for (auto word = whole.slots.begin(); word != whole.slots.end(); word += whole.type.words()) {
    element.slots.assign(word, word + whole.type.words());
    if (*word != kNoSlot) emit_store(d, element);
    element.address.offset += element.access.bytes;
  }
}

void store_zeros(Decoder& d) {
  d.require({100});
  d.take("weak");
  const Type t = d.register_bits(d.operand(1), 64) == 32 ? kB32 : kB64;
  d.immediate(2, 0, 0);
  d.accesses(AccessKind::write, Space::shared, 0);
  d.emit([t, address = d.address(0, d.space("shared::cta")), size = d.source(1, t)](
             Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      const auto bytes = static_cast<u32>(std::min<u64>(warp.read(size, t.words(), lane), 1 << 30));
      if (bytes % 8 != 0)
        warp.fault("misaligned/bulk-copy", lane_bit(lane),
                   fmt::format("{} bytes are not a multiple of 8", bytes));
      std::fill_n(begin_access(warp, lane_bit(lane), address, {AccessKind::write, bytes, 8})[lane],
                  bytes, std::byte{0});
    });
  });
}

// There are no caches, so hints to them are checked and do nothing.

void prefetch(Decoder& d) {
  const std::string_view level =
      d.take_one("L1 L1::32B L2 L2::evict_last L2::evict_normal tensormap");
  if (level == "tensormap") d.record().form = ir::TensorMapUse::prefetch;
  if (level == "L1::32B") d.take_one("valid_addr");
  d.address(0, d.space("global local const param"));
}

void hint_range(Decoder& d) {
  d.take_one("L2 L2::evict_normal");
  d.address(0, d.space("global"));
  d.immediate(1, 128, 128);
}

void create_policy(Decoder& d) {
  const std::string_view form = d.take_one("fractional range cvt");
  d.take_one("L2 L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged");
  d.take_any("L2::evict_first L2::evict_unchanged");
  const Type t = d.type("b64");
  if (form == "range") {
    d.address(1, d.space("global"));
    d.source(2, kU32);
    d.source(3, kU32);
  } else if (d.operand_count() > 1) {
    d.source(1, form == "cvt" ? kB64 : kF32);
  }
  emit_copy(d, d.destination(0, t), d.constant(0, 2), 2);
}

}  // namespace

void add_load_store_instructions(InstructionSet& set) {
  set.add("ld", load, Operation::load);
  set.add("ldu", load, Operation::load);
  set.add("st", store, Operation::store);
  set.add("st.bulk", store_zeros, Operation::store);
  set.add("prefetch", prefetch, Operation::hint);
  set.add("prefetchu", prefetch, Operation::hint);
  set.add("applypriority", hint_range, Operation::hint);
  set.add("discard", hint_range, Operation::hint);
  set.add("createpolicy", create_policy);
}

}  // namespace tcsim::sim
