#include "sim/machine/warp.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

/// A path that has kept the others of its warp waiting this long lets them go first.
constexpr u64 kStarvationSteps = 1 << 20;

}  // namespace

Warp::Warp(Cluster& cluster, Cta& cta, int index)
    : cluster_(cluster),
      cta_(cta),
      grid_(cluster.grid()),
      index_(index),
      live_(static_cast<LaneMask>(
          low_bits(static_cast<int>(volume(grid_.geometry.block)) - index * kWarpSize))),
      registers_(program().slot_count),
      paths_{{program().kernel().entry, live_}} {
  for (const auto& [slot, value] : program().constants) registers_[slot].fill(value);
  for (const Preset& preset : program().presets) {
    for_lanes(live_,
              [&](int lane) { write(preset.slot, preset.words, lane, preset.value(*this, lane)); });
  }
  if (const u32 bytes = program().kernel().frame_bytes; bytes != 0) {
    for_lanes(live_, [&](int number) { lane(number).stack.resize(bytes); });
  }
}

u64 Warp::run(u64 quantum) {
  const u64 first = steps_;
  yield_ = false;
  while (!yield_) {
    if (steps_ - first >= quantum) {
      cluster_.activity.worked = true;
      break;
    }
    Path* path = choose_path();
    if (path == nullptr) break;
    run_path(*path, first + quantum);
  }
  return steps_ - first;
}

/// Merges the paths that have met, and returns the ready one at the lowest address. That is what
/// brings lanes back together after a branch.
Path* Warp::choose_path() {
  for (Path& path : paths_) {
    if (path.state == Path::State::waiting && path.awaited->phase != path.phase)
      path.state = Path::State::ready;
  }
  if (paths_.size() == 1) {
    starved_since_ = steps_;
    return paths_[0].state == Path::State::ready ? paths_.data() : nullptr;
  }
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
  detach(0);

  if (steps_ - starved_since_ > kStarvationSteps) {
    starved_since_ = steps_;
    yielded_ |= running_;
  }
  for (const LaneMask skipped : {yielded_, LaneMask{0}}) {
    yielded_ = skipped;
    for (Path& path : paths_) {
      if (path.state == Path::State::ready && (path.lanes & ~skipped) != 0) return &path;
    }
  }
  return nullptr;
}

/// The interpreter's loop. It runs until the lanes part, or reach or pass another path.
void Warp::run_path(Path& path, u64 last_step) {
  const Op* const ops = program().ops.data();
  const LaneMask lanes = running_ = path.lanes;
  u32 limit = ~u32{0};
  for (const Path& other : paths_) {
    if (other.pc > path.pc) limit = std::min(limit, other.pc);
  }
  u32 pc = path.pc;
  while (pc < limit && steps_ < last_step && !yield_) {
    const Op& op = ops[pc];
    pc_ = pc++;
    ++steps_;
    LaneMask active = lanes;
    if (op.guard != kNoSlot)
      active &= op.guard_negated ? ~where(registers_[op.guard]) : where(registers_[op.guard]);
    if (active == 0) continue;

    if (op.flow == Flow::plain) {
      op.action->run(*this, active);
    } else if (op.flow == Flow::branch && active == lanes) {
      pc = op.target;
      if (pc <= pc_ && polled_ != 0) end_iteration();
    } else {
      path.pc = pc;
      return run_slowly(op, active);
    }
  }
  path.pc = pc;
}

void Warp::run_slowly(const Op& op, LaneMask lanes) {
  if (op.flow == Flow::branch) return jump(lanes, op.target);
  if (op.flow == Flow::meeting) return meet(op, lanes);
  if (op.flow == Flow::aligned && lanes != kAllLanes) return gather(lanes);
  op.action->run(*this, lanes);
}

/// A loop that polled the same values as last time is waiting for someone else, so let them run.
void Warp::end_iteration() {
  const u64 before = std::exchange(last_polled_.at(std::countr_zero(running_)), polled_);
  if (before == polled_) {
    yield_ = true;
    yielded_ |= running_;
    cluster_.activity.spun = true;
    cluster_.activity.spun_on_global |= polled_global_;
  }
  polled_ = 0;
  polled_global_ = false;
}

void Warp::detach(LaneMask lanes) {
  for (Path& path : paths_) path.lanes &= ~lanes;
  std::erase_if(paths_, [](const Path& path) { return path.lanes == 0; });
}

void Warp::jump(LaneMask lanes, u32 pc) {
  detach(lanes);
  paths_.push_back({pc, lanes});
}

void Warp::gather(LaneMask lanes) {
  for (const Path& path : paths_) {
    if (path.pc == pc_ && path.state == Path::State::gathering) lanes |= path.lanes;
  }
  detach(lanes);
  const bool complete = lanes == kAllLanes && program().ops[pc_].flow == Flow::aligned;
  paths_.push_back({pc_, lanes, complete ? Path::State::ready : Path::State::gathering});
}

void Warp::wait(LaneMask lanes, const Waitable& awaited, u64 phase) {
  if (awaited.phase != phase) return;
  for (std::size_t i = paths_.size(); i-- > 0;) {
    const LaneMask held = paths_[i].lanes & lanes;
    paths_[i].lanes &= ~held;
    paths_.push_back({paths_[i].pc, held, Path::State::waiting, &awaited, phase});
  }
  detach(0);
}

void Warp::retry(LaneMask lanes, const Waitable& awaited) {
  detach(lanes);
  paths_.push_back({pc_, lanes, Path::State::waiting, &awaited, awaited.phase, true});
}

void Warp::exit(LaneMask lanes) {
  detach(lanes);
  live_ &= ~lanes;
  cluster_.activity.worked = true;
  for (Path& path : paths_) {  // They may have been waiting for these lanes.
    if (path.state == Path::State::gathering) path.state = Path::State::ready;
  }
  if (live_ != 0) return;
  announce(SyncKind::exit, lanes);
  cluster_.retire(*this);
}

/// Lanes that name different member masks hold separate meetings.
void Warp::meet(const Op& op, LaneMask lanes) {
  const Lanes& masks = registers_[op.meeting->members];
  while (lanes != 0) {
    const LaneMask members = masks[std::countr_zero(lanes)];
    LaneMask here = 0;
    for (int lane = 0; lane < kWarpSize; ++lane)
      here |= masks[lane] == members ? kLaneBits[lane] : 0;
    here &= lanes;
    lanes &= ~here;
    if ((here & ~members) != 0) {
      report(FindingKind::divergence, here & ~members,
             fmt::format("{} run an instruction whose member mask, {:#010x}, leaves them out",
                         describe_lanes(here & ~members), members),
             "the mask must have a bit for every lane that runs the instruction");
    }
    hold_meeting(op, here, members);
  }
}

void Warp::hold_meeting(const Op& op, LaneMask here, LaneMask members) {
  struct Party {
    u32 pc;
    LaneMask lanes;
  };
  std::array<Party, kWarpSize> parties;  // NOLINT(*-member-init): filled up to `count`
  std::size_t count = 0;
  parties[count++] = {pc_, here};
  LaneMask present = here;
  for (const Path& path : paths_) {
    const Op& other = program().ops[path.pc];
    if (path.state != Path::State::gathering || other.flow != Flow::meeting) continue;
    const bool anywhere = !op.meeting->aligned || !checks();
    if (&other != &op && !(anywhere && other.statement->opcode == op.statement->opcode)) continue;
    LaneMask agreeing = 0;
    for_lanes(path.lanes, [&](int lane) {
      agreeing |= registers_[other.meeting->members][lane] == members ? kLaneBits[lane] : 0;
    });
    if (agreeing != 0) parties.at(count++) = {path.pc, agreeing};
    present |= agreeing;
  }
  if ((members & live_ & ~present) != 0) return gather(here);

  Meeting::Words in;   // NOLINT(*-member-init): the body reads only its inputs
  Meeting::Words out;  // NOLINT(*-member-init)
  for (std::size_t i = 0; i < op.meeting->inputs.size(); ++i)
    in.at(i) = registers_[op.meeting->inputs[i]];
  for (const Party& party : std::span(parties).subspan(1, count - 1)) {
    const std::vector<Slot>& inputs = program().ops[party.pc].meeting->inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      for_lanes(party.lanes, [&](int lane) { in.at(i)[lane] = registers_[inputs[i]][lane]; });
    }
    jump(party.lanes, party.pc + 1);
  }
  op.meeting->body(*this, present, in, out);
  for (const Party& party : std::span(parties).first(count)) {
    const std::vector<Slot>& outputs = program().ops[party.pc].meeting->outputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) assign(outputs[i], out.at(i), party.lanes);
  }
}

bool Warp::advance_async() {
  bool any = false;
  for (const auto& queue : queues_) any |= queue && queue->advance_oldest();
  return any;
}

AsyncQueue& Warp::queue(AsyncUnit unit) {
  auto& queue = queues_.at(static_cast<std::size_t>(unit));
  if (!queue) queue = std::make_unique<AsyncQueue>();
  return *queue;
}

void Warp::issue(std::unique_ptr<AsyncOperation> operation) {
  AsyncQueue& line = queue(operation->unit());
  line.issue(std::move(operation));
  cluster_.activity.worked = true;
}

void Warp::commit_group(AsyncUnit unit, LaneMask lanes) {
  queue(unit).commit(lanes);
  announce(SyncKind::commit_group, lanes, static_cast<u64>(unit));
}

void Warp::wait_for_groups(AsyncUnit unit, LaneMask lanes, u32 newest, AsyncStage stage) {
  queue(unit).wait(lanes, newest, stage);
  if (Listener* listener = cluster_.listener()) {
    listener->on_sync({actor(lanes), SyncKind::wait_group, static_cast<u64>(unit),
                       static_cast<u64>(stage), newest});
  }
}

void Warp::wait_for_all(AsyncUnit unit, LaneMask lanes) {
  commit_group(unit, lanes);
  wait_for_groups(unit, lanes, 0);
}

void Warp::settle(AsyncUnit unit) {
  while (queue(unit).advance_oldest()) {
  }
}

void Warp::note_wait(LaneMask lanes, const Mbarrier* barrier) {
  std::erase_if(stalls_, [&](const Stall& stall) { return (stall.actor.lanes & lanes) != 0; });
  if (barrier == nullptr) return;
  stalls_.push_back({actor(lanes), barrier});
  yield_ = true;
  yielded_ |= running_;
  cluster_.activity.stalled = true;
}

void Warp::announce(SyncKind kind, LaneMask lanes, u64 object, u64 phase) const {
  if (Listener* listener = cluster_.listener())
    listener->on_sync({actor(lanes), kind, object, phase});
}

void Warp::fault(FindingKind kind, LaneMask lanes, std::string message, std::string help) const {
  sim::fault(actor(lanes), kind, std::move(message), std::move(help));
}

void fault(const Actor& actor, FindingKind kind, std::string message, std::string help) {
  throw Fault{{kind, Severity::error, std::move(message), std::move(help), {site_of(actor)}}};
}

void Warp::report(FindingKind kind, LaneMask lanes, std::string message, std::string help) const {
  sim::report(actor(lanes), kind, std::move(message), std::move(help));
}

void report(const Actor& actor, FindingKind kind, std::string message, std::string help) {
  if (actor.warp->checks())
    actor.warp->cluster().add_finding(
        {kind, Severity::error, std::move(message), std::move(help), {site_of(actor)}});
}

void warn(const Actor& actor, FindingKind kind, std::string message, std::string help) {
  if (actor.warp->checks())
    actor.warp->cluster().add_finding(
        {kind, Severity::warning, std::move(message), std::move(help), {site_of(actor)}});
}

std::string describe_lanes(LaneMask lanes) {
  std::string text = std::has_single_bit(lanes) ? "lane " : "lanes ";
  for (u64 rest = lanes; rest != 0;) {
    const int first = std::countr_zero(rest);
    const int end = first + std::countr_one(rest >> first);
    rest &= ~low_bits(end);
    text += end - first == 1 ? fmt::format("{}", first) : fmt::format("{}-{}", first, end - 1);
    if (rest != 0) text += ", ";
  }
  return text;
}

Site site_of(const Actor& actor, std::string note) {
  const ptx::Statement& statement = *actor.op->statement;
  if (actor.lanes != kAllLanes)
    note = describe_lanes(actor.lanes) + (note.empty() ? "" : ", ") + note;
  return {statement.line,      actor.warp->program().module->source_of(statement),
          statement.opcode,    actor.warp->cta().id,
          actor.warp->index(), std::move(note)};
}

}  // namespace tcsim::sim
