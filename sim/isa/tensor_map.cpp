// Building and patching tensor maps on the device.
#include "ref/tma/tensor_map.h"

#include "sim/isa/lanewise.h"
#include "sim/isa/memory_modifiers.h"
#include "sim/machine/memory.h"

namespace tcsim::sim {
namespace {

using Descriptor = ref::TensorDescriptor;
using Edit = std::function<void(Descriptor&, u64 value)>;
constexpr u32 kMapBytes = sizeof(Descriptor::bytes);

Edit setter(Descriptor::Field field) {
  return [field](Descriptor& map, u64 value) { map.set(field, value); };
}

/// A field that has an entry for each dimension.
Edit take_indexed(Decoder& d, std::string_view field) {
  const auto index = static_cast<int>(d.immediate(1, 0, Descriptor::kMostRank - 1));
  if (field == "box_dim") return setter(Descriptor::kBox[index]);
  if (field == "global_dim") return setter(Descriptor::kDim[index]);
  if (field == "element_stride") return setter(Descriptor::kElementStride[index]);
  return [index](Descriptor& map, u64 value) {
    if (index < Descriptor::kMostRank - 1) map.set_stride(index, value);
  };
}

/// A field whose value is a constant.
Edit take_mode(Decoder& d, std::string_view field) {
  const bool blackwell = d.target().sm >= 100;
  if (field == "elemtype") {
    // PTX numbers float32_ftz before float64 and bfloat16, and the driver after them.
    const s64 number = d.immediate(1, 0, blackwell ? 15 : 12);
    const ref::TensorType& type = ref::tensor_types()[number == 8                   ? 10
                                                      : number == 9 || number == 10 ? number - 1
                                                                                    : number];
    return [&type](Descriptor& map, u64) { map.set_type(type); };
  }
  if (field == "swizzle_mode") {
    const s64 mode = d.immediate(1, 0, 4);
    if (mode == 4) d.require(ref::kRowsOf96);
    return [](Descriptor& map, u64 value) {
      map.set(Descriptor::kSwizzle, value % 4);
      map.set(Descriptor::kSwizzle96, value / 4);
    };
  }
  const auto [bits, most] = field == "interleave_layout" ? std::pair(Descriptor::kInterleave, 2)
                            : field == "fill_mode"       ? std::pair(Descriptor::kNanFill, 1)
                                                         : std::pair(Descriptor::kSwizzleAtom, 3);
  d.immediate(1, 0, most);
  if (field == "swizzle_atomicity") d.require(ref::kBlackwell);
  return setter(bits);
}

template <class EditLane>
void emit_edit(Decoder& d, const Address& address, EditLane edit) {
  d.emit([=](Warp& warp, LaneMask lanes) {
    const LocatedLanes at = begin_access(warp, lanes, address, {AccessKind::write, kMapBytes, 64});
    for_lanes(lanes, [&](int lane) {
      Descriptor map;
      std::copy_n(at[lane], kMapBytes, map.bytes.begin());
      edit(map, warp, lane);
      std::copy_n(map.bytes.begin(), kMapBytes, at[lane]);
    });
  });
}

/// The new value of the map's allocation class, if the instruction sets it. From PTX 9.5 on, a new
/// address makes the class small unless the instruction says otherwise.
std::optional<bool> take_allocation_class(Decoder& d) {
  const bool has_address = d.has("global_address");
  if (has_address && d.take("alloc_same")) return std::nullopt;
  if (d.take("alloc_large")) return true;
  if (d.take("alloc_small") || (has_address && d.version() >= 95)) return false;
  return std::nullopt;
}

void query_allocation_class(Decoder& d) {
  d.require({90, 121, "af"});
  d.take_one("b1024");
  const Address address = d.address(1, d.space("global shared::cta"));
  d.accesses(AccessKind::read, address.space, kMapBytes);
  d.emit([address, result = d.destination(0, kPredicate)](Warp& warp, LaneMask lanes) {
    const LocatedLanes at = begin_access(warp, lanes, address, {AccessKind::read, kMapBytes, 64});
    for_lanes(lanes, [&](int lane) {
      Descriptor map;
      std::copy_n(at[lane], kMapBytes, map.bytes.begin());
      warp[result][lane] = map.get(Descriptor::kLargeAllocation);
    });
  });
}

void replace(Decoder& d) {
  d.require({90, 121, "af"});
  d.take_one("tile");
  d.take_one("b1024");
  const Address address = d.address(0, d.space("global shared::cta"));
  d.accesses(AccessKind::write, address.space, kMapBytes);
  const bool has_address = d.has("global_address");
  const std::optional<bool> is_large = take_allocation_class(d);
  if (is_large && !has_address) {
    return emit_edit(d, address, [large = *is_large](Descriptor& map, const Warp&, int) {
      map.set(Descriptor::kLargeAllocation, large ? 1 : 0);
    });
  }
  const std::string_view indexed = d.take_any("box_dim global_dim global_stride element_stride");
  const std::string_view field = !indexed.empty()
                                     ? indexed
                                     : d.take_one(
                                           "global_address rank elemtype interleave_layout "
                                           "swizzle_mode swizzle_atomicity fill_mode");
  const Type t = d.type(one_of(field, {"global_address", "global_stride"}) ? "b64" : "b32");
  if (field == "global_address") d.record().form = ir::TensorMapUse::replace_address;
  const Edit edit = !indexed.empty()            ? take_indexed(d, field)
                    : field == "global_address" ? setter(Descriptor::kAddress)
                    : field == "rank" ? setter({Descriptor::kRank.first, Descriptor::kRank.bits})
                                      : take_mode(d, field);
  const Slot value = d.source(indexed.empty() ? 1 : 2, t);
  emit_edit(d, address, [=](Descriptor& map, const Warp& warp, int lane) {
    edit(map, warp.read(value, t.words(), lane));
    if (is_large) map.set(Descriptor::kLargeAllocation, *is_large ? 1 : 0);
  });
}

void copy_and_fence(Decoder& d) {
  d.require({90});
  for (const std::string_view choices :
       split("global,shared::cta,tensormap::generic,release,sync,aligned", ','))
    d.take_one(choices);
  take_scope(d, {});

  d.accesses(AccessKind::write, Space::global, kMapBytes, Proxy::tensor_map);
  d.immediate(2, kMapBytes, kMapBytes);
  d.emit(
      [to = d.address(0, Space::global), from = d.address(1, Space::shared)](Warp& warp, LaneMask) {
        const std::byte* source = begin_access(warp, 1, from, {AccessKind::read, kMapBytes, 64})[0];
        std::copy_n(source, kMapBytes,
                    begin_access(warp, 1, to, {AccessKind::write, kMapBytes, 64})[0]);
        warp.announce(SyncKind::proxy_fence, kAllLanes);
      },
      Flow::aligned);
}

}  // namespace

void add_tensor_map_instructions(InstructionSet& set) {
  set.add("tensormap.replace", replace, Operation::tensor_map_replace);
  set.add("tensormap.query.alloc_class_large", query_allocation_class, Operation::hint);
  set.add("tensormap.cp_fenceproxy", copy_and_fence, Operation::tensor_map_copy);
}

}  // namespace tcsim::sim
