#include "sim/isa/special_registers.h"

#include <map>
#include <set>

#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

using Vector = Dim3 (*)(const Warp&, int lane);
using Scalar = u64 (*)(const Warp&, int lane);

const Geometry& geometry(const Warp& warp) { return warp.grid().geometry; }
const ref::Chip& chip(const Warp& warp) { return ref::chip(warp.program().arch); }

const std::map<std::string_view, Vector>& vectors() {
  static const std::map<std::string_view, Vector> table{
      {"%tid", [](const Warp& w, int lane) { return w.thread(lane); }},
      {"%ntid", [](const Warp& w, int) { return geometry(w).block; }},
      {"%ctaid", [](const Warp& w, int) { return w.cta().id; }},
      {"%nctaid", [](const Warp& w, int) { return geometry(w).grid; }},
      {"%clusterid",
       [](const Warp& w, int) { return unflatten(w.cluster().index(), geometry(w).clusters()); }},
      {"%nclusterid", [](const Warp& w, int) { return geometry(w).clusters(); }},
      {"%cluster_ctaid",
       [](const Warp& w, int) { return unflatten(w.cta().rank, geometry(w).cluster); }},
      {"%cluster_nctaid", [](const Warp& w, int) { return geometry(w).cluster; }},
  };
  return table;
}

u64 grid_barrier(const Warp& warp) {
  return geometry(warp).cooperative ? warp.grid().memory.grid_barrier_address : 0;
}

/// The CTA's index in the grid, counted cluster by cluster.
u64 cta_number(const Warp& warp) {
  return warp.cluster().index() * volume(geometry(warp).cluster) + warp.cta().rank;
}

u64 cta_memory_bytes(const Warp& warp, int /*lane*/) {
  return warp.program().kernel().source->cta_memory_bytes.value_or(0);
}

template <u32 kOffset>
u64 reserved_shared(const Warp& warp, int /*lane*/) {
  return warp.cta().shared_base() + warp.cta().shared.size() - kReservedSharedBytes + kOffset;
}

const std::map<std::string_view, Scalar>& scalars() {
  static const std::map<std::string_view, Scalar> table{
      {"%laneid", [](const Warp&, int lane) -> u64 { return lane; }},
      {"%warpid", [](const Warp& w, int) -> u64 { return w.index(); }},
      {"%nwarpid",
       [](const Warp& w, int) -> u64 { return chip(w).threads_per_multiprocessor / kWarpSize; }},
      {"%smid", [](const Warp& w, int) { return cta_number(w) % geometry(w).multiprocessors; }},
      {"%perctamemorysize", cta_memory_bytes},
      {"%perctamemoryoffset",
       [](const Warp& w, int lane) {
         return w.grid().memory.cta_memory_address + cta_number(w) * cta_memory_bytes(w, lane);
       }},
      {"%nsmid", [](const Warp& w, int) -> u64 { return geometry(w).multiprocessors; }},
      {"%envreg1", [](const Warp& w, int) { return grid_barrier(w) >> 32; }},
      {"%envreg2", [](const Warp& w, int) { return grid_barrier(w) & low_bits(32); }},
      {"%gridid", [](const Warp&, int) -> u64 { return 1; }},
      {"%is_explicit_cluster",
       [](const Warp& w, int) -> u64 { return geometry(w).explicit_cluster ? 1 : 0; }},
      {"%cluster_ctarank", [](const Warp& w, int) -> u64 { return w.cta().rank; }},
      {"%cluster_nctarank", [](const Warp& w, int) { return volume(geometry(w).cluster); }},
      {"%lanemask_eq", [](const Warp&, int lane) { return u64{1} << lane; }},
      {"%lanemask_lt", [](const Warp&, int lane) { return low_bits(lane); }},
      {"%lanemask_le", [](const Warp&, int lane) { return low_bits(lane + 1); }},
      {"%lanemask_ge", [](const Warp&, int lane) { return kAllLanes & ~low_bits(lane); }},
      {"%lanemask_gt", [](const Warp&, int lane) { return kAllLanes & ~low_bits(lane + 1); }},
      {"%reserved_smem_offset_begin", reserved_shared<0>},
      {"%reserved_smem_offset_0", reserved_shared<0>},
      {"%reserved_smem_offset_1", reserved_shared<64>},
      {"%reserved_smem_offset_end", reserved_shared<kReservedSharedBytes>},
      {"%reserved_smem_offset_cap", [](const Warp&, int) -> u64 { return kReservedSharedBytes; }},
      {"%dynamic_smem_size",
       [](const Warp& w, int) -> u64 { return geometry(w).dynamic_shared_bytes; }},
      {"%aggr_smem_size",
       [](const Warp& w, int) -> u64 {
         return w.program().dynamic_shared_address + geometry(w).dynamic_shared_bytes;
       }},
      {"%total_smem_size",
       [](const Warp& w, int) {
         return round_up<u64>(w.cta().shared.size() - chip(w).first_shared_address(), 128);
       }},
  };
  return table;
}

/// No profiler counts events, no graph is launched from the device, all memory is equally near, and
/// the ISA leaves the other %envregs to the driver.
bool is_always_zero(std::string_view name) {
  static const std::set<std::string, std::less<>> names = [] {
    std::set<std::string, std::less<>> all{"%current_graph_exec", "%locality_domain_id",
                                           "%locality_domain_supplemental_sm"};
    for (int i = 0; i < 32; ++i) all.insert(fmt::format("%envreg{}", i));
    for (int i = 0; i < 8; ++i) all.insert({fmt::format("%pm{}", i), fmt::format("%pm{}_64", i)});
    return all;
  }();
  return names.contains(name);
}

}  // namespace

std::optional<SpecialRegister> find_special_register(std::string_view name) {
  if (const auto found = scalars().find(name); found != scalars().end())
    return {{found->second, name.starts_with("%lane")}};
  if (one_of(name, {"%clock", "%clock64", "%globaltimer", "%globaltimer_lo"})) {
    return {{[](const Warp& warp, int) { return warp.clock(); }, false, true}};
  }
  if (one_of(name, {"%clock_hi", "%globaltimer_hi"})) {
    return {{[](const Warp& warp, int) { return warp.clock() >> 32; }, false, true}};
  }
  if (is_always_zero(name)) return {{[](const Warp&, int) -> u64 { return 0; }}};
  const std::size_t dot = std::min(name.find('.'), name.size());
  const auto found = vectors().find(name.substr(0, dot));
  if (found == vectors().end() || !one_of(name.substr(dot), {".x", ".y", ".z"}))
    return std::nullopt;
  return {{[vector = found->second, axis = name.back() - 'x'](const Warp& warp, int lane) {
             return vector(warp, lane).at(axis);
           },
           name.starts_with("%tid")}};
}

}  // namespace tcsim::sim
