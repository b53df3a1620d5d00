// What a warp sees at one line.
#pragma once

#include "tcsim/launch.h"

namespace tcsim::sim {

struct Dispatch;
struct Operands;
class Session;

struct DumpPoint {
  std::string line;  ///< A line of the PTX, or of the source, such as "gemm.cu:88".
  Dim3 cta{};
  std::optional<int> warp{};  ///< If empty, the first warp that reaches the line.
  int visit = 1;

  /// "warp 0 of CTA (0,0,0) does not reach gemm.cu:88 2 times"
  std::string describe_miss() const;
};

/// Replays a launch up to the point, and leaves memory as it is. The result has no instruction if
/// the launch never gets there.
Operands dump(Session& session, Dispatch dispatch, const RunOptions& options,
              const DumpPoint& point);
/// Throws an InputError if the launch never reaches the point.
Operands dump(Launch launch, const RunOptions& options, const DumpPoint& point);

/// Writes each operand and memory as `folder`/NAME.npy.
void save_dump(const Operands& operands, const std::filesystem::path& folder);

}  // namespace tcsim::sim
