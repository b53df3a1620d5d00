// Where a step ends, forwards or backwards.
#pragma once

#include "base/source_author.h"
#include "sim/inspect/source_map.h"
#include "sim/inspect/step.h"

namespace tcsim::sim {

enum class Stride {
  instruction,
  line,  ///< Enters calls, inlined or not, but not those of a library.
  next,  ///< A line of the same function or of a caller.
  out,   ///< Leaves the function.
};

/// Hears the steps of one warp in order, and tells which of them a stride may end at. A step
/// forwards ends at the first of those after the present, and a step backwards at the last before.
class StrideEnds {
 public:
  /// `present` is the instruction that the warp is at. A line often begins within an inlined call,
  /// so `most_depth` may say that the user sees the warp as fewer calls deep than it is.
  StrideEnds(Stride stride, Warp& warp, const Actor& present,
             std::optional<std::size_t> most_depth);

  std::size_t depth() const { return depth_; }
  /// Call before hearing a replay from its start.
  void forget() { previous_.clear(); }
  bool is_end(const StepEvent& event);
  /// Whether a step by line that has reached `event` is still on the line where it began.
  bool is_on_first_line(const StepEvent& event) const;

 private:
  /// The file and line of each open call and of the instruction, the outermost first.
  using Lines = std::vector<std::pair<u64, u64>>;

  Lines lines_at(Warp& warp, const Actor& actor) const;

  Stride stride_;
  std::map<u64, Author> authors_;  ///< Of each source file.
  std::size_t depth_ = 0;          ///< How many of the lines tell two places apart.
  Lines first_;                    ///< Where the stride began, cut to `depth_`.
  Lines previous_;
};

/// How many calls deep a line is among the open and inlined calls of a step, counted from 1.
std::optional<std::size_t> depth_of(const LineSpec& line, const StepEvent& step);

}  // namespace tcsim::sim
