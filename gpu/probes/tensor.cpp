// Probes of tensor copies. A case is one copy, with a tensor map of its own.
#include "gpu/probes/probe.h"
#include "gpu/probes/tensor_maps.h"

namespace tcsim::gpu {
namespace {

using Mode = ref::TensorAccess::Mode;
using Map = ref::TensorDescriptor;

constexpr u32 kMaps = 24;  // Older drivers take 4 KiB of parameters.

/// The word offsets of the fields in the "control" buffer.
enum Control {
  kCoordinates = 0,
  kOffsets = 5,
  kTile = 8,
  kTransactionBytes,
  kStart,
  kModes,
  kDims = 15,
  kBox = 20,
  kSteps = 25,
  kStrides = 30,
  kWords = 34
};

struct Form {
  ref::TensorAccess access;
  std::string_view reduction{};
  bool built_on_device = false;
  BlackwellFeature feature = BlackwellFeature::none;
  bool overrides_address = false;
  bool overrides_shape = false;

  /// The most bytes that the tensor or the tile may take.
  u32 room() const { return access.mode == Mode::im2col_w_128 ? 20 << 10 : 6 << 10; }
  u32 image_bytes() const { return room() + 1024; }

  std::string name() const {
    constexpr std::array<std::string_view, 4> kFeatures{
        "", " with swizzle atoms", " with the 96-byte swizzle", " of 4- and 6-bit elements"};
    return fmt::format("{}{}{}", opcode(), built_on_device ? " built on the device" : "",
                       kFeatures.at(static_cast<std::size_t>(feature)));
  }

  std::string opcode() const { return plain_opcode() + overrides(); }

  std::string overrides() const {
    if (!overrides_address) return "";
    return fmt::format(".override::global_address{}{}",
                       overrides_shape ? ".override::global_dim" : "",
                       overrides_shape && access.rank > 1 ? "_stride" : "");
  }

  std::string plain_opcode() const {
    constexpr std::array<std::string_view, 10> kModeNames{
        "tile",           "tile",      "tile::gather4",     "tile::scatter4", "im2col",
        "im2col_no_offs", "im2col::w", "im2col_no_offs::w", "im2col::w::128", ""};
    const std::string_view mode =
        kModeNames.at(2 * static_cast<int>(access.mode) + (access.stores ? 1 : 0));
    if (!access.stores)
      return fmt::format(
          "cp.async.bulk.tensor.{}d.shared::cta.global.{}.mbarrier::complete_tx::bytes",
          access.rank, mode);
    if (reduction.empty())
      return fmt::format("cp.async.bulk.tensor.{}d.global.shared::cta.{}.bulk_group", access.rank,
                         mode);
    return fmt::format("cp.reduce.async.bulk.tensor.{}d.global.shared::cta.{}.{}.bulk_group",
                       access.rank, reduction, mode);
  }

  bool takes(const ref::TensorType& type, Arch arch) const {
    if (feature == BlackwellFeature::sub_byte_store)
      return type.bits < 8 && (type.bits == 6 || !type.is_padded());
    if (type.bits < 8)
      return arch >= Arch::sm_100a && !access.stores && !built_on_device && !overrides_shape &&
             feature == BlackwellFeature::none;
    if (reduction.empty()) return true;
    if (one_of(reduction, {"inc", "dec"})) return type.ptx == "u32";
    if (reduction == "add") return type.is_float() || one_of(type.ptx, {"u32", "s32", "u64"});
    if (one_of(reduction, {"min", "max"}))
      return type.is_float() ? type.bits == 16 : type.bits >= 32;
    return one_of(type.ptx, {"u32", "s32", "u64"});
  }
};

/// The fields that tensormap.replace takes only as constants, in the order of the words from kModes
/// on, and how many values each has.
constexpr std::array<std::pair<std::string_view, int>, 4> kModeFields{
    {{"elemtype", 13}, {"interleave_layout", 3}, {"swizzle_mode", 4}, {"fill_mode", 2}}};

void build_map(ProbeWriter& ptx, const Form& form) {
  const auto replace = [&](std::string_view guard, std::string_view field, int bits,
                           const std::string& operands) {
    ptx.line("@{} tensormap.replace.tile.{}.shared::cta.b1024.b{} [%y], {};", guard, field, bits,
             operands);
  };
  ptx.line(
      "add.u32 %y, %smem, {}; mad.lo.u32 %x, %t, 4, %y; st.shared.b32 [%x], 0; bar.warp.sync -1;",
      form.image_bytes() + 128);
  ptx.line("mad.wide.u32 %at, %w{}, 1, %{}_at;", int{kStart}, form.access.stores ? "d" : "a");
  replace("%first", "global_address", 64, "%at");
  replace("%first", "rank", 32, std::to_string(form.access.rank - 1));
  for (int i = 0; i < form.access.rank; ++i) {
    for (const auto& [field, word] :
         {std::pair("global_dim", kDims), {"box_dim", kBox}, {"element_stride", kSteps}}) {
      replace("%first", field, 32, fmt::format("{}, %w{}", i, word + i));
    }
    if (i == 0) continue;
    ptx.line("cvt.u64.u32 %at, %w{};", kStrides + i - 1);
    replace("%first", "global_stride", 64, fmt::format("{}, %at", i - 1));
  }
  for (std::size_t i = 0; i < kModeFields.size(); ++i) {
    for (int value = 0; value < kModeFields.at(i).second; ++value) {
      ptx.line("setp.eq.and.u32 %more, %w{}, {}, %first;", kModes + i, value);
      replace("%more", kModeFields.at(i).first, 32, std::to_string(value));
    }
  }
  if (form.feature == BlackwellFeature::swizzle_96) replace("%first", "swizzle_mode", 32, "4");
  ptx.line("bar.warp.sync -1; mov.b64 %map, %built_at;");
  ptx.line(
      "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
      "[%map], [%y], 128;");
  ptx.line("fence.proxy.tensormap::generic.acquire.gpu [%map], 128;");
}

/// Computes the operands that override the map's fields, and returns them.
std::string write_overrides(ProbeWriter& ptx, const Form& form) {
  if (!form.overrides_address) return "";
  const int rank = form.access.rank;
  ptx.line("mad.wide.u32 %at, %w{}, 1, %{}_at;", int{kStart}, form.access.stores ? "d" : "a");
  if (!form.overrides_shape) return "%at, ";
  ptx.line(".reg .b8 %size<{0}>; .reg .b32 %stride<{0}>; mov.b16 %h0, 0;", rank);
  for (int i = 0; i < rank; ++i) {
    ptx.line("sub.u32 %y, %w{}, 1; cvt.u8.u32 %size{}, %y;", kDims + i, i);
    if (i > 0) ptx.line("shr.u32 %stride{}, %w{}, 4;", i, kStrides + i - 1);
  }
  return fmt::format("%at, {}, {}", numbered("size", 0, rank),
                     rank == 1 ? "" : numbered("stride", 1, rank - 1) + ", %h0, ");
}

void write_kernel(ProbeWriter& ptx, const Form& form, Arch arch) {
  const ref::TensorAccess& access = form.access;
  ptx.copy_to_shared(access.stores ? "a" : "d");
  ptx.make_barrier(form.image_bytes());
  ptx.line(".reg .b32 %w<{}>; .reg .b16 %h<3>;", int{kWords});
  for (int i = 0; i < kWords; ++i) ptx.line("ld.global.b32 %w{}, [%control_at+{}];", i, 4 * i);
  for (int i = 0; i < 3; ++i) ptx.line("cvt.u16.u32 %h{}, %w{};", i, kOffsets + i);
  if (form.built_on_device) build_map(ptx, form);
  ptx.line("add.u32 %x, %smem, %w{};", int{kTile});
  const std::string tensor =
      fmt::format("[%map, {}{}]", write_overrides(ptx, form),
                  numbered("w", 0, access.mode == Mode::four_rows ? 5 : access.rank));
  if (access.stores) {
    ptx.line("@%first {} {}, [%x];", form.opcode(), tensor);
    return ptx.line("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
  }
  const std::string offsets =
      access.is_im2col() ? ", " + numbered("h", 0, access.is_wide() ? 2 : access.rank - 2) : "";
  if (one_of(access.mode, {Mode::tile, Mode::im2col}) ||
      ref::kDatacenterBlackwell.includes(ref::chip(arch).target)) {
    ptx.line("@%first cp.async.bulk.prefetch.tensor.{}d.L2.global.{}{} {}{};", access.rank,
             split(form.opcode(), '.')[7], form.overrides(), tensor, offsets);
  }
  ptx.line("@%first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], %w{};", int{kTransactionBytes});
  ptx.line("@%first {} [%x], {}, [%bar]{};", form.opcode(), tensor, offsets);
  ptx.await_barrier();
  ptx.copy_from_shared("d");
}

void write_control(const RandomCopy& copy, u32 tile, Arch arch, std::span<std::byte> bytes) {
  const auto put = [&](int word, u64 value) {
    write_bits(bytes, 32 * static_cast<std::size_t>(word), 32, value);
  };
  const Map map = ref::encode_tensor_map(copy.map, 256, arch);
  for (int i = 0; i < Map::kMostRank; ++i) {
    put(kCoordinates + i, copy.access.coordinates.at(i));
    if (i < 3) put(kOffsets + i, copy.access.offsets.at(i));
    put(kDims + i, map.get(Map::kDim[i]));
    put(kBox + i, map.get(Map::kBox[i]));
    put(kSteps + i, map.get(Map::kElementStride[i]));
    if (i < 4) put(kStrides + i, map.stride(i));
  }
  put(kTile, tile);
  put(kTransactionBytes, copy.bytes);
  put(kStart, copy.map.address.offset);
  put(kModes, map.type()->tf32 ? map.type()->code + 4 : map.type()->code);
  put(kModes + 1, map.get(Map::kInterleave));
  put(kModes + 2, map.get(Map::kSwizzle));
  put(kModes + 3, map.get(Map::kNanFill));
}

Probe::Kernel build(const Form& form, Arch arch) {
  const Probe::Part a{"a", {'u', 4}, {form.image_bytes() / 4}};
  const Probe::Part d{"d", {'u', 4}, {form.image_bytes() / 4}};
  ProbeWriter ptx(arch, {a, d, {"control", {'u', 4}, {kWords}}, {"built", {'u', 1}, {128}, true}},
                  kMaps);
  write_kernel(ptx, form, arch);
  std::vector<const ref::TensorType*> types;
  for (const ref::TensorType& type : ref::tensor_types()) {
    if (form.takes(type, arch)) types.push_back(&type);
  }
  Probe::Kernel kernel = ptx.finish({});
  kernel.fill_with_map = [=](Random& random, const CaseBytes& bytes) {
    const ref::TensorType& type = *random.pick(types);
    RandomCopy copy = random_copy(type, form.access, form.feature, form.room(), arch, random);
    for (const int part : {0, 1})
      fill_with_edges(ref::find_format(type.ptx), std::max(8, type.bits), random, bytes[part]);
    if (form.overrides_shape) copy.access.coordinates = {};
    write_control(copy, 128 * random.below(8), arch, bytes[2]);
    if (form.overrides_shape) std::ranges::fill(copy.map.dims, 1);
    copy.map.address.buffer = form.access.stores != form.overrides_address ? "d" : "a";
    return copy.map;
  };
  kernel.shared_bytes = form.image_bytes() + 256;
  add_word_terms(d, kernel.outputs);
  kernel.inputs = kernel.outputs;
  add_word_terms(a, kernel.inputs);
  return kernel;
}

/// Tests whether the driver accepts a map's arguments, and compares the encoded map except for its
/// address.
Probe::Kernel build_encoding(Arch arch) {
  const Probe::Part d{"d", {'u', 4}, {kWarpSize}};
  ProbeWriter ptx(arch, {d}, 1);
  ptx.line(
      "mad.wide.u32 %at, %t, 4, %map; ld.b32 %x, [%at]; setp.lt.u32 %more, %t, 2; @%more mov.b32 "
      "%x, 1;");
  ptx.line("mad.wide.u32 %at, %t, 4, %d_at; st.global.b32 [%at], %x;");
  Probe::Kernel kernel = ptx.finish({});
  kernel.fill_with_map = [](Random& random, const CaseBytes&) {
    TensorMap map = borderline_map(random);
    map.address.buffer = "d";
    return map;
  };
  kernel.may_be_refused = true;
  add_word_terms(d, kernel.outputs);
  return kernel;
}

std::vector<Form> blackwell_forms(Arch arch) {
  if (arch < Arch::sm_100a) return {};
  std::vector<Form> forms;
  for (int rank = 3; rank <= Map::kMostRank; ++rank) {
    forms.push_back({{Mode::im2col_w, rank}});
    if (ref::kDatacenterBlackwell.includes(ref::chip(arch).target))
      forms.push_back({{Mode::im2col_w_128, rank}});
    if (arch == Arch::sm_107a) forms.push_back({{Mode::im2col_w, rank, true}});
  }
  for (const bool stores : {false, true}) {
    forms.push_back({{Mode::tile, 2, stores}, "", false, BlackwellFeature::swizzle_atoms});
    if (arch == Arch::sm_107a) {
      forms.push_back({{Mode::tile, 3, stores}, "", false, BlackwellFeature::none, true});
      for (int rank = 1; rank <= Map::kMostRank; ++rank)
        forms.push_back(
            {{Mode::tile, rank, stores}, "", false, BlackwellFeature::none, true, true});
    }
    if (ref::kRowsOf96.includes(ref::chip(arch).target))
      forms.push_back({{Mode::tile, 2, stores}, "", true, BlackwellFeature::swizzle_96});
  }
  forms.push_back({{Mode::tile, 2, true}, "", false, BlackwellFeature::sub_byte_store});
  return forms;
}

}  // namespace

std::vector<Probe> tensor_probes(Arch arch) {
  if (arch < Arch::sm_90a) return {};
  std::vector<Probe> probes{
      {"cuTensorMapEncode", "cuTensorMapEncode", [=] { return build_encoding(arch); }}};
  const auto add = [&](const Form& form) {
    probes.push_back({form.name(), form.opcode(), [=] { return build(form, arch); }});
  };
  for (const bool stores : {false, true}) {
    if (ref::kDatacenterBlackwell.includes(ref::chip(arch).target))
      add({{Mode::four_rows, 2, stores}});
    for (int rank = 1; rank <= Map::kMostRank; ++rank) {
      add({{Mode::tile, rank, stores}, "", true});
      for (const Mode mode : {Mode::tile, Mode::im2col}) {
        for (const std::string_view reduction :
             split(stores ? ",add,min,max,inc,dec,and,or,xor" : "", ',')) {
          if (mode == Mode::tile || rank >= 3) add({{mode, rank, stores}, reduction});
        }
      }
    }
  }
  for (const Form& form : blackwell_forms(arch)) add(form);
  return probes;
}

}  // namespace tcsim::gpu
