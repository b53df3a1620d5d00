// Device memory as copies, memsets and library calls access it. They get the same bounds and race
// checks as a kernel's accesses, and leave the same kind of footprint.
#pragma once

#include "apps/cuda/memory.h"
#include "sim/machine/footprint.h"
#include "sim/session/undefined_results.h"

namespace tcsim::cuda {

struct OutOfBounds {
  Access access;
};

class Accesses {
 public:
  /// `work` names the work in findings. If `order` is null, only bounds are checked.
  Accesses(Memory& memory, const sim::UndefinedResults& undefined, std::string work,
           sim::LaunchOrder* order)
      : memory_(memory), undefined_(undefined), work_(std::move(work)), order_(order) {}

  /// Checks and records an access, and returns the host address of its first byte. Throws
  /// OutOfBounds.
  std::byte* reach(const Access& access);
  /// As `reach`, for a read whose every byte affects a result, and so must have been written.
  std::byte* read(const Access& access);
  /// Makes a finding if any of the bytes, which have been reached already, was never written.
  void require_written(const Access& access);

  void run(const Copy& copy);
  void run(const Fill& fill);
  /// Allocating and freeing each count as a write of the whole allocation.
  void begin_use(u64 address);
  void free(u64 address);

  /// Whether a small write may be a flag that a kernel polls, and so is coherent.
  bool may_signal = false;
  /// At most one race with each other piece of work, by its name, and one read of unwritten memory.
  std::map<std::string, Finding> findings;
  /// The held findings of kernels whose undefined results this work has read.
  std::vector<sim::HeldFinding> confirmed;

 private:
  std::byte* reach_or_pageable(const Access& access);
  /// Reports the races of an access with other work, and returns the class of the access.
  sim::AccessClass check_order(const sim::Allocation& allocation, const Access& access,
                               std::string_view verb);
  void record(const sim::Allocation& allocation, const Access& access);
  /// The parts of the copy's target that get bytes which nothing has written.
  std::vector<Access> unwritten_targets(const Access& from, const Access& to,
                                        u64 most = ~u64{0}) const;
  void warn_of_unwritten(const Access& source);

  Memory& memory_;
  const sim::UndefinedResults& undefined_;
  std::string work_;
  sim::LaunchOrder* order_;
};

}  // namespace tcsim::cuda
