#include "sim/machine/mbarrier.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim {

void Mbarrier::initialize(const Actor& actor, u32 count, bool takes_reports) {
  generation_ = std::exchange(*this, Mbarrier(address_, in_cluster_)).generation_ + 1;
  valid_ = true;
  takes_reports_ = takes_reports;
  initializer_ = actor;
  if (count == 0 || count > most_arrivals()) {
    report(actor, "protocol/mbarrier-count",
           fmt::format("an mbarrier{} expects from 1 to {} arrivals, not {}",
                       takes_reports ? " with .layout::v1" : "", most_arrivals(), count));
  }
  expected_ = pending_ = count & most_arrivals();
  if (expected_ == 0) awaited_ = ++phase_;
  announce(actor, SyncKind::mbarrier_init, count);
}

void Mbarrier::invalidate(const Actor& actor) {
  valid_ = false;
  ++generation_;
  announce(actor, SyncKind::mbarrier_inval);
}

void Mbarrier::arrive(const Actor& actor, u32 count, bool drop, Ordering ordering) {
  if (!valid_) return;
  if (count > pending_) {
    fault(actor, "protocol/too-many-arrivals",
          fmt::format("{} gets too many arrivals: {} more come to {}", name(), count,
                      describe_phase()));
  }
  pending_ -= count;
  if (drop) expected_ -= std::min(count, expected_);
  announce(actor, SyncKind::mbarrier_arrive, count, ordering);
  note({.actor = actor, .arrivals = count});
}

void Mbarrier::add_pending_arrival(const Actor& actor) {
  if (++pending_ <= most_arrivals()) return;
  report(actor, "protocol/mbarrier-count",
         fmt::format("{} cannot have more than {} pending arrivals", name(), most_arrivals()));
}

void Mbarrier::expect_bytes(const Actor& actor, u32 bytes) {
  expected_bytes_ += bytes;
  check_bytes(actor, bytes);
  announce(actor, SyncKind::mbarrier_expect, bytes);
  note({.actor = actor, .expected_bytes = bytes});
}

void Mbarrier::deliver_bytes(const Actor& actor, u32 bytes) {
  if (!valid_) return;
  delivered_bytes_ += bytes;
  check_bytes(actor, bytes);
  announce(actor, SyncKind::mbarrier_deliver, bytes, Ordering::release);
  note({.actor = actor, .delivered_bytes = bytes});
}

void Mbarrier::check_bytes(const Actor& actor, u32 bytes) const {
  if (bytes > kMostCount || std::abs(missing_bytes()) > kMostCount) {
    fault(actor, "protocol/mbarrier-range",
          fmt::format("{} cannot count more than {} bytes: it is in {}", name(), kMostCount,
                      describe_phase()));
  }
}

void Mbarrier::note(const Contribution& contribution) {
  constexpr std::size_t kMostKept = 64;
  const Actor& actor = contribution.actor;
  actor.warp->cluster().activity.note_change();
  if (pending_ == 0 && missing_bytes() == 0) {
    announce(actor, SyncKind::mbarrier_complete);
    if (Program::Exercised& exercised = actor.warp->program().exercised;
        delivered_bytes_ != 0 && !exercised.a_stage_again)
      (phase_ == 0 ? exercised.a_stage : exercised.a_stage_again) = true;
    ++phase_;
    was_reported_ = std::exchange(is_reported_, false);
    reported_phases_ += was_reported_ ? 1 : 0;
    pending_ = expected_;
    expected_bytes_ = delivered_bytes_ = 0;
    contributions_.clear();
  } else if (Contribution* last = contributions_.empty() ? nullptr : &contributions_.back();
             last != nullptr && last->actor.warp == actor.warp && last->actor.op == actor.op) {
    last->actor.lanes |= actor.lanes;
    last->arrivals += contribution.arrivals;
    last->expected_bytes += contribution.expected_bytes;
    last->delivered_bytes += contribution.delivered_bytes;
  } else if (contributions_.size() < kMostKept) {
    contributions_.push_back(contribution);
  }
}

void Mbarrier::announce(const Actor& actor, SyncKind kind, u64 count, Ordering ordering) const {
  if (Listener* listener = actor.warp->cluster().listener())
    listener->on_sync({actor, kind, address_, phase_, count, ordering});
}

std::string Mbarrier::name() const {
  const auto shared = static_cast<u32>(address_);
  return fmt::format("the mbarrier at {:#x}{}", shared & low_bits(kRankShift),
                     in_cluster_ ? fmt::format(" of CTA {}", shared >> kRankShift) : "");
}

std::string Mbarrier::describe_phase() const {
  std::string text =
      fmt::format("phase {}, with {} of {} arrivals", phase_, s64{expected_} - pending_, expected_);
  if (expected_bytes_ == 0 && delivered_bytes_ == 0) return text;
  text += fmt::format(" and {} of {} bytes", delivered_bytes_, expected_bytes_);
  if (missing_bytes() == 0) return text;
  return text + fmt::format(" ({} {})", std::abs(missing_bytes()),
                            missing_bytes() > 0 ? "short" : "too many");
}

}  // namespace tcsim::sim
