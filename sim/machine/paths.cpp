#include "sim/machine/paths.h"

namespace tcsim::sim {
namespace {

/// A path that has kept the others of its warp waiting this long lets them go first.
constexpr u64 kStarvationSteps = 1 << 20;

}  // namespace

Path* Paths::choose(u64 now) {
  for (Path& path : paths_) {
    if (path.state == Path::State::waiting && path.awaited->phase != path.phase)
      path.state = Path::State::ready;
  }
  if (paths_.size() == 1) {
    diverged_since_ = now;
    if (paths_[0].state != Path::State::ready) return nullptr;
    chosen_ = paths_[0].lanes;
    return paths_.data();
  }
  merge();
  if (now - diverged_since_ > kStarvationSteps) {
    diverged_since_ = now;
    yield(chosen_);
  }
  for (const LaneMask skipped : {yielded_, LaneMask{0}}) {
    yielded_ = skipped;
    for (Path& path : paths_) {
      if (path.state != Path::State::ready || (path.lanes & ~skipped) == 0) continue;
      chosen_ = path.lanes;
      return &path;
    }
  }
  return nullptr;
}

void Paths::split(Path& path, LaneMask lanes, const Branches& branches) {
  path.lanes = chosen_ = lanes;
  for (const Branches::Branch& branch : branches.all()) paths_.push_back({branch.pc, branch.lanes});
}

void Paths::merge() {
  std::sort(paths_.begin(), paths_.end(), [](const Path& a, const Path& b) {
    return std::pair(a.pc, a.state) < std::pair(b.pc, b.state);
  });
  Path* ready = nullptr;
  for (Path& path : paths_) {
    if (ready != nullptr && ready->pc == path.pc && path.state != Path::State::waiting) {
      ready->lanes |= std::exchange(path.lanes, 0);
    } else if (path.state == Path::State::ready) {
      ready = &path;
    }
  }
  remove(0);
}

u32 Paths::next_after(u32 pc) const {
  u32 next = ~u32{0};
  for (const Path& path : paths_) {
    if (path.pc > pc) next = std::min(next, path.pc);
  }
  return next;
}

void Paths::remove(LaneMask lanes) {
  for (Path& path : paths_) path.lanes &= ~lanes;
  std::erase_if(paths_, [](const Path& path) { return path.lanes == 0; });
}

void Paths::add(const Path& path) {
  remove(path.lanes);
  paths_.push_back(path);
}

void Paths::wait(LaneMask lanes, const Waitable& awaited, u64 phase) {
  if (awaited.phase != phase) return;
  for (std::size_t i = paths_.size(); i-- > 0;) {
    const LaneMask held = paths_[i].lanes & lanes;
    paths_[i].lanes &= ~held;
    paths_.push_back({paths_[i].pc, held, Path::State::waiting, &awaited, phase});
  }
  remove(0);
}

void Paths::converge(LaneMask lanes, u32 pc, LaneMask awaited) {
  for (const Path& path : paths_) {
    if (path.pc == pc && path.state == Path::State::converging) lanes |= path.lanes;
  }
  add({pc, lanes, lanes == awaited ? Path::State::ready : Path::State::converging});
}

void Paths::exit(LaneMask lanes) {
  remove(lanes);
  for (Path& path : paths_) {  // Converging paths may have been waiting for the exited lanes.
    if (path.state == Path::State::converging) path.state = Path::State::ready;
  }
}

}  // namespace tcsim::sim
