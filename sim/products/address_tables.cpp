#include "sim/products/address_tables.h"

namespace tcsim::sim::products {
namespace {

/// A result's position has a field for its product, one for its row and one for its column.
constexpr int kLineBits = 28;
constexpr int kProductShift = 2 * kLineBits;
constexpr std::size_t kMostProducts = 32;

u64 number_of_line(const AddressTable& table, int line) {
  const auto offset = static_cast<u64>(table.at(line, 0) - table.source.first);
  return (table.source.is_result() ? offset + (offset >> kLineBits) : offset / 8) &
         low_bits(kLineBits);
}

}  // namespace

bool AddressTable::has_column(int k) const {
  for (int line = 0; line < lines; ++line) {
    if (at(line, k) != kHole) return true;
  }
  return false;
}

bool AddressTable::is_one_to_one() const {
  std::vector<Position> all = positions;
  std::erase(all, kHole);
  std::ranges::sort(all);
  return std::ranges::adjacent_find(all) == all.end();
}

AddressTables AddressTables::with(Change change) const {
  AddressTables changed = *this;
  changed.numberings_.clear();
  if (change.role == Role::output) changed.outputs_.reset();
  std::erase_if(changed.tables_, [&](const auto& entry) {
    return entry.first->role == change.role || !entry.second->producers.empty();
  });
  changed.changes_.push_back(std::make_shared<Change>(std::move(change)));
  return changed;
}

const Change* AddressTables::change_for(Role role, const ir::Instruction* instruction) const {
  for (const auto& change : changes_) {
    if (change->role == role && (role == Role::output || change->products.contains(instruction)))
      return change.get();
  }
  return nullptr;
}

Source AddressTables::source_of(Position at) const {
  if (at >= kFirstResult) {
    const Position first = at >> kProductShift << kProductShift;
    return {first, first + (Position{1} << kProductShift)};
  }
  const Allocation* allocation = at < 0 ? nullptr : memory_.near(at / 8);
  if (allocation == nullptr) return {};
  return {static_cast<Position>(8 * allocation->address),
          static_cast<Position>(8 * (allocation->address + allocation->bytes.size()))};
}

Source AddressTables::results_of(Source a, Source b) {
  const auto index =
      static_cast<std::size_t>(std::ranges::find(products_, std::pair(a, b)) - products_.begin());
  if (index == products_.size()) products_.emplace_back(a, b);
  return source_of(kFirstResult + (static_cast<Position>(index % kMostProducts) << kProductShift));
}

std::vector<const Mma*> AddressTables::steps_of(u32 accumulator) const {
  std::set<u32> all;
  for (std::vector<u32> pending{accumulator}; !pending.empty();) {
    const u32 next = pending.back();
    pending.pop_back();
    const std::vector<u32>& parts = trace_.accumulators[next].parts;
    if (all.insert(next).second) pending.insert(pending.end(), parts.begin(), parts.end());
  }
  std::vector<const Mma*> steps;
  for (const u32 each : all) {
    for (const Mma& step : trace_.accumulators[each].steps) steps.push_back(&step);
  }
  return steps;
}

Position AddressTables::position_of(Origin origin) {
  if (origin.kind == Origin::Kind::input) return static_cast<Position>(origin.at);
  if (origin.kind != Origin::Kind::result)
    return origin.kind == Origin::Kind::constant ? kHole : kUnwritten;
  auto known = numberings_.find(origin.accumulator());
  if (known == numberings_.end()) {
    // Ends the recursion if the accumulator feeds itself.
    numberings_[origin.accumulator()] = {};
    const Mma& first = *steps_of(origin.accumulator()).at(0);
    const AddressTable& a = of(*first.operands[Role::a]);
    const AddressTable& b = of(*first.operands[Role::b]);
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

void AddressTables::place_results(AddressTable& table) {
  // Where a mask puts a constant in place of a gated result, the element has its gate's label.
  std::map<u32, u32> gated;
  for (const u32 producer : table.producers) {
    for (const u32 gate : trace_.accumulators[producer].gates) gated.emplace(gate, producer);
  }
  for (std::size_t cell = 0; cell < table.results.size(); ++cell) {
    Origin& origin = table.results[cell];
    if (origin.kind != Origin::Kind::result) continue;
    if (const auto own = gated.find(origin.accumulator()); own != gated.end())
      origin.at = u64{own->second} << 16 | origin.row() << 8 | origin.col();
    table.positions[cell] = position_of(origin);
  }
}

const AddressTable& AddressTables::of(const MmaOperand& operand) {
  if (const auto known = tables_.find(&operand); known != tables_.end()) return *known->second;
  // This function recurses once for each product that a result has passed through.
  constexpr int kMostDepth = 64;
  const Follower follower(trace_, change_for(operand.role, operand.instruction));
  const Reading reading = follower.reading_of(operand);
  AddressTable table{operand.lines, operand.depth,
                     std::vector<Position>(operand.lines * operand.depth, kHole)};
  const bool across = reading.shared && reading.shared->mn_major;
  ++depth_;
  for (int outer = 0; outer < (across ? operand.depth : operand.lines); ++outer) {
    for (int inner = 0; inner < (across ? operand.lines : operand.depth); ++inner) {
      const int line = across ? inner : outer;
      const int k = across ? outer : inner;
      const Origin origin = follower.from_operand(operand, reading, line, k);
      const bool is_result = origin.kind == Origin::Kind::result;
      // Elements that were computed into one byte have one label between them.
      if ((is_result || (origin.flags & kConverted) != 0) &&
          (k * operand.bits % 8 != 0 || depth_ > kMostDepth))
        continue;
      // A masked element that is scaled has only the label of its factor.
      if ((origin.flags & (kScalar | kConverted | kUnpacked | kResult)) == (kScalar | kConverted))
        continue;
      table.flags |= is_result ? origin.flags & kIndexed : origin.flags;
      if (is_result) {
        table.producers.insert(origin.accumulator());
        table.results.resize(table.positions.size());
        table.results[line * operand.depth + k] = origin;
      } else {
        table.positions[line * operand.depth + k] = position_of(origin);
      }
    }
  }
  place_results(table);
  --depth_;
  const auto first = std::ranges::find_if(table.positions, [](Position at) { return at >= 0; });
  if (first != table.positions.end()) table.source = source_of(*first);
  return *tables_.try_emplace(&operand, std::make_shared<AddressTable>(std::move(table)))
              .first->second;
}

void AddressTables::add_output(AddressTable& table, Origin origin, Position at,
                               AddressTable::Sink sink) const {
  if (table.positions.empty()) {
    const Accumulator& sums = trace_.accumulators[origin.accumulator()];
    table = {sums.rows, sums.cols, std::vector<Position>(sums.rows * sums.cols, kHole),
             source_of(at)};
    table.sinks.resize(table.positions.size());
  }
  if (origin.col() >= table.depth || origin.row() >= table.lines || !table.source.holds(at)) return;
  const int cell = origin.row() * table.depth + origin.col();
  const std::vector<Mma>& steps = trace_.accumulators[origin.accumulator()].steps;
  if (table.positions[cell] == kHole) {
    table.positions[cell] = at;
    table.sinks[cell] = sink;
    table.flags |= origin.flags & (kIndexed | kStaged);
  } else if (table.positions[cell] != at && (origin.flags & kStaged) != 0 && !table.stray &&
             // A running sum may be stored again once it has grown.
             (steps.empty() || steps.back().time <= table.sinks[cell].writer.time)) {
    const bool same_store = trace_.moves[table.sinks[cell].writer.time].instruction ==
                            trace_.moves[sink.writer.time].instruction;
    (same_store ? table.stray : table.stored_twice) = cell;
  }
}

const std::map<u32, AddressTable>& AddressTables::outputs() {
  if (outputs_) return *outputs_;
  std::map<u32, AddressTable> all;
  std::set<const ir::Instruction*> strays;
  std::set<Source> with_strays;
  const Follower follower(trace_, change_for(Role::output, nullptr));
  for (const u32 time : trace_.outputs) {
    const Move& move = trace_.moves[time];
    if (move.kind == Move::Kind::store && move.stored.empty()) continue;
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
  for (auto& [accumulator, table] : all) {
    const bool is_partial = contains(table.positions, kHole);
    if (!table.stray && is_partial) table.stray = table.stored_twice;
    const bool any_store =
        is_partial && (table.flags & kStaged) != 0 && with_strays.contains(table.source);
    for (int cell = 0; cell < std::ssize(table.sinks) && !strays.empty() && !table.stray; ++cell) {
      if (any_store ? table.positions[cell] != kHole
                    : strays.contains(trace_.moves[table.sinks[cell].writer.time].instruction))
        table.stray = cell;
    }
  }
  outputs_ = std::make_shared<std::map<u32, AddressTable>>(std::move(all));
  return *outputs_;
}

}  // namespace tcsim::sim::products
