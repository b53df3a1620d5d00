#include <fmt/format.h>

#include "ref/mma/matrix_move.h"
#include "sim/products/meant_matrix.h"
#include "sim/products/repairs.h"

namespace tcsim::sim::products {
namespace {

/// "lane % 8 + 8 * (lane / 16)", for a table that is a sum over the bits of a lane's number.
std::optional<std::string> formula_of(const std::vector<Position>& table) {
  std::vector<std::string> parts;
  for (std::size_t lane = 1; lane < table.size(); ++lane) {
    const std::size_t low = lane & (0 - lane);
    if (table[lane] - table[lane - low] != table[low] - table[0]) return std::nullopt;
  }
  for (std::size_t first = 1, end = 2; first < table.size(); first = end, end *= 2) {
    const Position step = table[first] - table[0];
    while (end < table.size() && table[end] - table[0] == step * static_cast<Position>(end / first))
      end *= 2;
    if (step == 0) continue;
    std::string part = first == 1 ? "lane" : fmt::format("lane / {}", first);
    if (end < kWarpSize) part += fmt::format(" % {}", end / first);
    parts.push_back(step == 1 ? part : fmt::format("{} * ({})", step, part));
  }
  return parts.empty() ? "0" : fmt::format("{}", fmt::join(parts, " + "));
}

/// A read of shared memory, and what it ought to find.
struct Demand {
  u64 origin = 0;  ///< The Origin::at of the byte that is wanted.
  Position line = 0;
  Position column = 0;
  u64 address = 0;
  u32 time = 0;
  /// The load that reads it. Empty if a descriptor or a bulk copy does.
  std::optional<Hop> load{};
  const MmaOperand* operand = nullptr;
};

/// New addresses for the pieces of some moves.
class Plan {
 public:
  Plan(const Trace& trace, Role role, bool writes) : trace_(trace), role_(role), writes_(writes) {}

  /// Puts byte `offset` of a piece at `address`. Returns false if the piece must be elsewhere.
  bool put(Writer piece, u64 offset, u64 address, Position line, Position column) {
    if (offset == 0) firsts_[{piece.time, piece.piece}] = {line, column};
    return addresses_.try_emplace({piece.time, piece.piece}, address - offset).first->second ==
           address - offset;
  }

  /// Returns how many instructions the plan changes, and the change. Empty if it changes none.
  std::optional<std::pair<std::size_t, Change>> finish() const {
    Change change;
    std::set<const ir::Instruction*> changed;
    for (const auto& [key, address] : addresses_) {
      const Move& move = trace_.moves[key.first];
      const u64 given = writes_ ? move.pieces[key.second].to : move.pieces[key.second].from;
      if (given != address && changed.insert(move.instruction).second && changed.size() == 1)
        describe(key, static_cast<s64>(address - given), change);
      if (writes_ && is_shared(address)) {
        change.writes.emplace(address, Writer{key.first, key.second});
      } else {
        (writes_ ? change.destinations : change.sources).emplace(key, address);
      }
    }
    if (changed.empty()) return std::nullopt;
    return std::pair(changed.size(), std::move(change));
  }

 private:
  void describe(std::pair<u32, u32> key, s64 distance, Change& change) const {
    const Move& move = trace_.moves[key.first];
    const auto* form = std::get_if<const ref::MatrixMove*>(&move.instruction->form);
    const bool by_lane =
        !one_of(move.instruction->operation,
                {Operation::bulk_load, Operation::bulk_store, Operation::bulk_reduction}) &&
        (form == nullptr || !(*form)->is_wmma());
    change.text = fmt::format(
        "{} {}'s address at the {} of ptx {} moved by {:+} bytes, and the others to match",
        by_lane ? "lane" : "piece", key.second, move.instruction->mnemonic, move.instruction->line,
        distance);
    change.move = key.first;
    // A formula in elements helps only for a load, or for a store to global memory.
    if (!by_lane || (writes_ && is_shared(move.pieces[key.second].to))) return;
    Terms lines;
    Terms columns;
    for (u32 lane = 0; firsts_.contains({key.first, lane}); ++lane) {
      lines.push_back(firsts_.at({key.first, lane}).first);
      columns.push_back(firsts_.at({key.first, lane}).second);
    }
    const auto line = lines.size() == move.pieces.size() ? formula_of(lines) : std::nullopt;
    const auto column = line ? formula_of(columns) : std::nullopt;
    if (line && column) {
      change.detail = fmt::format(
          "relative to lane 0, each lane should address {} = {} and {} = {}",
          role_ == Role::b ? 'n' : 'm', *line, role_ == Role::output ? 'n' : 'k', *column);
    }
  }

  const Trace& trace_;
  Role role_;
  bool writes_;
  std::map<std::pair<u32, u32>, u64> addresses_;
  /// The logical line and column of the element that each piece begins with.
  std::map<std::pair<u32, u32>, std::pair<Position, Position>> firsts_;
};

class Solver {
 public:
  Solver(const Trace& trace, const Contraction& contraction, Role role)
      : trace_(trace),
        all_(contraction),
        role_(role),
        elements_(number_elements(contraction, role)) {}

  std::vector<Change> run(bool in_global) && {
    if (elements_.empty()) return {};
    std::set<Position> solved;  // Only the likeliest strides count, for each first element.
    for (const Matrix& matrix : likely_matrices(trace_, all_, elements_)) {
      if (solved.contains(matrix.first)) continue;
      const std::size_t known = found_.size();
      if (const std::vector<Demand> demands =
              role_ == Role::output ? demands_of_stores(matrix) : demands_of_products(matrix);
          can_meet(demands)) {
        if (demands[0].operand != nullptr) move_starts(demands);
        add(move_reads(demands));
        add(move_writes(demands));
      }
      if (in_global) add(move_global_accesses(matrix), kLastResort);
      if (found_.size() != known) solved.insert(matrix.first);
    }
    return take_changes();
  }

  std::vector<Change> reorder_registers() && {
    Owners owners;
    for (const Numbered& element : elements_) {
      if (element.spot.position() == kHole) continue;
      const std::vector<Hop> hops = hops_to(trace_, element.spot);
      if (hops.empty() || is_on_chip(hops[0].address)) return {};
      owners.insert(owner_of(hops[0], element.spot.position()));
    }
    if (owners.empty()) return {};
    for (const Matrix& matrix : likely_matrices(trace_, all_, elements_))
      add(move_global_accesses(matrix, &owners));
    for (auto& [size, change] : found_)
      change.detail =
          "each lane has the right addresses, but for the wrong registers of its fragment";
    return take_changes();
  }

 private:
  static constexpr std::size_t kLastResort = 1 << 20;

  /// A warp, a lane, and an element that it accesses.
  using Owner = std::tuple<u32, u32, Position>;
  using Owners = std::set<Owner>;

  Owner owner_of(const Hop& hop, Position position) const {
    return {trace_.moves[hop.move].warp, hop.piece, position};
  }

  std::vector<Change> take_changes() {
    std::vector<Change> changes;
    for (auto& [size, change] : found_) {
      change.role = role_;
      change.products = products_of(all_);
      changes.push_back(std::move(change));
    }
    return changes;
  }

  void add(const std::optional<Plan>& plan, std::size_t handicap = 0) {
    if (auto found = plan ? plan->finish() : std::nullopt)
      found_.emplace(found->first + handicap, std::move(found->second));
  }

  std::optional<Hop> shared_load(std::span<const Hop> hops) const {
    const auto found =
        std::ranges::find_if(hops, [&](const Hop& hop) { return is_shared(hop.address); });
    return found != hops.end() && trace_.moves[found->move].kind == Move::Kind::load
               ? std::optional(*found)
               : std::nullopt;
  }

  std::vector<Demand> demands_of_products(const Matrix& matrix) const {
    std::vector<Demand> demands;
    for (const auto& [spot, line, column] : elements_) {
      Demand& demand =
          demands.emplace_back(Demand{static_cast<u64>(matrix.at(line, column)), line, column});
      if (const MmaOperand& operand = *spot.operand(); operand.reading.shared) {
        demand.address = address_in(operand, operand.reading, spot.line, spot.k()) / 8;
        demand.time = operand.time;
        demand.operand = &operand;
      } else if (const std::optional<Hop> load = shared_load(hops_to(trace_, spot))) {
        demand = {demand.origin, line, column, load->address, load->move, load};
      } else {
        return {};
      }
      if (demand.origin % 8 != 0) demands.pop_back();
    }
    return demands;
  }

  std::vector<Demand> demands_of_stores(const Matrix& matrix) const {
    std::unordered_map<Position, const Numbered*> owners;
    for (const Numbered& element : elements_) {
      const Position minor =
          matrix.down < matrix.right ? element.line * matrix.down : element.column * matrix.right;
      if (minor < std::max(matrix.down, matrix.right))
        owners.try_emplace(matrix.at(element.line, element.column), &element);
    }
    std::vector<Demand> demands;
    std::vector<Hop> hops;
    for (const u32 time : trace_.outputs) {
      const Move& move = trace_.moves[time];
      for (u32 piece = 0; piece < move.pieces.size(); ++piece) {
        for (u32 byte = 0; byte < move.pieces[piece].bytes; ++byte) {
          const auto owner = owners.find(static_cast<Position>(8 * (move.pieces[piece].to + byte)));
          if (owner == owners.end()) continue;
          const auto& [spot, line, column] = *owner->second;
          Follower(trace_, nullptr, &hops).from_write({time, piece}, byte);
          const std::optional<Hop> load = shared_load(hops);
          if (!load && move.kind != Move::Kind::copy) return {};
          demands.push_back({u64{spot.chain->accumulator} << 16 | spot.line << 8 | spot.column,
                             line, column, load ? load->address : move.pieces[piece].from + byte,
                             load ? load->move : time, load});
        }
      }
    }
    return demands;
  }

  /// The bytes of an origin that were written to the demand's CTA before it.
  std::vector<StagedByte> carriers(const Demand& demand) const {
    std::vector<StagedByte> all;
    for (auto byte = std::ranges::lower_bound(staged_, demand.origin, {}, &StagedByte::origin);
         byte != staged_.end() && byte->origin == demand.origin; ++byte) {
      if (byte->address >> kRankShift == demand.address >> kRankShift &&
          byte->writer.time < demand.time)
        all.push_back(*byte);
    }
    return all;
  }

  /// Whether every demanded byte had been put in shared memory in time. The first step is tried by
  /// itself first, since most candidates fail there.
  bool can_meet(const std::vector<Demand>& demands) {
    if (demands.empty()) return false;
    const bool is_output = role_ == Role::output;
    for (const u32 time : {demands[0].time, std::ranges::max(demands, {}, &Demand::time).time}) {
      if (staged_until_ < time) {
        staged_ = staged_bytes(trace_, is_output ? Origin::Kind::result : Origin::Kind::input,
                               is_output ? Source{} : all_.sources[role_], time);
        staged_until_ = time;
      }
      if (std::ranges::any_of(demands, [&](const Demand& each) {
            return each.time <= time && carriers(each).empty();
          }))
        return false;
    }
    return true;
  }

  /// The address in shared memory that holds the demanded byte at the time of the demand.
  std::optional<u64> locate(const Demand& demand) const {
    std::optional<u64> found;
    for (const StagedByte& byte : carriers(demand)) {
      const Writer writer = trace_.writer_of(byte.address, demand.time).value_or(Writer{});
      if (writer.time == byte.writer.time && writer.piece == byte.writer.piece && !found)
        found = byte.address;
    }
    return found;
  }

  std::optional<Plan> move_reads(const std::vector<Demand>& demands) const {
    Plan plan(trace_, role_, false);
    for (const Demand& demand : demands) {
      const std::optional<u64> there = demand.load ? locate(demand) : std::nullopt;
      if (!there || !demand.load ||
          !plan.put({demand.load->move, demand.load->piece}, demand.load->bit / 8, *there,
                    demand.line, demand.column))
        return std::nullopt;
    }
    return plan;
  }

  std::optional<Plan> move_writes(const std::vector<Demand>& demands) const {
    Plan plan(trace_, role_, true);
    for (const Demand& demand : demands) {
      const StagedByte byte = std::ranges::max(
          carriers(demand), {}, [](const StagedByte& each) { return each.writer.time; });
      const Move& move = trace_.moves[byte.writer.time];
      if (move.instruction->operation == Operation::bulk_load ||
          !plan.put(byte.writer, byte.address - move.pieces[byte.writer.piece].to, demand.address,
                    demand.line, demand.column))
        return std::nullopt;
    }
    return plan;
  }

  void move_starts(const std::vector<Demand>& demands) {
    std::map<const MmaOperand*, u32> starts;
    std::map<u32, u32> moved;
    for (const Demand& demand : demands) {
      const std::optional<u64> there = locate(demand);
      if (!there || demand.operand == nullptr) return;
      const ref::MatrixDescriptor fields =
          demand.operand->reading.shared.value_or(ref::SharedOperand{}).descriptor;
      const auto plain = [&](u64 address) {
        return fields.swizzle(static_cast<u32>(address), fields.base_offset);
      };
      const u32 start = fields.start + plain(*there) - plain(demand.address);
      if (starts.try_emplace(demand.operand, start).first->second != start || start % 16 != 0)
        return;
      if (start != fields.start) moved.emplace(fields.start, start);
    }
    if (moved.empty()) return;
    const auto describe = [](std::pair<u32, u32> both) {
      return fmt::format("start = {:#x} in place of {:#x} ({:+} bytes)", both.second, both.first,
                         s64{both.second} - both.first);
    };
    found_.emplace(0, Change{.edit =
                                 [starts](const MmaOperand& operand, Reading& reading) {
                                   if (reading.shared && starts.contains(&operand))
                                     reading.shared->descriptor.start = starts.at(&operand);
                                 },
                             .text = describe(*moved.begin()) +
                                     (moved.size() == 1 ? "" : ", and later starts to match"),
                             .detail = moved.size() == 1
                                           ? ""
                                           : "the next is " + describe(*std::next(moved.begin()))});
  }

  /// Plans new addresses for the loads of a factor that goes straight to registers, or for the
  /// stores of the output. With `owners`, each lane must keep to its own elements.
  std::optional<Plan> move_global_accesses(const Matrix& matrix,
                                           const Owners* owners = nullptr) const {
    Plan plan(trace_, role_, role_ == Role::output);
    for (const auto& [spot, line, column] : elements_) {
      if (spot.position() == kHole) continue;
      const std::vector<Hop> hops = hops_to(trace_, spot);
      if (hops.empty() || is_on_chip(hops[0].address) ||
          !all_.sources[role_].holds(matrix.at(line, column)) ||
          (owners != nullptr && !owners->contains(owner_of(hops[0], matrix.at(line, column)))) ||
          !plan.put({hops[0].move, hops[0].piece}, hops[0].bit / 8, matrix.at(line, column) / 8,
                    line, column))
        return std::nullopt;
    }
    return plan;
  }

  const Trace& trace_;
  const Contraction& all_;
  Role role_;
  std::vector<Numbered> elements_;
  std::vector<StagedByte> staged_;
  u32 staged_until_ = 0;
  std::multimap<std::size_t, Change> found_;  ///< Keyed by the number of instructions changed.
};

}  // namespace

std::vector<Change> other_addresses(const AddressTables& tables, const Contraction& contraction,
                                    Role role, bool in_global) {
  const Source source = contraction.sources[role];
  if (!source || source.is_result()) return {};
  return Solver(tables.trace(), contraction, role).run(in_global);
}

std::vector<Change> other_register_orders(const AddressTables& tables,
                                          const Contraction& contraction, Role role) {
  const Source source = contraction.sources[role];
  if (!source || source.is_result()) return {};
  return Solver(tables.trace(), contraction, role).reorder_registers();
}

}  // namespace tcsim::sim::products
