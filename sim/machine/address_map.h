// The layout of the device's generic address space. A device address is not a host pointer, except
// for memory that a program shares with the device.
#pragma once

#include "sim/ptx/type.h"

namespace tcsim::sim {

constexpr u64 kWindowBytes = u64{1} << 32;
constexpr u64 kFirstWindow = u64{0x0e} << 40;  ///< A range in which no host maps memory.

/// The generic address of a state space's address 0.
constexpr u64 window_of(ptx::Space space) {
  switch (space) {
    case ptx::Space::shared:
    case ptx::Space::cluster_shared:
      return kFirstWindow;
    case ptx::Space::local:
      return kFirstWindow + 2 * kWindowBytes;
    case ptx::Space::constant:
      return kFirstWindow + 4 * kWindowBytes;
    case ptx::Space::param:
      return kFirstWindow + 6 * kWindowBytes;
    default:
      return 0;
  }
}

/// The space that a generic address is in.
constexpr ptx::Space space_of(u64 address) {
  using enum ptx::Space;
  for (const ptx::Space space : {cluster_shared, local, constant, param}) {
    if (address - window_of(space) < kWindowBytes) return space;
  }
  return global;
}

/// In a shared address, the CTA's rank in the cluster starts at this bit.
constexpr int kRankShift = 24;
/// The shared address that has the offset of `address` in the CTA of `rank`.
constexpr u32 in_cta(u64 address, u32 rank) {
  return rank << kRankShift | (address & low_bits(kRankShift));
}

/// The addresses by which access events name TMEM: four bytes for each column of each group of 16
/// lanes. No instruction can use them.
constexpr u64 kTensorWindow = kFirstWindow + 8 * kWindowBytes;
constexpr u64 kTensorGroupBytes = 4096;
constexpr u64 tensor_address(u64 rank, u64 group, u64 column) {
  return kTensorWindow + (rank << kRankShift) + group * kTensorGroupBytes + 4 * column;
}

/// The addresses by which data-flow events name TMEM: four bytes for each cell, lane after lane.
constexpr u64 kCellWindow = kFirstWindow + 10 * kWindowBytes;
constexpr u64 cell_address(u64 rank, u64 index) {
  return kCellWindow + (rank << kRankShift) + 4 * index;
}

/// Allocations lie far apart, so that a stray access is caught, and the nearest allocation is the
/// one that it was meant for.
constexpr int kAllocationShift = 37;
constexpr u64 kMostAllocationBytes = u64{1} << (kAllocationShift - 1);
constexpr u64 kHostEnd = u64{1} << 48;
constexpr u64 kFirstAllocation = kHostEnd + 2 * kMostAllocationBytes;

constexpr u64 allocation_address(u64 index) {
  return kFirstAllocation + (index << kAllocationShift);
}

constexpr u64 nearest_allocation(u64 address) {
  return (address - kFirstAllocation + (u64{1} << (kAllocationShift - 1))) >> kAllocationShift;
}

/// Whether an event's address is in global memory, and not in a window or in TMEM.
constexpr bool is_global(u64 address) { return address - kFirstWindow >= 16 * kWindowBytes; }

constexpr u64 kFirstFunction = u64{1} << 20;

constexpr u64 function_address(u64 index) { return kFirstFunction + index; }

}  // namespace tcsim::sim
