#pragma once

#include "sim/machine/events.h"

namespace tcsim::sim {

/// An mbarrier's state, which is kept beside shared memory and not in it.
class Mbarrier {
 public:
  static constexpr u32 kMostCount = (1 << 20) - 1;

  /// What one warp, or one of its async operations, gave to the current phase.
  struct Contribution {
    Actor actor;
    u32 arrivals = 0;
    u32 expected_bytes = 0;
    u32 delivered_bytes = 0;
  };

  /// `address` is generic.
  Mbarrier(u64 address, bool in_cluster) : address_(address), in_cluster_(in_cluster) {}

  /// `takes_reports` is .layout::v1.
  void initialize(const Actor& actor, u32 count, bool takes_reports);
  void invalidate(const Actor& actor);
  /// Undoes invalidate(). Returns false if the mbarrier has never been initialised.
  bool revive() { return valid_ = initializer_.warp != nullptr; }
  /// With `drop`, later phases expect `count` fewer arrivals.
  void arrive(const Actor& actor, u32 count, bool drop = false,
              Ordering ordering = Ordering::release);
  /// Expects one more arrival in this phase, which a cp.async.mbarrier.arrive will make later.
  void add_pending_arrival(const Actor& actor);
  void expect_bytes(const Actor& actor, u32 bytes);
  void deliver_bytes(const Actor& actor, u32 bytes);
  /// The report-on operation: marks the current phase, so that the conditional phase stays as it
  /// is.
  void add_report() { is_reported_ = true; }
  /// Records that a wait has passed on the latest complete phase.
  void note_awaited() { awaited_ = phase_; }

  u64 address() const { return address_; }
  /// Changes whenever the mbarrier is initialised or invalidated.
  u64 generation() const { return generation_; }
  bool is_valid() const { return valid_; }
  /// How many phases have completed since the initialisation.
  u64 phase() const { return phase_; }
  bool has_completed(u64 parity) const { return (phase_ ^ parity) % 2 != 0; }
  bool takes_reports() const { return takes_reports_; }
  /// Whether the last phase to complete had a report.
  bool was_reported() const { return was_reported_; }
  /// As has_completed(), but for the conditional phase, which counts the phases that had no report.
  bool has_completed_conditionally(u64 parity) const {
    return has_completed(parity ^ reported_phases_);
  }
  /// Whether the last phase to complete has had no wait.
  bool has_unawaited_phase() const { return awaited_ != phase_; }
  u32 pending_arrivals() const { return pending_; }
  const Actor& initializer() const { return initializer_; }
  /// The bytes that the current phase expects, less those that were delivered.
  s64 missing_bytes() const { return expected_bytes_ - delivered_bytes_; }
  /// Whether every arrival has come, and more bytes than they expected.
  bool has_surplus_bytes() const { return pending_ == 0 && missing_bytes() < 0; }
  const std::vector<Contribution>& contributions() const { return contributions_; }

  /// "the mbarrier at 0x400 of CTA 1"
  std::string name() const;
  /// "phase 0, with 1 of 2 arrivals and 16 of 32 bytes (16 short)"
  std::string describe_phase() const;

 private:
  void announce(const Actor& actor, SyncKind kind, u64 count = 0,
                Ordering ordering = Ordering::relaxed) const;
  u32 most_arrivals() const { return takes_reports_ ? (1 << 9) - 1 : kMostCount; }
  void check_bytes(const Actor& actor, u32 bytes) const;
  void note(const Contribution& contribution);

  u64 address_;
  bool in_cluster_;
  bool valid_ = false;
  bool takes_reports_ = false;
  bool is_reported_ = false;
  bool was_reported_ = false;
  u64 reported_phases_ = 0;
  u64 generation_ = 0;
  u64 phase_ = 0;
  u64 awaited_ = 0;
  Actor initializer_;
  u32 expected_ = 0;
  u32 pending_ = 0;
  s64 expected_bytes_ = 0;
  s64 delivered_bytes_ = 0;
  std::vector<Contribution> contributions_;
};

}  // namespace tcsim::sim
