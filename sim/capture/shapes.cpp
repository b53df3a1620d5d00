#include "sim/capture/shapes.h"

#include <numeric>

#include "ref/tma/tensor_map.h"

namespace tcsim::sim {
namespace {

std::set<u64> strides_of(const std::array<std::byte, 128>& bytes) {
  using Descriptor = ref::TensorDescriptor;
  Descriptor map;
  map.bytes = bytes;
  std::set<u64> strides;
  for (int i = 1; i < std::min(map.rank(), Descriptor::kMostRank); ++i) {
    if (map.get(Descriptor::kDim[i]) > 1) strides.insert(map.stride(i - 1));
  }
  return strides;
}

/// The distance between the runs in a buffer, if they are equally long and evenly spaced, or 0.
u64 pitch_of(const Sample::Runs& all, Extent buffer) {
  const std::vector<std::pair<u64, u64>> runs(all.lower_bound(buffer.first),
                                              all.lower_bound(buffer.end));
  if (runs.size() < 2) return 0;
  const u64 pitch = runs[1].first - runs[0].first;
  for (std::size_t i = 1; i < runs.size(); ++i) {
    if (runs[i].first - runs[i - 1].first != pitch || runs[i].second - runs[i - 1].second != pitch)
      return 0;
  }
  return pitch;
}

u64 common_pitch(const std::map<u32, Sample::Runs>& accesses, Extent buffer,
                 const PointerUse& use) {
  // Runs that are closer than this are more likely lanes taking turns within one row.
  constexpr u64 kLeastPitch = 64;
  u64 common = 0;
  for (const u32 number : use.instructions) {
    const auto found = accesses.find(number);
    const u64 pitch = found == accesses.end() ? 0 : pitch_of(found->second, buffer);
    if (pitch >= kLeastPitch) common = std::gcd(common, pitch);
  }
  return common;
}

u64 row_pitch(Extent buffer, const PointerUse& use, const Sample& sample,
              const Geometry& geometry) {
  u64 of_warps = common_pitch(sample.first_accesses_of_warp, buffer, use);
  if (of_warps == 0) of_warps = common_pitch(sample.first_accesses_of_cta, buffer, use);
  // A loop that strides over a vector also leaves evenly spaced runs.
  const bool is_flat =
      volume(geometry.grid) == geometry.grid[0] && volume(geometry.block) == geometry.block[0];
  if (is_flat && of_warps == 0) return 0;
  const u64 of_tile = pitch_of(sample.footprint, buffer);
  return of_tile != 0 && (of_warps == 0 || of_tile < of_warps) ? of_tile : of_warps;
}

}  // namespace

std::vector<std::size_t> infer_shape(Extent buffer, std::size_t element_bytes,
                                     const PointerUse& use, const Sample& sample,
                                     const Geometry& geometry) {
  const u64 bytes = buffer.end - buffer.first;
  const std::set<u64> strides = use.tensor_map ? strides_of(*use.tensor_map)
                                               : std::set{row_pitch(buffer, use, sample, geometry)};
  std::vector<std::size_t> shape;
  u64 inner = element_bytes;
  for (const u64 stride : strides) {
    if (stride <= inner || stride >= bytes || stride % inner != 0 || bytes % stride != 0) continue;
    shape.insert(shape.begin(), stride / inner);
    inner = stride;
  }
  shape.insert(shape.begin(), bytes / inner);
  return shape;
}

}  // namespace tcsim::sim
