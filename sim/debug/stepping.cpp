#include "sim/debug/stepping.h"

#include "sim/debug/machine_state.h"

namespace tcsim::sim {

StrideEnds::StrideEnds(Stride stride, Warp& warp, const Actor& present,
                       std::optional<std::size_t> most_depth)
    : stride_(stride) {
  const ptx::Module& module = *warp.program().module;
  for (const auto& [file, path] : module.source_files) authors_[file] = author_of(path);
  previous_ = lines_at(warp, present);
  if (stride == Stride::next && most_depth)
    previous_.resize(std::min(previous_.size(), *most_depth));
  if (stride == Stride::out && previous_.size() < 2)
    bad_input("the warp is in the kernel's own code, so there is no call to leave");
  if (module.locations.empty()) stride_ = Stride::instruction;
  depth_ = stride == Stride::line  ? ~std::size_t{0}
           : stride == Stride::out ? previous_.size() - 1
                                   : std::max<std::size_t>(previous_.size(), 1);
  previous_.resize(std::min(previous_.size(), depth_));
  first_ = previous_;
}

StrideEnds::Lines StrideEnds::lines_at(Warp& warp, const Actor& actor) const {
  Lines lines;
  for (const ir::Instruction* each :
       call_path(warp, std::countr_zero(actor.lanes), actor.instruction())) {
    std::vector<ptx::Location> frames = inlined_frames(*warp.program().module, each->location);
    if (frames.empty() && each == actor.op->instruction) return {};
    std::reverse(frames.begin(), frames.end());
    for (const ptx::Location& frame : frames) lines.emplace_back(frame.file, frame.line);
  }
  // The innermost line of the user's own is the one that findings name too.
  const auto leading = std::min_element(lines.rbegin(), lines.rend(), [&](auto a, auto b) {
    return authors_.at(a.first) < authors_.at(b.first);
  });
  lines.erase(leading.base(), lines.end());
  return lines;
}

bool StrideEnds::is_end(const StepEvent& event) {
  if (stride_ == Stride::instruction) return true;
  Lines lines = lines_at(event.warp, event.actor);
  if (lines.empty()) return false;
  const bool is_inside = lines.size() > depth_;
  if (is_inside) lines.resize(depth_);
  if (stride_ == Stride::out) return !is_inside || lines != first_;
  return std::exchange(previous_, lines) != lines;
}

bool StrideEnds::is_on_first_line(const StepEvent& event) const {
  if (!one_of(stride_, {Stride::line, Stride::next})) return false;
  Lines lines = lines_at(event.warp, event.actor);
  lines.resize(std::min(lines.size(), depth_));
  return lines == first_;
}

std::optional<std::size_t> depth_of(const LineSpec& line, const StepEvent& step) {
  const ptx::Module& module = *step.warp.program().module;
  std::optional<std::size_t> found;
  std::size_t depth = 0;
  for (const ir::Instruction* each :
       call_path(step.warp, std::countr_zero(step.actor.lanes), step.actor.instruction())) {
    std::vector<ptx::Location> frames = inlined_frames(module, each->location);
    std::reverse(frames.begin(), frames.end());
    for (const ptx::Location& frame : frames) {
      ++depth;
      if (frame.line == line.line && line.names_file(module.source_files.at(frame.file)))
        found = depth;
    }
  }
  return found;
}

}  // namespace tcsim::sim
