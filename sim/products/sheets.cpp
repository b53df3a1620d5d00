#include "sim/products/sheets.h"

namespace tcsim::sim::products {
namespace {

/// A result's position has a field for its product, one for its row and one for its column.
constexpr int kLineBits = 28;
constexpr int kProductShift = 2 * kLineBits;
constexpr std::size_t kMostProducts = 32;

u64 number_of_line(const Sheet& sheet, int line) {
  const auto offset = static_cast<u64>(sheet.at(line, 0) - sheet.source.first);
  return (sheet.source.is_result() ? offset + (offset >> kLineBits) : offset / 8) &
         low_bits(kLineBits);
}

}  // namespace

bool Sheet::has_column(int k) const {
  for (int line = 0; line < lines; ++line) {
    if (at(line, k) != kHole) return true;
  }
  return false;
}

Sheets Sheets::with(Change change) const {
  Sheets changed = *this;
  changed.numberings_.clear();
  if (change.role == Role::output) changed.outputs_.reset();
  std::erase_if(changed.sheets_, [&](const auto& entry) {
    return entry.first->role == change.role || !entry.second->producers.empty();
  });
  changed.changes_.push_back(std::make_shared<Change>(std::move(change)));
  return changed;
}

const Change* Sheets::change_for(Role role, const ir::Instruction* instruction) const {
  for (const auto& change : changes_) {
    if (change->role == role && (role == Role::output || change->products.contains(instruction)))
      return change.get();
  }
  return nullptr;
}

Source Sheets::source_of(Position at) const {
  if (at >= kFirstResult) {
    const Position first = at >> kProductShift << kProductShift;
    return {first, first + (Position{1} << kProductShift)};
  }
  const Allocation* allocation = at < 0 ? nullptr : memory_.near(at / 8);
  if (allocation == nullptr) return {};
  return {static_cast<Position>(8 * allocation->address),
          static_cast<Position>(8 * (allocation->address + allocation->bytes.size()))};
}

Source Sheets::results_of(Source a, Source b) {
  const auto index =
      static_cast<std::size_t>(std::ranges::find(products_, std::pair(a, b)) - products_.begin());
  if (index == products_.size()) products_.emplace_back(a, b);
  return source_of(kFirstResult + (static_cast<Position>(index % kMostProducts) << kProductShift));
}

std::vector<const Step*> Sheets::steps_of(u32 accumulator) const {
  std::set<u32> all;
  for (std::vector<u32> pending{accumulator}; !pending.empty();) {
    const u32 next = pending.back();
    pending.pop_back();
    const std::vector<u32>& parts = trace_.accumulators[next].parts;
    if (all.insert(next).second) pending.insert(pending.end(), parts.begin(), parts.end());
  }
  std::vector<const Step*> steps;
  for (const u32 each : all) {
    for (const Step& step : trace_.accumulators[each].steps) steps.push_back(&step);
  }
  return steps;
}

Position Sheets::position_of(Origin origin) {
  if (origin.kind == Origin::Kind::input) return static_cast<Position>(origin.at);
  if (origin.kind != Origin::Kind::result)
    return origin.kind == Origin::Kind::constant ? kHole : kUnwritten;
  auto known = numberings_.find(origin.accumulator());
  if (known == numberings_.end()) {
    numberings_[origin.accumulator()] = {};  // In case it feeds itself.
    const Step& first = *steps_of(origin.accumulator()).at(0);
    const Sheet& a = of(*first.panels[Role::a]);
    const Sheet& b = of(*first.panels[Role::b]);
    known = numberings_
                .insert_or_assign(origin.accumulator(),
                                  Numbering{&a, &b, results_of(a.source, b.source).first})
                .first;
  }
  const auto& [a, b, first] = known->second;
  if (a == nullptr || origin.row() >= a->lines || origin.col() >= b->lines ||
      a->at(origin.row(), 0) < 0 || b->at(origin.col(), 0) < 0)
    return kHole;
  return first + static_cast<Position>(number_of_line(*a, origin.row()) << kLineBits |
                                       number_of_line(*b, origin.col()));
}

void Sheets::place_results(Sheet& sheet) {
  // Where a mask puts a constant in place of a gated result, the element has its gate's label.
  std::map<u32, u32> gated;
  for (const u32 producer : sheet.producers) {
    for (const u32 gate : trace_.accumulators[producer].gates) gated.emplace(gate, producer);
  }
  for (std::size_t cell = 0; cell < sheet.results.size(); ++cell) {
    Origin& origin = sheet.results[cell];
    if (origin.kind != Origin::Kind::result) continue;
    if (const auto own = gated.find(origin.accumulator()); own != gated.end())
      origin.at = u64{own->second} << 16 | origin.row() << 8 | origin.col();
    sheet.positions[cell] = position_of(origin);
  }
}

const Sheet& Sheets::of(const Panel& panel) {
  if (const auto known = sheets_.find(&panel); known != sheets_.end()) return *known->second;
  // Each product that a result has passed through is a call deeper.
  constexpr int kMostDepth = 64;
  const Follower follower(trace_, change_for(panel.role, panel.instruction));
  const Reading reading = follower.reading_of(panel);
  Sheet sheet{panel.lines, panel.depth, std::vector<Position>(panel.lines * panel.depth, kHole)};
  const bool across = reading.shared && reading.shared->mn_major;
  ++depth_;
  for (int outer = 0; outer < (across ? panel.depth : panel.lines); ++outer) {
    for (int inner = 0; inner < (across ? panel.lines : panel.depth); ++inner) {
      const int line = across ? inner : outer;
      const int k = across ? outer : inner;
      const Origin origin = follower.from_panel(panel, reading, line, k);
      const bool is_result = origin.kind == Origin::Kind::result;
      // Results that share a byte have one label between them.
      if (is_result && (k * panel.bits % 8 != 0 || depth_ > kMostDepth)) continue;
      sheet.flags |= is_result ? origin.flags & (kShuffled | kIndexed) : origin.flags;
      if (is_result) {
        sheet.producers.insert(origin.accumulator());
        sheet.results.resize(sheet.positions.size());
        sheet.results[line * panel.depth + k] = origin;
      } else {
        sheet.positions[line * panel.depth + k] = position_of(origin);
      }
    }
  }
  place_results(sheet);
  --depth_;
  const auto first = std::ranges::find_if(sheet.positions, [](Position at) { return at >= 0; });
  if (first != sheet.positions.end()) sheet.source = source_of(*first);
  return *sheets_.try_emplace(&panel, std::make_shared<Sheet>(std::move(sheet))).first->second;
}

void Sheets::add_output(Sheet& sheet, Origin origin, Position at, Sheet::Sink sink) const {
  if (sheet.positions.empty()) {
    const Accumulator& sums = trace_.accumulators[origin.accumulator()];
    sheet = {sums.rows, sums.cols, std::vector<Position>(sums.rows * sums.cols, kHole),
             source_of(at)};
    sheet.sinks.resize(sheet.positions.size());
  }
  if (origin.col() >= sheet.depth || origin.row() >= sheet.lines || !sheet.source.holds(at)) return;
  const int cell = origin.row() * sheet.depth + origin.col();
  const std::vector<Step>& steps = trace_.accumulators[origin.accumulator()].steps;
  if (sheet.positions[cell] == kHole) {
    sheet.positions[cell] = at;
    sheet.sinks[cell] = sink;
    sheet.flags |= origin.flags & (kShuffled | kIndexed | kStaged);
  } else if (sheet.positions[cell] != at && (origin.flags & kStaged) != 0 && !sheet.stray &&
             // A running sum may be stored again once it has grown.
             (steps.empty() || steps.back().time <= sheet.sinks[cell].writer.time)) {
    const bool same_store = trace_.moves[sheet.sinks[cell].writer.time].instruction ==
                            trace_.moves[sink.writer.time].instruction;
    (same_store ? sheet.stray : sheet.stored_twice) = cell;
  }
}

const std::map<u32, Sheet>& Sheets::outputs() {
  if (outputs_) return *outputs_;
  std::map<u32, Sheet> all;
  std::set<const ir::Instruction*> strays;
  std::set<Source> with_strays;
  const Follower follower(trace_, change_for(Role::output, nullptr));
  for (const u32 time : trace_.outputs) {
    const Move& move = trace_.moves[time];
    for (u32 piece = 0; piece < move.pieces.size(); ++piece) {
      const u64 to = follower.destination({time, piece});
      u64 last = ~u64{0};
      for (u32 byte = 0; byte < move.pieces[piece].bytes && to != 0; ++byte) {
        const Origin origin = follower.from_write({time, piece}, byte);
        if (origin.kind == Origin::Kind::result) {
          if (std::exchange(last, origin.at) != origin.at)
            add_output(all[origin.accumulator()], origin, static_cast<Position>(8 * (to + byte)),
                       {{time, piece}, byte});
        } else if (byte == 0 &&
                   (origin.kind == Origin::Kind::unwritten || (origin.flags & kStaged) != 0)) {
          strays.insert(move.instruction);
          with_strays.insert(source_of(static_cast<Position>(8 * to)));
        }
      }
    }
  }
  for (auto& [accumulator, sheet] : all) {
    const bool is_partial = contains(sheet.positions, kHole);
    if (!sheet.stray && is_partial) sheet.stray = sheet.stored_twice;
    const bool any_store =
        is_partial && (sheet.flags & kStaged) != 0 && with_strays.contains(sheet.source);
    for (int cell = 0; cell < std::ssize(sheet.sinks) && !strays.empty() && !sheet.stray; ++cell) {
      if (any_store ? sheet.positions[cell] != kHole
                    : strays.contains(trace_.moves[sheet.sinks[cell].writer.time].instruction))
        sheet.stray = cell;
    }
  }
  outputs_ = std::make_shared<std::map<u32, Sheet>>(std::move(all));
  return *outputs_;
}

}  // namespace tcsim::sim::products
