// Finds the loops whose second iteration a test should reach.
#include "sim/ir/passes.h"

namespace tcsim::ir {
namespace {

using Blocks = std::vector<bool>;
using Edges = std::vector<std::vector<u32>>;

/// The blocks at the end of a path of one edge or more from `start`, which avoids `avoided`.
Blocks reachable(const Edges& edges, u32 start, std::optional<u32> avoided = std::nullopt) {
  Blocks seen(edges.size());
  for (std::vector<u32> open{start}; !open.empty();) {
    const u32 block = open.back();
    open.pop_back();
    for (const u32 next : edges[block]) {
      if (next == avoided || seen[next]) continue;
      seen[next] = true;
      open.push_back(next);
    }
  }
  return seen;
}

bool stores_output(const Instruction& instruction) {
  return one_of(instruction.operation, {Operation::bulk_store, Operation::bulk_reduction}) ||
         (instruction.operation == Operation::store && instruction.memory.space == Space::global);
}

}  // namespace

void find_tile_loops(Function& function) {
  const auto count = static_cast<u32>(function.blocks.size());
  Edges successors(count);
  Edges predecessors(count);
  for (u32 block = 0; block < count; ++block) {
    successors[block] = function.blocks[block].successors;
    for (const u32 next : successors[block]) predecessors[next].push_back(block);
  }
  const auto has = [&](u32 block, auto condition) {
    return std::ranges::any_of(function.instructions_of(function.blocks[block]), condition);
  };
  const auto is_bulk_load = [](const Instruction& each) {
    return each.operation == Operation::bulk_load;
  };
  // Each search takes time in proportion to the function, so only the first few are made.
  int searches = 64;
  Blocks is_done(count);
  for (u32 seed = 0; seed < count && searches > 0; ++seed) {
    if (is_done[seed] ||
        !(has(seed, std::mem_fn(&Instruction::is_product)) || has(seed, is_bulk_load)))
      continue;
    --searches;
    const Blocks after = reachable(successors, seed);
    const Blocks before = reachable(predecessors, seed);
    const auto is_inside = [&](u32 block) { return after[block] && before[block]; };
    std::optional<u32> header;
    std::optional<u32> product;
    bool has_output = false;
    for (u32 block = 0; block < count; ++block) {
      if (!is_inside(block)) continue;
      is_done[block] = true;
      if (!header && !std::ranges::all_of(predecessors[block], is_inside)) header = block;
      if (has(block, std::mem_fn(&Instruction::is_product))) product = block;
      has_output |= has(block, stores_output);
      function.loads_stages_in_loop |= has(block, is_bulk_load);
    }
    if (header && product &&
        (has_output || (header != product && reachable(successors, *product, header)[*product])))
      function.instructions[function.blocks[*header].first].begins_tile = true;
  }
}

}  // namespace tcsim::ir
