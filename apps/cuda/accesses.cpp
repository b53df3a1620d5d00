#include "apps/cuda/accesses.h"

#include <cstring>

#include "sim/check/work_history.h"
#include "sim/machine/poison.h"
#include "sim/rules/rule_id.h"

namespace tcsim::cuda {
namespace {

/// Calls `visit(offset, count)` for each run of the access's bytes in its allocation.
template <class Visit>
void for_each_run(const sim::Allocation& allocation, const Access& access, Visit visit) {
  const u64 first = access.address - allocation.address;
  if (access.pitch == access.bytes) return visit(first, access.bytes * access.rows);
  for (u64 row = 0; row < access.rows; ++row) visit(first + row * access.pitch, access.bytes);
}

/// Whether a copy moves bytes onto others that it reads. Rows are compared only at equal pitches.
bool overlap(const Access& from, const Access& to) {
  const u64 distance = std::max(from.address, to.address) - std::min(from.address, to.address);
  if (distance == 0 || (from.rows > 1 && from.pitch != to.pitch)) return false;
  if (from.rows == 1) return distance < from.bytes;
  const u64 row = distance / from.pitch;
  const u64 rest = distance % from.pitch;
  return (row < from.rows && rest < from.bytes) ||
         (row + 1 < from.rows && from.pitch - rest < from.bytes);
}

}  // namespace

sim::AccessClass Accesses::check_order(const sim::Allocation& allocation, const Access& access,
                                       std::string_view verb) {
  using enum sim::AccessClass;
  const bool is_word = access.bytes * access.rows <= sizeof(u64);
  const bool is_flag = is_word && may_signal;
  sim::AccessClass use =
      access.writes ? (is_flag ? coherent_write : write) : sim::AccessClass::read;
  const sim::AllocationHistory* past = order_->work->concurrent_in(allocation.address);
  if (past == nullptr) return use;
  const auto conflicts = [use](sim::AccessClass other) { return sim::can_race(use, other); };
  for_each_run(allocation, access, [&](u64 offset, u64 count) {
    order_->work->find(*past, offset, count, conflicts, [&](const sim::PastAccess& other) {
      if (is_word && !access.writes && other.use == coherent_write && other.work->signals_host) {
        order_->work->acquire(other);  // The host polls a kernel's flag by copying it.
        use = coherent_read;
      } else if (!findings.contains(other.work->description)) {
        findings[other.work->description] = sim::make_finding(
            "race/between-streams",
            fmt::format("{} {} byte {} of {}, which {} may still be {}", work_, verb, other.offset,
                        allocation.description, other.work->description,
                        sim::is_write(other.use) ? "writing" : "reading"));
      }
    });
  });
  return use;
}

void Accesses::record(const sim::Allocation& allocation, const Access& access) {
  if (order_ == nullptr) return;
  const sim::AccessClass use = check_order(allocation, access, access.writes ? "writes" : "reads");
  sim::ByteSet& touched =
      order_->footprint.allocations.try_emplace(allocation.address, allocation.bytes.size())
          .first->second[use];
  for_each_run(allocation, access, [&](u64 offset, u64 count) { touched.add(offset, count); });
}

std::byte* Accesses::reach(const Access& access) {
  if (access.bytes == 0 || access.rows == 0) return nullptr;
  std::byte* bytes = memory_.locate(access);
  if (bytes == nullptr) throw OutOfBounds{access};
  const sim::Allocation& allocation = *memory_.allocation_at(access.address);
  record(allocation, access);
  if (!allocation.initialized) return bytes;
  for_each_run(allocation, access, [&](u64 offset, u64 count) {
    if (access.writes) {
      allocation.initialized->add(offset, count);
    } else if (confirmed.empty()) {
      confirmed = undefined_.causes_in(allocation, offset, count);
    }
  });
  return bytes;
}

std::byte* Accesses::read(const Access& access) {
  std::byte* bytes = reach(access);
  require_written(access);
  return bytes;
}

void Accesses::require_written(const Access& access) {
  if (findings.contains("")) return;
  for (const Access& gap : unwritten_targets(access, access, 1)) {
    findings[""] = sim::make_finding(
        "uninitialized/library-input",
        fmt::format("{} reads {}", work_, memory_.describe_unwritten(gap.address)));
  }
}

std::vector<Access> Accesses::unwritten_targets(const Access& from, const Access& to,
                                                u64 most) const {
  std::vector<Access> gaps;
  const sim::Allocation* source = memory_.allocation_at(from.address);
  // A launch marks what it wrote only when it ends.
  if (source == nullptr || !source->initialized || memory_.is_in_use()) return gaps;
  for (u64 row = 0; row < from.rows; ++row) {
    const u64 first = from.address - source->address + row * from.pitch;
    for (u64 at = first;
         const auto gap = sim::find_unwritten(*source, at, first + from.bytes - at);) {
      gaps.push_back({to.address + row * to.pitch + gap->first - first, gap->second});
      if (gaps.size() == most) return gaps;
      at = gap->first + gap->second;
    }
  }
  return gaps;
}

std::byte* Accesses::reach_or_pageable(const Access& access) {
  return memory_.locate(access) != nullptr ? reach(access)
                                           : std::bit_cast<std::byte*>(access.address);
}

/// The host may never use the bytes, as with padding, so this is no error.
void Accesses::warn_of_unwritten(const Access& source) {
  for (const Access& gap : unwritten_targets(source, source, 1)) {
    findings.try_emplace("",
                         sim::make_finding("uninitialized/copied-to-host",
                                           fmt::format("{} gives the host {}", work_,
                                                       memory_.describe_unwritten(gap.address))));
  }
}

void Accesses::run(const Copy& copy) {
  memory_.check(copy);  // A graph may run after its memory has been freed.
  for (u64 slice = 0; slice < copy.depth && copy.width != 0 && copy.height != 0; ++slice) {
    const Access source = copy.slice(slice, false);
    const Access target = copy.slice(slice, true);
    const sim::Allocation* allocation = memory_.allocation_at(target.address);
    const bool carries_gaps = allocation != nullptr && allocation->initialized;
    const auto gaps = carries_gaps ? unwritten_targets(source, target) : std::vector<Access>();
    if (!carries_gaps || memory_.kind_of(target.address) == MemoryKind::pinned)
      warn_of_unwritten(source);
    if (allocation != nullptr && overlap(source, target)) {
      findings.try_emplace(
          "itself", sim::make_finding(
                        "race/overlapping-copy",
                        fmt::format("{} has its source and its destination in the same bytes of {}",
                                    work_, allocation->description)));
    }
    const std::byte* from = reach_or_pageable(source);
    std::byte* to = reach_or_pageable(target);
    for (u64 row = 0; row < copy.height; ++row)
      std::memmove(to + row * copy.to.pitch, from + row * copy.from.pitch, copy.width);
    for (const Access& gap : gaps)
      allocation->initialized->remove(gap.address - allocation->address, gap.bytes);
  }
}

void Accesses::run(const Fill& fill) {
  const Access access = memory_.check(fill).access();
  std::byte* first = reach(access);
  if (first == nullptr) return;
  std::memcpy(first, &fill.value, fill.element_bytes);
  for (u64 done = fill.element_bytes; done < access.bytes; done *= 2)
    std::memcpy(first + done, first, std::min(done, access.bytes - done));
  for (u64 row = 1; row < fill.height; ++row)
    std::memcpy(first + row * access.pitch, first, access.bytes);
}

void Accesses::begin_use(u64 address) {
  if (order_ != nullptr && address != 0) order_->work->add_creation(address);
}

void Accesses::free(u64 address) {
  if (const sim::Allocation* allocation = memory_.allocation_at(address);
      allocation != nullptr && order_ != nullptr)
    check_order(*allocation, {allocation->address, allocation->bytes.size(), true}, "releases");
  memory_.free(address, false);
}

}  // namespace tcsim::cuda
