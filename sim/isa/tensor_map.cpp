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
    if (mode == 4) d.require({103, 103, "a"});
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

void replace(Decoder& d) {
  d.require({90, 121, "af"});
  d.take_one("tile");
  d.take_one("b1024");
  const Address address = d.address(0, d.space("global shared::cta"));
  d.accesses(AccessKind::write, address.space, kMapBytes);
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
  d.emit([=, value = d.source(indexed.empty() ? 1 : 2, t)](Warp& warp, LaneMask lanes) {
    const LocatedLanes at = begin_access(warp, lanes, address, {AccessKind::write, kMapBytes, 64});
    for_lanes(lanes, [&](int lane) {
      Descriptor map;
      std::copy_n(at[lane], kMapBytes, map.bytes.begin());
      edit(map, warp.read(value, t.words(), lane));
      std::copy_n(map.bytes.begin(), kMapBytes, at[lane]);
    });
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
  set.add("tensormap.cp_fenceproxy", copy_and_fence, Operation::tensor_map_copy);
}

}  // namespace tcsim::sim
