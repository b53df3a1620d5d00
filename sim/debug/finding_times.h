// When, in a launch's fixed replay, each of its findings happens.
#pragma once

#include "sim/debug/playback.h"

namespace tcsim::sim {

struct TimedFinding {
  Finding finding;
  /// The step of the finding's first site or, for a deadlock, the last step of the run. Empty if
  /// the replay never runs that site.
  std::optional<u64> time{};
};

/// Replays with the checks on, and notes when each finding is made. A finding then names the warps
/// of that replay. One that only other replays make, such as a wrong layout, gets the time of its
/// site's first visit.
std::vector<TimedFinding> time_findings(ObservedLaunch& launch, Playback& playback,
                                        const std::vector<Finding>& findings);

/// The step of one of a finding's sites. Of the site's visits, it prefers the latest one before the
/// finding whose access conflicts with that of the first site.
std::optional<u64> time_of_site(Playback& playback, const TimedFinding& timed, std::size_t site);

}  // namespace tcsim::sim
