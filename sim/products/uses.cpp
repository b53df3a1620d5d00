#include "sim/products/uses.h"

#include "sim/products/regularity.h"

namespace tcsim::sim::products {
namespace {

struct Use {
  Lines live;
  Fit numbers;
};

using Uses = std::map<u32, Use>;  ///< By accumulator.

Lines stored_lines(const AddressTable& output) {
  Lines lines;
  for (int row = 0; row < output.lines; ++row) {
    for (int col = 0; col < output.depth; ++col) {
      if (output.at(row, col) == kHole) continue;
      lines.rows.set(row);
      lines.cols.set(col);
    }
  }
  return lines;
}

void number_by_output(Contraction& all) {
  const auto [down, right] = all.strides(Role::output);
  if (all.is_broken(Role::output) || down == 0 || right == 0) return;
  const Position least = all.least(Role::output);
  const Position pitch = std::max(down, right);
  const auto number = [&](const Terms& terms, const Terms& across, Position stride) {
    const Position base = bounds_of(across).first - least;
    return mapped(terms, [&](Position term) {
      return stride == pitch ? (term + base) / pitch : (term + base) % pitch / stride;
    });
  };
  for (Chain& chain : all.chains) {
    if (const std::optional<Fit>& fit = chain.fits[Role::output])
      chain.numbers = {number(fit->lines, fit->columns, down),
                       number(fit->columns, fit->lines, right)};
  }
}

/// Whether the rows of the accumulators lie along k.
bool is_transposed(const AddressTable& table) {
  int votes = 0;
  for (std::size_t cell = 1; cell < table.results.size(); ++cell) {
    const Origin here = table.results[cell];
    const Origin before = table.results[cell - 1];
    votes += (here.col() == before.col() ? 1 : 0) - (here.row() == before.row() ? 1 : 0);
  }
  return votes > 0;
}

/// Assigns each row or column its logical index. If one gets two different indices, the whole
/// numbering is discarded.
class IndexAssigner {
 public:
  void give(Terms& numbers, int line, const Terms& given, int index) {
    if (given.empty() || given[index] == kUnknown) return;
    numbers.resize(std::max<std::size_t>(numbers.size(), line + 1), kUnknown);
    if (numbers[line] != kUnknown && numbers[line] != given[index]) conflicts_.insert(&numbers);
    numbers[line] = given[index];
  }

  void finish() {
    for (Terms* numbers : conflicts_) numbers->clear();
  }

 private:
  std::set<Terms*> conflicts_;
};

void add_factor(const Contraction& all, const Chain& chain, Role role, Uses& uses,
                IndexAssigner& assigner) {
  const Role other = role == Role::a ? Role::b : Role::a;
  const Terms& lines = chain.numbers_of(role);
  const Terms ks = ks_by_other_factor(all, chain, role);
  for (int step = 0; step < std::ssize(chain.steps); ++step) {
    const AddressTable& table = *chain.tables[role][step];
    const AddressTable& partner = *chain.tables[other][step];
    const bool across = is_transposed(table);
    for (int k = 0; k < table.depth && !table.results.empty(); ++k) {
      if (all.sources[other] && !partner.has_column(k * partner.depth / table.depth)) continue;
      for (int line = 0; line < table.lines; ++line) {
        const Origin origin = table.results[line * table.depth + k];
        if (origin.kind != Origin::Kind::result || (origin.flags & kMasked) != 0 ||
            !chain.live.of(role)[line])
          continue;
        auto& [live, numbers] = uses[origin.accumulator()];
        live.rows.set(origin.row());
        live.cols.set(origin.col());
        assigner.give(across ? numbers.columns : numbers.lines,
                      across ? origin.col() : origin.row(), lines, line);
        assigner.give(across ? numbers.lines : numbers.columns,
                      across ? origin.row() : origin.col(), ks, step * table.depth + k);
      }
    }
  }
}

/// How a contraction uses the accumulators of other contractions.
Uses uses_by(const Trace& trace, const Contraction& all) {
  Uses uses;
  IndexAssigner assigner;
  for (const Chain& chain : all.chains) {
    for (const Role role : {Role::a, Role::b}) {
      if (all.sources[role].is_result()) add_factor(all, chain, role, uses, assigner);
    }
  }
  assigner.finish();
  for (const Chain& chain : all.chains) {
    for (const u32 gate : trace.accumulators[chain.accumulator].gates)
      uses.try_emplace(gate, Use{chain.live, chain.numbers});
  }
  return uses;
}

Uses own_uses(const Trace& trace, const Contraction& all) {
  Uses uses;
  for (const Chain& chain : all.chains) {
    uses[chain.accumulator].live = chain.is_stored ? stored_lines(*chain.tables[Role::output][0])
                                                   : trace.accumulators[chain.accumulator].absorbed;
  }
  return uses;
}

void assign_uses(const Uses& uses, Contraction& all) {
  for (Chain& chain : all.chains) {
    const auto use = uses.find(chain.accumulator);
    if (use == uses.end()) continue;
    chain.live = use->second.live;
    chain.numbers = use->second.numbers;
    for (const auto& [role, numbers] :
         {std::pair(Role::a, &chain.numbers.lines), std::pair(Role::b, &chain.numbers.columns)}) {
      if (!numbers->empty()) numbers->resize(chain.tables[role][0]->lines, kUnknown);
    }
  }
  std::erase_if(all.chains, [](const Chain& chain) { return chain.live.rows.none(); });
}

}  // namespace

void examine_by_use(const Trace& trace, std::vector<Contraction>& contractions) {
  std::vector<Contraction*> waiting;
  waiting.reserve(contractions.size());
  for (Contraction& each : contractions) waiting.push_back(&each);
  std::deque<Contraction*> ready;
  const auto admit = [&](const auto& uses_of) {
    std::erase_if(waiting, [&](Contraction* each) {
      const Uses& uses = uses_of(*each);
      if (std::ranges::none_of(
              each->chains, [&](const Chain& chain) { return uses.contains(chain.accumulator); }))
        return false;
      assign_uses(uses, *each);
      ready.push_back(each);
      return true;
    });
  };
  const auto examine_ready = [&] {
    for (; !ready.empty(); ready.pop_front()) {
      Contraction& next = *ready.front();
      if (next.chains.empty()) continue;
      find_breaks(next);
      if (next.sources[Role::output]) number_by_output(next);
      const Uses uses = uses_by(trace, next);
      admit([&](const Contraction&) -> const Uses& { return uses; });
    }
  };
  admit([&](const Contraction& each) {
    return each.sources[Role::output] ? own_uses(trace, each) : Uses();
  });
  examine_ready();
  // What is left is only reduced. Go from the last, since a product follows those that feed it.
  while (!waiting.empty()) {
    assign_uses(own_uses(trace, *waiting.back()), *waiting.back());
    ready.push_back(waiting.back());
    waiting.pop_back();
    examine_ready();
  }
  std::erase_if(contractions, [](const Contraction& each) { return each.chains.empty(); });
}

Terms ks_by_other_factor(const Contraction& all, const Chain& chain, Role role) {
  const Role other = role == Role::a ? Role::b : Role::a;
  const std::optional<Fit>& fit = chain.fits[other];
  const Position stride = fit ? stride_of(fit->columns) : 0;
  if (!fit || stride == 0 || all.is_broken(other) ||
      fit->columns.size() != chain.steps.size() * chain.tables[role][0]->depth)
    return {};
  const Position least = bounds_of(fit->columns).first;
  return mapped(fit->columns, [&](Position term) { return (term - least) / stride; });
}

}  // namespace tcsim::sim::products
