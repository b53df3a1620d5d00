// atom and red. A warp's lanes take effect in rising order.
#include "sim/isa/lanewise.h"
#include "sim/isa/memory_modifiers.h"
#include "sim/machine/memory.h"
#include "sim/machine/reduction.h"

namespace tcsim::sim {
namespace {

/// An atomic's operands, as the slot of each element's first word.
struct Operands {
  Address address;
  Access access;
  std::vector<Slot> old;
  std::vector<Slot> b;
  Slot c = 0;
  bool compares = false;
};

/// Calls `update(lane, bytes, is_global)` for each lane. A compare-and-swap that fails only reads,
/// so each of its lanes has an event of its own.
template <class Update>
void for_each_update(Warp& warp, LaneMask lanes, const Operands& in, Update update) {
  const auto lock = lock_strong_access(warp, in.address);
  LocatedLanes at =
      locate(warp, lanes, in.address.space, addresses_of(warp, in.address), in.access);
  const bool one_by_one = in.compares && warp.cluster().listener() != nullptr;
  if (!one_by_one) announce_access(warp.actor(lanes), at, in.access);
  for_lanes(lanes, [&](int lane) {
    if (one_by_one) {
      Access access = in.access;
      if (lock.owns_lock() || !is_global(at.generic[lane])) {
        const std::array expected{warp.read(in.b[0], access.bytes > 4 ? 2 : 1, lane),
                                  access.bytes > 8 ? warp.read(in.b[0] + 2, 2, lane) : 0};
        if (std::memcmp(at[lane], expected.data(), access.bytes) != 0)
          access.kind = AccessKind::read;
      }
      LocatedLanes one = at;
      one.generic.fill(at.generic[lane]);
      if (one.shape != AddressShape::mixed) one.shape = AddressShape::uniform;
      announce_access(warp.actor(lane_bit(lane)), one, access);
    }
    if (!in.old.empty()) warp.spin.last_reads[lane] = {warp.actor(lanes).op, at.generic[lane]};
    update(lane, at[lane], is_global(at.generic[lane]));
  });
}

void emit_128(Decoder& d, const Operands& in) {
  d.require({90});
  d.emit([in](Warp& warp, LaneMask lanes) {
    const std::lock_guard lock(warp.grid().exclusive);
    for_each_update(warp, lanes, in, [&](int lane, std::byte* at, bool is_global) {
      const auto read = [&](Slot slot) {
        return std::array{warp.read(slot, 2, lane), warp.read(slot + 2, 2, lane)};
      };
      std::array<u64, 2> old{};
      std::memcpy(old.data(), at, sizeof old);
      if (!in.compares || old == read(in.b[0])) std::memcpy(at, read(in.c).data(), sizeof old);
      if (std::memcmp(at, old.data(), sizeof old) != 0)
        warp.cluster().activity.note_write(is_global);
      warp.write(in.old[0], 2, lane, old[0]);
      warp.write(in.old[0] + 2, 2, lane, old[1]);
      warp.spin.poll(old[0] + 3 * old[1], is_global);
    });
  });
}

void emit_reduction(Decoder& d, const Operands& in, const Reduction& reduction, bool returns) {
  d.emit([=](Warp& warp, LaneMask lanes) {
    const Type type = reduction.type();
    const int words = type.words();
    Listener* const listener = reduction.adds_floats() ? warp.cluster().listener() : nullptr;
    for_each_update(warp, lanes, in, [&](int lane, std::byte* at, bool is_global) {
      const u64 c = warp.read(in.c, words, lane);
      std::array<u64, 8> old{};
      for (std::size_t i = 0; i < in.b.size(); ++i) {
        const u64 b = warp.read(in.b[i], words, lane);
        if (listener != nullptr)
          listener->on_term({warp.actor(lanes), type, at + i * type.bytes(), b, is_global});
        old.at(i) = reduction.apply(at + i * type.bytes(), b, c, is_global);
        if (reduction.combine(old.at(i), b, c, is_global) != old.at(i))
          warp.cluster().activity.note_write(is_global);
      }
      for (std::size_t i = 0; i < in.old.size(); ++i) warp.write(in.old[i], words, lane, old.at(i));
      if (returns) warp.spin.poll(old[0] + 3 * reinterpret_cast<std::uintptr_t>(at), is_global);
    });
  });
}

template <bool kReturns>
void atomic(Decoder& d) {
  take_ordering(d, kReturns ? "relaxed acquire release acq_rel" : "relaxed release",
                Ordering::relaxed, Scope::gpu);
  const Space space = d.space("global shared shared::cta shared::cluster");
  const std::string_view operation = d.take_one(kReturns ? "add min max inc dec and or xor exch cas"
                                                         : "add min max inc dec and or xor");
  const int width = d.vector_width();
  const Type t = d.type("b16 b32 b64 b128 u32 u64 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64");
  if (t.is_float() && t.element_bits() == 16) d.take_one("noftz");
  const bool keeps_subnormals = t.is(Format::f32) && d.take("noftz");
  if (keeps_subnormals) d.require({90});
  const auto bytes = static_cast<u32>(width * t.bytes());
  if (width > 1) d.require({90});
  if (width > 1 && (!t.is_float() || bytes > 16))
    bad_input("a vector atomic takes only floats, and at most 128 bits");

  std::size_t index = 0;
  Operands in;
  d.accesses(AccessKind::atomic, space, bytes);
  in.access = {AccessKind::atomic, bytes};
  in.compares = d.record().memory.compares = operation == "cas";
  d.record().memory.exchanges = operation == "exch";
  if (kReturns) {
    for (const auto& item : d.items(d.operand(index++), width))
      in.old.push_back(d.destination(item, t));
  }
  in.address = d.address(index++, space);
  for (const auto& item : d.items(d.operand(index++), width)) in.b.push_back(d.source(item, t));
  in.c = in.compares ? d.source(index++, t) : in.b[0];
  take_cache_policy(d, index);

  if (t.bits < 128)
    return emit_reduction(d, in, Reduction(operation, t, !keeps_subnormals), kReturns);
  if (!one_of(operation, {"cas", "exch"})) bad_input(".b128 has only .cas and .exch");
  emit_128(d, in);
}

}  // namespace

void add_atomic_instructions(InstructionSet& set) {
  set.add("atom", atomic<true>, Operation::atomic);
  set.add("red", atomic<false>, Operation::reduction);
}

}  // namespace tcsim::sim
